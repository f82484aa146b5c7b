"""HEIC and HEIF. libheif turns the pictures upright; thumbnails, gain maps and depth maps are not among them."""

import io
from typing import Any

import numpy as np
import pillow_heif

from blindpress.imagefiles import heif
from blindpress.imagefiles.frame import Document, ImageFrame, animated, check_size, with_white
from blindpress.imagefiles.metadata import boxes, colour_codes, exif
from blindpress.imagefiles.metadata.pages import Alpha, Coding

_MADE_OF_OTHERS = (b"grid", b"iovl", b"tmap")  # types of item: of tiles, or of a picture and its gain map


def read(data: bytes) -> Document:
    images = headers(data)
    width, height = map(max, zip(*(image.size for image in images), strict=True))
    check_size(height, width, frames=len(images))
    first, *others = map(_frame, images)
    return Document([first.changed(turned_from=heif.orientation(heif.parse(data).primary)), *others])


def headers(data: bytes) -> list[Any]:
    """The file's images, not yet decoded; the primary one first."""
    data = data[: heif.own_length(data)]
    if any(name == b"moov" for name, _ in boxes.walk(data)):
        raise animated()
    images = pillow_heif.open_heif(io.BytesIO(_with_parts_hidden(data)), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return sorted(images, key=lambda image: not image.info["primary"])


def _with_parts_hidden(data: bytes) -> bytearray:
    """Some writers don't flag tiles or a gain map as hidden, and libheif would list each as an image of its own."""
    changed = bytearray(data)
    file = heif.parse(data)
    for item in file.items.values():
        if item.type in _MADE_OF_OTHERS:
            for part in file.linked_from(item, b"dimg"):
                if part is not file.primary:
                    changed[part.flags_at] |= heif.HIDDEN
    return changed


def fields_of(image: Any) -> dict[str, Any]:
    """The fields of a page. In these formats the container says which way is up, and EXIF's word must be ignored."""
    info = image.info
    codes = None if info.get("icc_profile") else info.get("nclx_profile")
    in_rgb = (info.get("nclx_profile") or {}).get("matrix_coefficients") == 0  # as only lossless files are
    return {
        "alpha": Alpha.PREMULTIPLIED if image.premultiplied_alpha else None,
        "coding": Coding.LOSSLESS if in_rgb else None,
        "icc": info.get("icc_profile"),
        "exif": exif.upright_exif(exif.without_thumbnail(info.get("exif")), transposed=False),
        "xmp": exif.upright_xmp(info.get("xmp") or b""),
    } | (colour_codes.fields_for(codes["color_primaries"], codes["transfer_characteristics"]) if codes else {})


def _frame(image: Any) -> ImageFrame:
    pixels = np.asarray(image)[:, : image.size[0]].copy()  # a view would point into memory that dies with `image`
    return with_white(pixels, (1 << image.info["bit_depth"]) - 1, **fields_of(image))
