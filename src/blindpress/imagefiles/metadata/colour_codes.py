"""Colours that a file names, where others carry a profile.

HEIC, AVIF, JPEG XL and PNG's cICP use the code points of ITU-T H.273. Cameras name Adobe RGB in EXIF.
"""

import struct
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.imagefiles.metadata import chunks, exif, ifd
from blindpress.imagefiles.metadata.pages import Colour, Page

Chromaticities = tuple[Any, ...]  # x and y of red, green, blue and white

D65 = (0.3127, 0.3290)
PRIMARIES: dict[int, Chromaticities] = {
    1: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), D65),
    4: ((0.670, 0.330), (0.210, 0.710), (0.140, 0.080), (0.310, 0.316)),
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), D65),
    10: ((1, 0), (0, 1), (0, 0), (1 / 3, 1 / 3)),
    11: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), (0.314, 0.351)),
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), D65),
}
_PROFILED = {9, 12}  # BT.2020 and Display P3
_SRGB_PRIMARIES = {1, 2, 5, 6}  # 2 is "unspecified", and viewers take standard-definition video's for sRGB's
_SRGB_TRANSFERS = {1, 2, 6, 13, 14, 15}
_ADOBE_PRIMARIES, _ADOBE_GAMMA = ((0.64, 0.33), (0.21, 0.71), (0.15, 0.06)), 563 / 256
_COLOUR_SPACE, _INTEROPERABILITY_INDEX, _CHROMATICITIES = 40961, 1, 319  # EXIF's tags
_ADOBE_RGB, _UNCALIBRATED = 2, 0xFFFF  # Some cameras write the first, which EXIF doesn't define.
_DATE = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)  # at byte 24 of a profile, where lcms stamps the time


def fields_for(primaries: int, transfer: int) -> dict[str, Any]:
    """The fields of a page. A profile is made where one can say the same, since every format and viewer knows those."""
    if transfer not in _SRGB_TRANSFERS or primaries not in _SRGB_PRIMARIES | _PROFILED:
        return {"chunks": chunks.pack([(b"cICP", bytes([primaries, transfer, 0, 1]))])}
    return {} if primaries in _SRGB_PRIMARIES else {"icc": _coded_profile(primaries)}


def only_in_codes(page: Page) -> bool:
    """Whether nothing but its cICP chunk says what a page's colours are."""
    codes = chunks.find(page, b"cICP")
    return len(codes) == 4 and not page.icc and not (codes[0] in _SRGB_PRIMARIES and codes[1] in _SRGB_TRANSFERS)


def with_profile_from_exif(page: Page) -> Page:
    """`page`, with a profile if it has none and its EXIF names Adobe RGB, as DCF 2.0 prescribes."""
    if page.icc or page.colour != Colour.RGB or not _names_adobe_rgb(exif.parsed(page.exif)[0]):
        return page
    return replace(page, icc=_profile(_ADOBE_PRIMARIES, gamma=_ADOBE_GAMMA))


def is_made_like(made: bytes, other: bytes) -> bool:
    """Whether `made` is a profile that stands for codes, and `other` gives the same colours."""
    import imagecodecs

    if made not in map(_coded_profile, _PROFILED):
        return False
    colours = np.indices((6, 6, 6), np.uint8).reshape(3, 36, 6).T.copy() * np.uint8(51)
    try:
        moved = imagecodecs.cms_transform(colours, other, made, colorspace="rgb", outcolorspace="rgb")
    except imagecodecs.CmsError:
        return False
    return bool(np.abs(moved.astype(int) - colours).max() <= 2)


def srgb_light(signal: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _names_adobe_rgb(first: ifd.Directory) -> bool:
    camera = ifd.children(first, ifd.EXIF)
    if (space := ifd.number(camera, _COLOUR_SPACE)) != _UNCALIBRATED:
        return space == _ADOBE_RGB
    if index := ifd.children(camera, ifd.INTEROPERABILITY).get(_INTEROPERABILITY_INDEX):
        return index.values.tobytes().startswith(b"R03")
    if not (stated := first.get(_CHROMATICITIES)) or stated.values.size != 12:  # Editors may drop the index.
        return False
    return np.allclose(stated.values[::2] / stated.values[1::2].clip(1), np.ravel(_ADOBE_PRIMARIES), atol=0.002)


@cache
def _coded_profile(primaries: int) -> bytes:
    light = srgb_light(np.linspace(0, 1, 256))
    return _profile(PRIMARIES[primaries][:3], transferfunction=np.round(light * 65535).astype(np.uint16))


def _profile(primaries: tuple[tuple[float, float], ...], **curve: Any) -> bytes:
    import imagecodecs

    corners = [value for x, y in primaries for value in (x, y, 1.0)]
    profile = imagecodecs.cms_profile("rgb", whitepoint=(*D65, 1.0), primaries=corners, **curve)
    return profile[:24] + _DATE + profile[24 + len(_DATE) :]
