"""GIF."""

from PIL import GifImagePlugin

from blindpress.imagefiles.formats import pillow
from blindpress.imagefiles.frame import Document

_PROFILE = b"\x21\xff\x0bICCRGBG1012"


def read(data: bytes) -> Document:
    frame = pillow.frame_of(pillow.opened(GifImagePlugin.GifImageFile, data))
    return Document([frame.changed(icc=_profile(data))])


def _profile(data: bytes) -> bytes:
    """Pillow passes over it. It is in blocks, each after its length."""
    rest, blocks, position = data.partition(_PROFILE)[2], [], 0
    while position < len(rest) and (length := rest[position]):
        blocks.append(rest[position + 1 : position + 1 + length])
        position += 1 + length
    return b"".join(blocks)
