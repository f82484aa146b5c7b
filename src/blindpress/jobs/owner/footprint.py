"""How much memory a source will take to encrypt, from its header alone. It is an estimate, used only for scheduling."""

import re
from contextlib import suppress
from typing import BinaryIO

from blindpress.format import limits
from blindpress.memory import CODING_BYTES

_HEADER_BYTES = 1 << 16
_HEIF_SIZE = re.compile(rb"\0\0\0\x14ispe\0\0\0\0(.{4})(.{4})", re.DOTALL)
_PILLOW_FORMATS = ("jpeg", "png", "tiff", "bmp", "gif", "jpeg2000")  # whose headers it reads without the rest
_SAMPLES_PER_BYTE = {"dicom": 1, "pnm": 1}  # where no size is read
_USUAL_SAMPLES_PER_BYTE = 20


def bytes_to_encrypt(file: BinaryIO, size: int) -> int:
    """0 for a file that is streamed."""
    from blindpress import imagefiles

    file.seek(0)
    start = file.read(_HEADER_BYTES)
    if (format := imagefiles.format_of(start)) is None:
        return 0
    samples = _declared_samples(file, start, format) or size * _SAMPLES_PER_BYTE.get(format, _USUAL_SAMPLES_PER_BYTE)
    return CODING_BYTES * min(samples, limits.SAMPLES) + 2 * size


def _declared_samples(file: BinaryIO, start: bytes, format: str) -> int:
    if format not in _PILLOW_FORMATS:
        return 3 * max((int.from_bytes(w) * int.from_bytes(h) for w, h in _HEIF_SIZE.findall(start)), default=0)
    from PIL import Image

    with suppress(Exception), Image.open(file, formats=[format.upper()]) as image:  # The real reader will say why.
        return image.width * image.height * len(image.getbands())
    return 0
