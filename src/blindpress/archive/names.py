"""How stored files are named."""

import hashlib
import os
import posixpath

from blindpress.owner.preamble import Preamble

SUFFIX = ".bp"
MODEL_SUFFIX = ".bpmodel"
MODEL_GLOB = "[0-9a-f]" * 16 + MODEL_SUFFIX  # what `model_name` gives
_LONGEST_NAME = 255  # bytes, on every common disk


def stored_name(name: str) -> str:
    return with_suffix(name, SUFFIX)


def with_suffix(path: str, suffix: str) -> str:
    """If the name would then be too long for a disk, its end gives way to a hash of it."""
    folder, slash, name = path.rpartition("/")
    if len(raw := os.fsencode(name)) + len(suffix) > _LONGEST_NAME:
        name = f"{raw[:200].decode(errors='ignore')}~{hashlib.sha256(raw).hexdigest()[:16]}"
    return folder + slash + name + suffix


def source_name(stored: str, preamble: Preamble | None = None) -> str:
    """The relative name that a file was encrypted from. A sealed one may be anything: join it with `Place.inside`."""
    folder, name = posixpath.split(stored)
    if preamble and preamble.name:
        return posixpath.join(folder, os.fsdecode(preamble.name))
    return posixpath.join(folder, name.removesuffix(SUFFIX) or name)


def model_name(model_id: bytes) -> str:
    return model_id.hex() + MODEL_SUFFIX
