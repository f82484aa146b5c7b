"""PBM, PGM and PPM, raw or plain."""

import re

import numpy as np

from blindpress.errors import DamagedImageError, ImageError
from blindpress.imagefiles.frame import Document, ImageFrame, Pixels, check_size, cut_off, with_white
from blindpress.imagefiles.runs import SampleMap, SampleRun

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,10})"
_HEADER = re.compile(rb"P([14])" + _NUMBER * 2 + rb"\s|P([2356])" + _NUMBER * 3 + rb"\s")


def read(data: bytes) -> Document:
    if (header := _HEADER.match(data)) is None:
        raise DamagedImageError("the image's header is damaged")
    kind, width, height, white = [*(int(group) for group in header.groups() if group), 1][:4]
    channels = 3 if kind in (3, 6) else 1
    check_size(height, width, channels)
    if not 0 < white <= 65535:
        raise ImageError(f"its samples reach {white}")
    body, dtype = memoryview(data)[header.end() :], np.dtype("u2" if white > 255 else "u1")
    if kind == 4:
        rows = _raw(body, height * -(-width // 8), dtype).reshape(height, -1)
        values = np.unpackbits(rows, axis=1, count=width)
    else:
        values = _raw(body, height * width * channels, dtype) if kind > 4 else _plain(bytes(body), bits=kind == 1)
    if values.size < height * width * channels:
        raise cut_off()
    if values.min() < 0 or values.max() > white:
        raise DamagedImageError("the image has samples past its stated maximum")
    pixels = values.astype(dtype, copy=False).reshape(height, width, channels)
    return Document([with_white(1 - pixels if kind in (1, 4) else pixels, white)])


def write(frames: list[ImageFrame]) -> bytes:
    pixels, page = frames[0].pixels, frames[0].page
    header = f"P{5 if page.channels == 1 else 6}\n{page.width} {page.height}\n{np.iinfo(pixels.dtype).max}\n"
    return header.encode() + pixels.astype(pixels.dtype.newbyteorder(">"), copy=False).tobytes()


def sample_map(data: bytes, dimensions: tuple[int, ...]) -> SampleMap | None:
    header, (_, height, width, channels) = _HEADER.match(data), dimensions
    if not header or header[4] not in (b"5", b"6") or (white := int(header[7])) < 255:  # Fewer levels were scaled.
        return None
    return SampleMap([SampleRun.packed(header.end(), 1 + (white > 255), (1, height, width, channels))], big_endian=True)


def _raw(body: memoryview, count: int, dtype: np.dtype[np.generic]) -> Pixels:
    length = count * dtype.itemsize
    if len(body) < length:
        raise cut_off()
    if bytes(body[length:]).strip(b"\0 \t\r\n"):
        raise ImageError("it has more data after its first image")
    return np.frombuffer(body, dtype.newbyteorder(">"), count)


def _plain(body: bytes, *, bits: bool) -> Pixels:
    text = re.sub(rb"#[^\r\n]*", b"", body)
    if bits:
        return np.frombuffer(text.translate(None, b" \t\r\n"), np.uint8) - np.uint8(ord("0"))
    return np.fromstring(text, np.int64, sep=" ")
