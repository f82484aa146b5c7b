"""Getting keys and passphrases from the person at the terminal."""

import getpass
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress.errors import UsageError
from blindpress.owner.keys import Key, LockedKeyError, Recipient

Recipients = Annotated[
    Sequence[str],
    Parameter(
        name=["--recipient", "-r"],
        help="A public key (age1...), or a file of them, that can decrypt too. May be repeated.",
        show_default=False,
    ),
]


def passphrase(prompt: str, *, confirm: bool = False) -> str:
    """From the environment or the terminal: never from an argument, which other users can see."""
    if (given := os.environ.get("BLINDPRESS_PASSPHRASE")) is not None:
        return given
    if not sys.stdin.isatty():
        raise UsageError("a passphrase is needed, and there is no terminal to ask on", "set BLINDPRESS_PASSPHRASE")
    typed = getpass.getpass(f"{prompt}: ")
    if confirm and getpass.getpass("Again: ") != typed:
        raise UsageError("the two passphrases differ", "try again")
    return typed


def load_key(path: Path) -> Key:
    try:
        return Key.load(path)
    except LockedKeyError:
        return Key.load(path, passphrase(f"Passphrase for {path}"))


def load_recipients(values: Sequence[str]) -> list[Recipient]:
    recipients = []
    for value in values:
        is_key = value.lower().startswith(("age1", "age-secret-key-")) and not os.path.lexists(value)
        recipients += [Recipient.parse(value)] if is_key else Recipient.load_all(value)
    return recipients
