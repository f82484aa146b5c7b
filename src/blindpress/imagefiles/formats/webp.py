"""WebP."""

from collections.abc import Iterator

from PIL import WebPImagePlugin

from blindpress.format.wire import Buffer
from blindpress.imagefiles.formats import pillow
from blindpress.imagefiles.frame import Document, ImageFrame
from blindpress.imagefiles.metadata.pages import Coding


def read(data: bytes) -> Document:
    frame = pillow.frame_of(pillow.opened(WebPImagePlugin.WebPImageFile, data))
    return Document([frame.changed(coding=Coding.LOSSY) if any(name == b"VP8 " for name, _ in chunks(data)) else frame])


def chunks(data: Buffer) -> Iterator[tuple[bytes, memoryview]]:
    """Each one's name and content, as far as the file's stated end."""
    rest = memoryview(data)[12 : 8 + int.from_bytes(data[4:8], "little")]
    while len(rest) >= 8:
        length = int.from_bytes(rest[4:8], "little")
        yield bytes(rest[:4]), rest[8 : 8 + length]
        rest = rest[8 + length + length % 2 :]


def write(frames: list[ImageFrame]) -> bytes:
    return pillow.saved(frames[0], "WEBP", lossless=True, exact=True, quality=25, method=2)
