"""Reading files of keys, and writing files that must never be replaced."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blindpress import atomic
from blindpress.errors import ExistsError, StoreError, UsageError, WrongKeyError
from blindpress.format.key_text import refuse_secret

MAKE_ONE = "give the file that blindpress keygen or age-keygen wrote"
_LARGEST_KEY_FILE = 1 << 20
_AGE_FILE = "age-encryption.org/"
_USE_AGE = "use an age key, which blindpress keygen or age-keygen makes"
_OTHER_KINDS = (  # what a line holds, the cause and the hint
    (f"^{_AGE_FILE}|^-----BEGIN AGE", "this file is encrypted by age", "pass it through age: -k <(age -d FILE)"),
    (
        r"BEGIN (OPENSSH|SSH2) |^PuTTY-User-Key|\b(ssh|ecdsa)-[\w@.-]{1,60} AAAA",
        "this is an SSH key, which blindpress can't use",
        _USE_AGE,
    ),
    ("^-----BEGIN ", "this is an SSH, TLS or PGP key, which blindpress can't use", _USE_AGE),
    (
        r"^AGE-PLUGIN-|^age1(?!pq1)[a-z][a-z0-9-]{1,19}1\w{50}",
        "this key is for an age plugin or a hardware token, which blindpress can't use",
        _USE_AGE,
    ),
)


def checked_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise UsageError(f"this {type(path).__name__} is not a path", "give a file's name")
    refuse_secret(str(path))
    return Path(path)


def checked_text(what: str, text: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"a {what} is text, not {type(text).__name__}", "pass a str")
    return text


def refuse_other_kinds(line: str) -> None:
    """Name what people give by mistake for a key."""
    for pattern, cause, hint in _OTHER_KINDS:
        if re.search(pattern, line):
            raise WrongKeyError(cause, hint)


def is_public_key(argument: str) -> bool:
    """Whether this was meant as a public key of any kind, and not as a file's name."""
    return bool(re.match(r"(?i)\s*(age1\w{20}|(ssh|ecdsa|sk)-\S+ AAAA)", argument)) and not os.path.lexists(argument)


def read_key_file(path: str | os.PathLike[str]) -> str:
    if is_public_key(str(checked_path(path))):
        raise WrongKeyError("a public key was given where a file of keys belongs", "-k takes a secret key's file")
    try:
        with Path(path).open("rb") as file:
            data = file.read(_LARGEST_KEY_FILE + 1)
    except OSError as error:
        raise WrongKeyError(f"{path}: {error.strerror}", "check the path; blindpress keygen makes a new key") from None
    if len(data) > _LARGEST_KEY_FILE:
        raise WrongKeyError(f"{path} is too large to be a file of keys", "check the path")
    if b"\0" in data and not data.startswith(_AGE_FILE.encode()):
        if data.count(0) > len(data) // 3 and b"\0\0\0\0" not in data:  # Every other byte is 0.
            raise WrongKeyError(f"{path} is in the UTF-16 encoding", "save a file of keys as UTF-8")
        raise WrongKeyError(f"{path} is not text, so it is not a file of keys", "check the path")
    return data.decode(errors="replace")  # Keys are ASCII, so only a comment can be spoiled.


def key_lines(text: str) -> list[tuple[int, str]]:
    """Numbered lines, without comments and blank ones. Files that were joined may each bring a byte-order mark."""
    lines = (line.partition("#")[0].strip() for line in text.replace("\ufeff", "").splitlines())
    return [(number, line) for number, line in enumerate(lines, 1) if line]


@contextmanager
def at_line(number: int, name: object) -> Iterator[None]:
    """Say where an error is. A line's text is never shown, since it may be a secret."""
    try:
        yield
    except WrongKeyError as error:
        raise WrongKeyError(f"{name}, line {number}: {error}", error.hint) from None


def write_secret(path: str | os.PathLike[str], data: bytes) -> None:
    """Readable by its owner only, and never over another file."""
    try:
        with atomic.create(str(checked_path(path)), private=True) as file:
            file.write(data)
    except FileExistsError:
        raise ExistsError(f"{path} already exists", "choose another name: a key or model is never replaced") from None
    except OSError as error:
        raise StoreError(f"can't write {path}: {error.strerror}", "check the folder") from None
