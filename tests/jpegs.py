"""JPEG files for tests, from libjpeg-turbo (Pillow) and mozjpeg (pyvips)."""

import io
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
