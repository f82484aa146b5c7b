"""Colours that no profile describes, brought into sRGB: HDR and other codes of ITU-T H.273, and PNG's gamma."""

import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.imagefiles.frame import ImageFrame, scaled
from blindpress.imagefiles.metadata import chunks, colour_codes
from blindpress.imagefiles.metadata.colour_codes import D65, PRIMARIES, Chromaticities
from blindpress.imagefiles.metadata.pages import Colour, Page

Floats = NDArray[np.floating]
Curve = Callable[[Floats], Floats]  # from a signal, 0 to 1, to light; 1 is the white of paper

_PQ, _HLG = 16, 18
_WHITE_NITS = 203  # HDR's reference white (ITU-R BT.2408)
_HLG_NITS, _HLG_GAMMA = 1000, 1.2  # of its reference display (ITU-R BT.2100)
_KNEE = 0.5  # Light up to this is shown as it is.
_SRGB, _SRGB_GAMMA = PRIMARIES[1], 0.45455
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_LEVELS = 65535  # of linear light, in the table that gives sRGB
_PIXELS_AT_ONCE = 1 << 16


class _Space(NamedTuple):
    curve: Curve
    chromaticities: Chromaticities = _SRGB
    transfer: int = 0  # its code, if it has one
    is_narrow: bool = False  # whether black and white are 16 and 235 of 256, as in video


def in_srgb(frame: ImageFrame) -> ImageFrame | None:
    """With 8 bits. None if it has a profile, or is as good as sRGB already."""
    pixels, page = frame.pixels, frame.page
    if pixels.dtype.kind != "u" or page.colour not in (Colour.GREY, Colour.RGB) or not (space := _space_of(page)):
        return None
    top, count = page.white or np.iinfo(pixels.dtype).max, page.colour.channels
    signal = np.arange(1 << 8 * pixels.itemsize) / top
    light = space.curve(((signal * 255 - 16) / 219 if space.is_narrow else signal).clip(0, 1)).astype(np.float32)
    matrix = (np.linalg.solve(_to_xyz(_SRGB), _to_xyz(space.chromaticities)) if count == 3 else np.eye(1)).T

    def linear(part: NDArray[np.integer]) -> Floats:
        colours = light[part]
        if space.transfer == _HLG:  # Its system gamma works on the luminance.
            luminance = colours @ np.array([0.2627, 0.678, 0.0593], np.float32) if count == 3 else colours[..., 0]
            colours *= (luminance ** (_HLG_GAMMA - 1) * (_HLG_NITS / _WHITE_NITS))[..., None]
        return (colours @ matrix.astype(np.float32)).clip(0)

    step, peak = int((page.height * page.width / _PIXELS_AT_ONCE) ** 0.5) + 1, 1.0
    if space.transfer in (_PQ, _HLG):
        peak = float(np.quantile(linear(pixels[::step, ::step, :count]).max(axis=2), 0.999))
    out, rows = np.empty(pixels.shape, np.uint8), _PIXELS_AT_ONCE // page.width + 1
    table = np.searchsorted(colour_codes.srgb_light(np.arange(0.5, 255) / 255), np.linspace(0, 1, _LEVELS + 1))
    table = table.astype(np.uint8)
    for start in range(0, page.height, rows):
        colours = _rolled_off(linear(pixels[start : start + rows, :, :count]), peak)
        out[start : start + rows, :, :count] = table[(np.minimum(colours, 1) * _LEVELS + 0.5).astype(np.uint16)]
    out[..., count:] = scaled(pixels[..., count:], 0, top, np.uint8)
    return frame.changed(out, white=0, low=0, high=255, icc=b"")


def _rolled_off(colours: Floats, peak: float) -> Floats:
    """Reinhard's curve with a white point, above the knee: `peak` becomes 1. A pixel keeps its hue."""
    if peak <= 1:
        return colours
    brightest = np.maximum(np.maximum(colours[..., 0], colours[..., -1]), colours[..., colours.shape[2] // 2]).clip(
        _KNEE
    )
    over, white = (brightest - _KNEE) / (1 - _KNEE), (peak - _KNEE) / (1 - _KNEE)
    mapped = _KNEE + (1 - _KNEE) * np.minimum(over * (1 + over / white**2) / (1 + over), 1)
    return colours * (mapped / brightest)[..., None]


def _space_of(page: Page) -> _Space | None:
    """PNG's order holds: codes, then a profile or "sRGB", then gamma and chromaticities."""
    codes, gamma, corners = (chunks.find(page, name) for name in (b"cICP", b"gAMA", b"cHRM"))
    if len(codes) == 4 and (codes[1] in (_PQ, _HLG) or colour_codes.only_in_codes(page)):
        curve = _CURVES.get(codes[1], colour_codes.srgb_light)
        return _Space(curve, PRIMARIES.get(codes[0], _SRGB), codes[1], is_narrow=not codes[3])
    if codes or page.icc or chunks.find(page, b"sRGB"):
        return None
    exponent = (int.from_bytes(gamma) / 1e5 if len(gamma) == 4 else 0) or _SRGB_GAMMA
    is_usual, chromaticities = abs(exponent / _SRGB_GAMMA - 1) < 0.02, _stated(corners)
    if is_usual and np.allclose(chromaticities, _SRGB, atol=0.002):
        return None
    return _Space(colour_codes.srgb_light if is_usual else lambda signal: signal ** (1 / exponent), chromaticities)


def _stated(chunk: bytes) -> Chromaticities:
    """Those in a cHRM chunk, if its white lies between its primaries."""
    white, red, green, blue = (
        (np.array(struct.unpack(">8I", chunk)) / 1e5).reshape(4, 2) if len(chunk) == 32 else [D65] * 4
    )
    corners = np.array([[x, y, 1] for x, y in (red, green, blue)]).T
    is_sound = abs(np.linalg.det(corners)) > 1e-3 and corners.max() <= 1 and white[1] > 0.1 and sum(white) < 0.9
    return (red, green, blue, white) if is_sound and np.linalg.solve(corners, [*white, 1]).min() > 0 else _SRGB


def _to_xyz(chromaticities: Chromaticities) -> Floats:
    """The matrix from linear RGB, with its white adapted to D65 by Bradford's method."""
    *corners, white, daylight = (np.array([x, y, 1 - x - y]) for x, y in (*chromaticities, D65))
    primaries, white, daylight = np.transpose(corners), white / white[1], daylight / daylight[1]
    adapt = np.linalg.solve(_BRADFORD, np.diag((_BRADFORD @ daylight) / (_BRADFORD @ white)) @ _BRADFORD)
    return adapt @ (primaries * np.linalg.solve(primaries, white))


def _pq(signal: Floats) -> Floats:
    root = signal ** (32 / 2523)
    return ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305) * 10_000 / _WHITE_NITS


def _hlg(signal: Floats) -> Floats:
    """The scene's light, from 0 to 1."""
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)


_CURVES: dict[int, Curve] = {
    4: lambda signal: signal**2.2,
    5: lambda signal: signal**2.8,
    8: lambda signal: signal,
    _PQ: _pq,
    17: lambda signal: signal**2.6 * 52.37 / 48,
    _HLG: _hlg,
}
