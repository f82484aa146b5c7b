"""How stored files are named."""

import os
import posixpath

from blindpress.owner.preamble import Preamble

SUFFIX = ".bp"
MODEL_SUFFIX = ".bpmodel"


def stored_name(name: str) -> str:
    return name + SUFFIX


def source_name(stored: str, preamble: Preamble | None = None) -> str:
    """The relative name that a file was encrypted from. A sealed one may be anything: join it with `Place.inside`."""
    folder, name = posixpath.split(stored)
    if preamble and preamble.name:
        return posixpath.join(folder, os.fsdecode(preamble.name))
    return posixpath.join(folder, name.removesuffix(SUFFIX) or name)


def model_name(model_id: bytes) -> str:
    return model_id.hex() + MODEL_SUFFIX
