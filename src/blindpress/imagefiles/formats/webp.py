"""WebP."""

from PIL import WebPImagePlugin

from blindpress.imagefiles.formats import pillow
from blindpress.imagefiles.frame import Document, ImageFrame


def read(data: bytes) -> Document:
    return Document([pillow.frame_of(pillow.opened(WebPImagePlugin.WebPImageFile, data))])


def write(frames: list[ImageFrame]) -> bytes:
    return pillow.saved(frames[0], "WEBP", lossless=True, exact=True, quality=25, method=2)
