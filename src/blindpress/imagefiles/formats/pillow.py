"""Frames to and from Pillow. It cuts deep colour to 8 bits, so it is only given formats and frames that have none."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from blindpress.imagefiles.frame import ImageFrame, Pixels, animated, check_size
from blindpress.imagefiles.metadata import chunks, exif
from blindpress.imagefiles.metadata.pages import Colour


def opened(plugin: type[ImageFile.ImageFile], data: bytes) -> ImageFile.ImageFile:
    """A still image's header. Naming the plugin keeps Pillow's others away from the data, and leaves limits to us."""
    image = plugin(io.BytesIO(data))
    check_size(image.height, image.width)
    if getattr(image, "is_animated", False):
        raise animated()
    return image


def fields_of(image: Image.Image) -> dict[str, Any]:
    """The fields of a page."""
    tags = exif.without_thumbnail(image.info.get("exif"))
    fields = {"icc": image.info.get("icc_profile"), "xmp": image.info.get("xmp")}
    return fields | {"exif": tags, "orientation": exif.orientation(tags)}


def frame_of(image: Image.Image) -> ImageFrame:
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return ImageFrame.of(np.asarray(image if image.mode == mode else image.convert(mode)), **fields_of(image))


def image_of(frame: ImageFrame) -> Image.Image:
    page = frame.page
    if page.colour == Colour.LAB:
        return Image.merge("LAB", [Image.fromarray(frame.pixels[..., channel]) for channel in range(3)])
    mode = "CMYK" if page.colour == Colour.CMYK else ("L", "LA", "RGB", "RGBA")[page.channels - 1]
    return Image.frombuffer(mode, (page.width, page.height), np.ascontiguousarray(frame.pixels), "raw", mode, 0, 1)


def saved(frame: ImageFrame, name: str, image: Image.Image | None = None, **options: Any) -> bytes:
    page, out = frame.page, io.BytesIO()
    tags = {"icc_profile": page.icc, "exif": page.exif and exif.PREFIX + page.exif, "xmp": page.xmp}
    given = {key: value for key, value in {**tags, "dpi": chunks.dots_per_inch(page)}.items() if value}
    (image or image_of(frame)).save(out, name, **given, **options)
    return out.getvalue()


def in_srgb(frame: ImageFrame) -> Pixels:
    """The colours of an 8-bit frame with no alpha, through its profile if it has one."""
    from PIL import ImageCms

    image = image_of(frame)
    if not frame.page.icc or frame.page.colour == Colour.LAB:
        return np.asarray(image.convert("RGB"))
    profile = ImageCms.ImageCmsProfile(io.BytesIO(frame.page.icc))
    return np.asarray(ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB"))
