"""What anyone can read from a file."""

import os
from typing import Any

from blindpress.format.container import RECORD_ID, Index
from blindpress.format.floors import NO_FLOOR, Floor, Measure
from blindpress.format.header import OWNER_SLOT, POST_QUANTUM_SLOT, PUBLIC_KEY_SLOT
from blindpress.format.marks import describe, psnr_of, side_of
from blindpress.memory import CODING_BYTES
from blindpress.provider.inputs import Input, reading

_SLOT_NAMES = {OWNER_SLOT: "owner", PUBLIC_KEY_SLOT: "public key", POST_QUANTUM_SLOT: "post-quantum key"}


def info(blob: Input) -> dict[str, Any]:
    """The public facts of an encrypted file, as `blindpress info --json` prints them. Its first 8 kB are enough."""
    with reading(blob) as file:
        size = file.seek(0, os.SEEK_END)
        index = Index.read(file)
    if size > index.size or isinstance(blob, str | os.PathLike):
        index.check_size(size)
    return facts(index)


def bytes_to_code(index: Index) -> int:
    """About how much memory it takes to decode this image or, if it is scrambled, to code it."""
    shape = index.header.shape
    return CODING_BYTES * shape.pixels * shape.channels + 2 * index.size


def summary(index: Index) -> str:
    """What is left of a picture, in a few words."""
    if index.whole:
        return "whole"
    bound = "" if index.max_error is None else f", errors of at most {index.max_error}"
    return f"quality {index.grades[-1].looks} ({describe(index.stated_mark)} or better{bound})"


def _floor_fact(floor: Floor) -> float | str | None:
    if floor == NO_FLOOR:
        return None
    return (floor.measure == Measure.PSNR and psnr_of(floor.mark)) or str(floor)


def _content(index: Index) -> str:
    if index.has_picture:
        return "picture"
    if index.header.model_id == RECORD_ID:
        return "record"
    return "model" if index.header.holds_model else "file"


def facts(index: Index) -> dict[str, Any]:
    """docs/library.md describes each."""
    header, shape, last = index.header, index.header.shape, index.grades[-1]
    longer = max(shape.height, shape.width)
    return {
        "scheme": header.scheme,
        "content": _content(index),
        "width": shape.width or None,
        "height": shape.height or None,
        "channels": shape.channels or None,
        "frames": shape.frames or None,
        "samples": shape.dtype if shape.pixels else None,
        "bytes": index.size,
        "bpp": round(8 * index.size / shape.pixels, 4) if shape.pixels else None,
        "layers": len(index.marks),
        "psnr": psnr_of(index.stated_mark),
        "quality": None if index.whole else last.looks,
        "max_error": index.max_error,
        "fit": None if last.side is None else side_of(last.side, longer),
        "floor": _floor_fact(header.floor),
        "verbatim": index.verbatim,
        "attachments": index.attached,
        "version": header.version,
        "coded": bool(shape.pixels) and not index.needs_coding,
        "model": None if header.model_id in (b"", RECORD_ID) else header.model_id.hex(),
        "slots": [_SLOT_NAMES[slot[0]] for slot in header.slots],
    }
