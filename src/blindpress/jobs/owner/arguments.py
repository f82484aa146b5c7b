"""The loose forms in which `Archive` takes its arguments."""

import os
from collections.abc import Iterable, Sequence

from blindpress.batch import Place
from blindpress.batch.stores import Address
from blindpress.crypto.keys import Recipient
from blindpress.format.floors import Floor


def several(given: Address | Sequence[Address]) -> Sequence[Address]:
    return [given] if isinstance(given, str | os.PathLike | Place) else given


def floor_of(floor: float | str | None) -> Floor | None:
    return None if floor is None else Floor.parse(floor)


def recipients_of(given: Iterable[Recipient | str]) -> tuple[Recipient, ...]:
    listed = [given] if isinstance(given, str | Recipient) else given
    return tuple(each if isinstance(each, Recipient) else Recipient.parse(each) for each in listed)
