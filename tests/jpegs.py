"""JPEG files for tests, from libjpeg-turbo (Pillow) and mozjpeg (pyvips)."""

import io
import re
import shutil
import subprocess

import numpy as np
import PIL.Image
import pytest
import pyvips


def by_pillow(pixels, mode=None, **options):
    out = io.BytesIO()
    image = PIL.Image.fromarray(pixels)
    image.convert(mode or image.mode).save(out, "JPEG", **options)
    return out.getvalue()


def by_mozjpeg(pixels, **options):
    return pyvips.Image.new_from_array(pixels).jpegsave_buffer(keep="none", trellis_quant=True, **options)


def by_cjpeg(pixels, *options):
    if not shutil.which("cjpeg"):
        pytest.skip("cjpeg is not installed")
    source = b"P6 %d %d 255\n" % pixels.shape[1::-1] + pixels.tobytes()
    return subprocess.run(["cjpeg", *options], input=source, capture_output=True, check=True).stdout


def decoded(data):
    """What libjpeg makes of a file, as (height, width, channels)."""
    return np.atleast_3d(np.asarray(PIL.Image.open(io.BytesIO(data))))


def mutated(data, rng):
    """`data` with a few bytes changed, added or taken out; as often among the markers as anywhere."""
    out = bytearray(data)
    markers = [n for n in range(len(data) - 1) if data[n] == 0xFF and data[n + 1]]
    for _ in range(rng.integers(1, 4)):
        near = rng.choice(markers) + rng.integers(20) if markers and rng.random() < 0.5 else rng.integers(len(data))
        other = rng.choice([0, 1, 0x11, 0xFF, rng.integers(256)], rng.choice([1, 1, 1, 0, 2]))
        out[near : near + 1] = bytes(other.tolist())
    return bytes(out)


def _size_at(data):
    return re.search(rb"\xff[\xc0-\xc3\xc9\xca]", data).end() + 3


def with_size(data, height, width=None):
    """`data`, with another size in its frame header."""
    at = _size_at(data)
    size = height.to_bytes(2) + (width.to_bytes(2) if width else data[at + 2 : at + 4])
    return data[:at] + size + data[at + 4 :]


def with_late_height(data, placeholder):
    """`data`, with its height in a DNL segment after the first scan."""
    after = re.compile(rb"\xff[^\0\xd0-\xd7]").search(data, data.index(b"\xff\xda") + 2).start()
    return with_size(data[:after] + b"\xff\xdc\0\4" + data[_size_at(data) :][:2] + data[after:], placeholder)


def before_restarts(data, stray):
    return re.sub(rb"\xff[\xd0-\xd7]", lambda found: stray + found[0], data)
