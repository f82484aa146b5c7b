"""The loose forms in which `Archive` takes its arguments."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from blindpress.archive.policy import Policy
from blindpress.archive.selection import Selection, SelectionKeywords
from blindpress.batch import Place
from blindpress.batch.stores import Address
from blindpress.crypto.keys import Recipient
from blindpress.errors import UsageError
from blindpress.format.floors import Floor
from blindpress.format.key_text import refuse_secret


def several(given: Address | Sequence[Address]) -> Sequence[Address]:
    return [given] if isinstance(given, str | os.PathLike | Place) else given


def floor_of(floor: float | str | None) -> Floor | None:
    return None if floor is None else Floor.parse(floor)


def recipients_of(given: Iterable[Recipient | str]) -> tuple[Recipient, ...]:
    recipients = [given] if isinstance(given, str | Recipient) else given
    return tuple(each if isinstance(each, Recipient) else Recipient.parse(each) for each in recipients)


def selection_of(keywords: SelectionKeywords) -> Selection:
    """A list that a program has built may turn out empty, and must not then stand for everything."""
    selection = Selection(**keywords)
    if keywords.get("include") is not None and not selection.included:
        raise UsageError("include is empty, so nothing is chosen", "to choose every path, leave it out")
    return selection


def policy_text(given: Policy | str | os.PathLike[str]) -> str:
    from blindpress.jobs.owner.policies import read_policy

    if isinstance(given, Policy):
        text = given.text or "# This policy asks for nothing.\n"
        if replace(given, text=text) != Policy.parse(text):  # Only the text is stored.
            raise UsageError("this policy's fields differ from its text", "edit the text, and give that")
        return text
    if isinstance(given, os.PathLike):
        refuse_secret(os.fspath(given))
        return read_policy(given)
    if not isinstance(given, str):
        raise UsageError(f"expected a policy, not {type(given).__name__}", "give text in TOML, or the Path of a file")
    if given.strip() and set(given).isdisjoint("=#\n"):
        raise UsageError("this text has no setting, so it is not a policy", "give a file as a pathlib.Path")
    return given
