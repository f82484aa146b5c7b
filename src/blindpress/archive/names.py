"""How stored files, and the paths in an archive, are named."""

import hashlib
import posixpath
import re
from collections.abc import Iterator

from blindpress.system import decode_name, encode_name

SUFFIX = ".bp"
MODEL_SUFFIX = ".bpmodel"
RECORD_SUFFIX = ".bprecord"
CATALOGUE = "_catalogue"  # Not a dot folder, which `cp store/*` and many sync tools would leave behind.
FIRST_RECORD = "00000000"
EARLIER = "_earlier"
ADDED_EXTENSIONS = (".jpg", ".png", ".tif", ".dcm")  # that a restore may put after a shrunk picture's name

_MODEL = re.compile(rf"(?s:.*/)?[0-9a-f]{{16}}\{MODEL_SUFFIX}")
_RECORD = re.compile(rf"((?s:.*/)?){CATALOGUE}/[^/]+\{RECORD_SUFFIX}")
_SET_ASIDE = re.compile(rf"(^|/){EARLIER}/([0-9a-f]{{24}})/")
_HIDDEN = re.compile(rf"[0-9a-f]{{24}}([0-9a-f]{{8}})?\{SUFFIX}")  # The longer form is the first release's.
_CONFLICT = re.compile(r"\.conflict-[0-9a-f]{8}(?=\.[^./]*(/|$)|/|$)")
_LONGEST_NAME = 255  # bytes, on every common disk


def stored_name(path: str) -> str:
    """Where names are plain."""
    return with_suffix(path, SUFFIX)


def hidden_name(file_id: bytes) -> str:
    return file_id.hex() + SUFFIX


def aside_name(pin: bytes, stored: str) -> str:
    """For a file whose plain name is about to be given to another."""
    return f"{EARLIER}/{pin.hex()}/{stored}"


def model_name(model_id: bytes) -> str:
    return model_id.hex() + MODEL_SUFFIX


def record_name(name: str) -> str:
    return f"{CATALOGUE}/{name}{RECORD_SUFFIX}"


def is_hidden(stored: str) -> bool:
    return bool(_HIDDEN.fullmatch(posixpath.basename(stored)))


def set_aside_pin(stored: str) -> bytes:
    """The pin that the name of a file that was set aside gives it. Empty for any other name."""
    found = _SET_ASIDE.search(stored)
    return bytes.fromhex(found[2]) if found else b""


def is_model(stored: str) -> bool:
    return bool(_MODEL.fullmatch(stored))


def archive_of_record(stored: str) -> str | None:
    """The folder, with its slash, whose catalogue has this record. None if it is not named as a record."""
    found = _RECORD.fullmatch(stored) if stored.endswith(RECORD_SUFFIX) else None
    return found[1] if found else None


def conflict_name(path: str, file_id: bytes) -> str:
    """For a version whose path another holds too."""
    stem, extension = posixpath.splitext(path)
    return f"{stem}.conflict-{file_id[:4].hex()}{extension}"


def without_conflict(name: str) -> str:
    """The path that `conflict_name` made this name from."""
    return _CONFLICT.sub("", name)


def extension_of(path: str) -> str:
    """In lower case, with its dot."""
    return posixpath.splitext(path)[1].lower()


def folders_of(path: str) -> Iterator[str]:
    """The nearest first."""
    folder = path.rpartition("/")[0]
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def with_suffix(path: str, suffix: str) -> str:
    """If the name would then be too long for a disk, its end gives way to a hash of it."""
    folder, slash, name = path.rpartition("/")
    raw = encode_name(name)
    if len(raw) + len(suffix) > _LONGEST_NAME:
        name = f"{raw[:200].decode(errors='ignore')}~{hashlib.sha256(raw).hexdigest()[:16]}"
    return folder + slash + name + suffix


def source_name(stored: str, sealed: bytes = b"") -> str:
    """The relative name that a file was encrypted from. A sealed one may be anything: join it with `Place.inside`."""
    stored = _SET_ASIDE.sub(r"\1", stored)
    folder, name = posixpath.split(stored)
    if not sealed:
        return posixpath.join(folder, name.removesuffix(SUFFIX) or name)
    path = decode_name(sealed)
    shorter, longer = sorted((f"/{stored}", f"/{stored_name(path)}"), key=len)
    mirrored = longer.endswith(shorter)  # Then the stored name has the path's folders already.
    return posixpath.join(folder, posixpath.basename(path) if mirrored else path)
