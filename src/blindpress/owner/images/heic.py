"""HEIC and HEIF. libheif turns the pictures upright; thumbnails, gain maps and depth maps are not among them."""

import io
from typing import Any

import numpy as np
import pi_heif

from blindpress.owner.images import boxes, colour_codes, exif
from blindpress.owner.images.frame import Document, Frame, animated, check_size, with_white
from blindpress.owner.images.metadata import Alpha


def read(data: bytes) -> Document:
    images = headers(data)
    width, height = map(max, zip(*(image.size for image in images), strict=True))
    check_size(height, width, frames=len(images))
    return Document([_frame(image) for image in images])


def headers(data: bytes) -> list[Any]:
    """The file's images, not yet decoded; the primary one first."""
    if any(name == b"moov" for name, _ in boxes.walk(data)):
        raise animated()
    _check_items(data)
    images = pi_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return sorted(images, key=lambda image: not image.info["primary"])


def _check_items(data: bytes) -> None:
    """pi-heif 1.4 crashes the process on an item whose type or content type is not UTF-8."""
    (meta,) = (content for name, content in boxes.walk(data) if name == b"meta")
    (items,) = (content for name, content in boxes.walk(meta[4:]) if name == b"iinf")
    start = 8 if items[0] else 6
    entries = [bytes(entry[10 if entry[0] > 2 else 8 :]) for _, entry in boxes.walk(items[start:])]
    if len(entries) < int.from_bytes(items[4:start]) or not all(e[:4].isascii() and e.decode() for e in entries):
        raise ValueError("its list of items is malformed")


def fields_of(image: Any) -> dict[str, Any]:
    """The fields of a page. In these formats the container says which way is up, and EXIF's word must be ignored."""
    info = image.info
    codes = None if info.get("icc_profile") else info.get("nclx_profile")
    return {
        "alpha": Alpha.PREMULTIPLIED if image.premultiplied_alpha else None,
        "icc": info.get("icc_profile"),
        "exif": exif.upright_exif(exif.without_thumbnail(info.get("exif")), transposed=False),
        "xmp": exif.upright_xmp(info.get("xmp") or b""),
    } | (colour_codes.fields_for(codes["color_primaries"], codes["transfer_characteristics"]) if codes else {})


def _frame(image: Any) -> Frame:
    pixels = np.asarray(image)[:, : image.size[0]].copy()  # a view would point into memory that dies with `image`
    return with_white(pixels, (1 << image.info["bit_depth"]) - 1, **fields_of(image))
