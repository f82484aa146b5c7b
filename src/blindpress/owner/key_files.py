"""Reading files of keys, and writing files that must never be replaced."""

import os
from pathlib import Path

from blindpress import atomic
from blindpress.errors import ExistsError, StoreError, UsageError, WrongKeyError

_LARGEST_KEY_FILE = 1 << 20


def checked_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise UsageError(f"this {type(path).__name__} is not a path", "give a file's name")
    return Path(path)


def read_key_file(path: str | os.PathLike[str]) -> str:
    if "AGE-SECRET-KEY-1" in str(path).upper():
        raise WrongKeyError("a secret key was given where its file's name belongs", "keep it in a file, and name that")
    try:
        with checked_path(path).open("rb") as file:
            data = file.read(_LARGEST_KEY_FILE + 1)
    except OSError as error:
        raise WrongKeyError(f"{path}: {error.strerror}", "check the path; blindpress keygen makes a new key") from None
    if len(data) > _LARGEST_KEY_FILE:
        raise WrongKeyError(f"{path} is too large to be a file of keys", "check the path")
    if b"\0" in data:
        raise WrongKeyError(f"{path} is in the UTF-16 encoding, or is not text", "save a file of keys as UTF-8")
    return data.decode("utf-8-sig", errors="replace")  # Keys are ASCII, so only a comment can be spoiled.


def key_lines(text: str) -> list[tuple[int, str]]:
    """Numbered lines, without comments and blank ones."""
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def write_secret(path: str | os.PathLike[str], data: bytes) -> None:
    """Readable by its owner only, and never over another file."""
    try:
        with atomic.create(str(checked_path(path)), private=True) as file:
            file.write(data)
    except FileExistsError:
        raise ExistsError(f"{path} already exists", "choose another name: a key or model is never replaced") from None
    except OSError as error:
        raise StoreError(f"can't write {path}: {error.strerror}", "check the folder") from None
