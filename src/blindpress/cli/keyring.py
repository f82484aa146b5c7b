"""Getting keys, passphrases and models from the person at the terminal."""

import getpass
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress.batch import locate
from blindpress.crypto.key_files import is_public_key
from blindpress.crypto.keys import Key, Recipient
from blindpress.errors import UsageError
from blindpress.format.key_text import shows_secret
from blindpress.jobs.owner.archive import Archive
from blindpress.jobs.owner.model_cache import ModelCache, read_model

Recipients = Annotated[
    Sequence[str],
    Parameter(
        name=["--recipient", "-r"],
        help="A public key (age1...), or a file of them, that can decrypt too. May be repeated.",
        show_default=False,
    ),
]
ModelFile = Annotated[str | None, Parameter(name="--model", help="A model that blindpress train wrote.")]
SendKey = Annotated[bool, Parameter(name="--send-key", help="Allow --scheduler, which gives its workers your key.")]


def passphrase(prompt: str, *, confirm: bool = False) -> str:
    """From the environment or the terminal: never from an argument, which other users can see."""
    if (given := os.environ.get("BLINDPRESS_PASSPHRASE")) is not None:
        return given
    if not sys.stdin.isatty():
        raise UsageError("a passphrase is needed, and there is no terminal to ask on", "set BLINDPRESS_PASSPHRASE")
    try:
        typed = getpass.getpass(f"{prompt}: ")
        if confirm and getpass.getpass("Again: ") != typed:
            raise UsageError("the two passphrases differ", "try again")
    except (EOFError, UnicodeError):
        raise UsageError("no passphrase could be read", "try again, or set BLINDPRESS_PASSPHRASE") from None
    return typed


def load_key(path: Path) -> Key:
    return Key.load(path, lambda: passphrase(f"Passphrase for {path}"))


def load_recipients(values: Sequence[str]) -> list[Recipient]:
    recipients = []
    for value in values:
        is_key = is_public_key(value) or shows_secret(value)
        recipients += [Recipient.parse(value)] if is_key else Recipient.load_all(value)
    return recipients


def load_models(key: Path, model: str | None) -> ModelCache:
    secret = load_key(key)
    return ModelCache(secret, read_model(locate(model), secret) if model else None)


def open_archive(
    store: str | Sequence[str],
    key: Path | None,
    model: str | None = None,
    *,
    threads: int | None = None,
    scheduler: str | None = None,
    send_key: bool = False,
) -> Archive:
    check_cluster(scheduler, send_key)
    if key is None:
        if model:
            raise UsageError("a trained model is sealed, and opens only with a key", "give -k too")
        return Archive(store, None, threads=threads, scheduler=scheduler)
    models = load_models(key, model)
    return Archive(store, models.key, models.given, threads=threads, scheduler=scheduler, key_file=key)


def check_cluster(scheduler: str | None, send_key: bool) -> None:
    if scheduler and not send_key:
        raise UsageError("the cluster would get your key and your images", "if you trust it with them, add --send-key")
