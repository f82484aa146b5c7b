"""How stored files are named."""

import hashlib
import os
import posixpath
import re

SUFFIX = ".bp"
MODEL_SUFFIX = ".bpmodel"
RECORD_SUFFIX = ".bprecord"
CATALOGUE = "_catalogue"  # Not a dot folder, which `cp store/*` and many sync tools would leave behind.
FIRST_RECORD = "00000000"
EARLIER = "_earlier"

_MODEL = re.compile(rf"(?s:.*/)?[0-9a-f]{{16}}\{MODEL_SUFFIX}")
_RECORD = re.compile(rf"((?s:.*/)?){CATALOGUE}/[^/]+\{RECORD_SUFFIX}")
_SET_ASIDE = re.compile(rf"(^|/){EARLIER}/[0-9a-f]{{24}}/")
_HIDDEN = re.compile(rf"[0-9a-f]{{24}}([0-9a-f]{{8}})?\{SUFFIX}")  # The longer form is the first release's.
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


def is_set_aside(stored: str) -> bool:
    return bool(_SET_ASIDE.search(stored))


def is_model(stored: str) -> bool:
    return bool(_MODEL.fullmatch(stored))


def archive_of_record(stored: str) -> str | None:
    """The folder, with its slash, whose catalogue has this record. None if it is not named as a record."""
    return found[1] if stored.endswith(RECORD_SUFFIX) and (found := _RECORD.fullmatch(stored)) else None


def with_suffix(path: str, suffix: str) -> str:
    """If the name would then be too long for a disk, its end gives way to a hash of it."""
    folder, slash, name = path.rpartition("/")
    if len(raw := os.fsencode(name)) + len(suffix) > _LONGEST_NAME:
        name = f"{raw[:200].decode(errors='ignore')}~{hashlib.sha256(raw).hexdigest()[:16]}"
    return folder + slash + name + suffix


def source_name(stored: str, sealed: bytes = b"") -> str:
    """The relative name that a file was encrypted from. A sealed one may be anything: join it with `Place.inside`."""
    stored = _SET_ASIDE.sub(r"\1", stored)
    folder, name = posixpath.split(stored)
    if not sealed:
        return posixpath.join(folder, name.removesuffix(SUFFIX) or name)
    path = os.fsdecode(sealed)
    shorter, longer = sorted((f"/{stored}", f"/{stored_name(path)}"), key=len)
    mirrored = longer.endswith(shorter)  # Then the stored name has the path's folders already.
    return posixpath.join(folder, posixpath.basename(path) if mirrored else path)
