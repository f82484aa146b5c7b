"""Colours that are named by the code points of ITU-T H.273, as in HEIC, AVIF, JPEG XL and PNG's cICP."""

from typing import Any

import numpy as np

from blindpress.owner.images import chunks
from blindpress.owner.images.metadata import Page

_D65 = (0.3127, 0.3290, 1.0)
_PRIMARIES = {  # red, green and blue, as x and y
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
_SRGB_PRIMARIES = {1, 2, 5, 6}  # 2 is "unspecified", and viewers take standard-definition video's for sRGB's
_SRGB_TRANSFERS = {1, 2, 6, 13, 14, 15}


def fields_for(primaries: int, transfer: int) -> dict[str, Any]:
    """The fields of a page. A profile is made where one can say the same, since every format and viewer knows those."""
    if transfer not in _SRGB_TRANSFERS or primaries not in _SRGB_PRIMARIES | _PRIMARIES.keys():
        return {"chunks": chunks.pack([(b"cICP", bytes([primaries, transfer, 0, 1]))])}
    return {} if primaries in _SRGB_PRIMARIES else {"icc": _profile(primaries)}


def only_in_codes(page: Page) -> bool:
    """Whether nothing but its cICP chunk says what a page's colours are."""
    codes = chunks.find(page, b"cICP")
    return len(codes) == 4 and not page.icc and not (codes[0] in _SRGB_PRIMARIES and codes[1] in _SRGB_TRANSFERS)


def _profile(primaries: int) -> bytes:
    import imagecodecs

    signal = np.linspace(0, 1, 256)
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    corners = [value for x, y in _PRIMARIES[primaries] for value in (x, y, 1.0)]
    curve = np.round(light * 65535).astype(np.uint16)
    return imagecodecs.cms_profile("rgb", whitepoint=_D65, primaries=corners, transferfunction=curve)
