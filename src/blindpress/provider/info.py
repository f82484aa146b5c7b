"""What anyone can read from a file."""

from typing import Any

from blindpress.format.container import Index, split
from blindpress.format.header import OWNER_SLOT, POST_QUANTUM_SLOT, PUBLIC_KEY_SLOT
from blindpress.format.marks import NO_FLOOR, WHOLE, psnr_of
from blindpress.format.wire import Buffer, view_of
from blindpress.memory import CODING_BYTES

_SLOT_NAMES = {OWNER_SLOT: "owner", PUBLIC_KEY_SLOT: "public key", POST_QUANTUM_SLOT: "post-quantum key"}


def info(blob: Buffer) -> dict[str, Any]:
    """The public facts of an encrypted file, as `blindpress info --json` prints them."""
    return facts(split(view_of(blob))[0])


def bytes_to_code(index: Index) -> int:
    """About how much memory it takes to decode this image or, if it is scrambled, to code it."""
    shape = index.header.shape
    return CODING_BYTES * shape.pixels * shape.channels + 2 * index.size


def facts(index: Index) -> dict[str, Any]:
    """`psnr` is None when the file is whole. `floor` is in dB, "whole" or None. A file stored whole has no shape."""
    header, shape = index.header, index.header.shape
    return {
        "scheme": header.scheme,
        "width": shape.width or None,
        "height": shape.height or None,
        "channels": shape.channels or None,
        "frames": shape.frames or None,
        "samples": shape.dtype if shape.pixels else None,
        "bytes": index.size,
        "bpp": round(8 * index.size / shape.pixels, 4) if shape.pixels else None,
        "layers": len(index.marks),
        "psnr": psnr_of(index.marks[-1]),
        "floor": {NO_FLOOR: None, WHOLE: "whole"}.get(header.floor, psnr_of(header.floor)),
        "coded": bool(shape.pixels) and not index.needs_coding,
        "model": header.model_id.hex() or None,
        "slots": [_SLOT_NAMES[slot[0]] for slot in header.slots],
    }
