"""HEICs that x265 codes, with its own names for its options."""

import io

import numpy as np
import pillow_heif
from PIL import Image

from blindpress.owner.sources.heic_layout import layout_of


def by_x265(pixels, options="", quality=60, **saving):
    """`options` are as in "wpp=0 ctu=16". The coding is the same on any number of cores."""
    settings = {f"x265:{name}": value for name, _, value in (each.partition("=") for each in options.split())}
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(
        file, quality=quality, enc_params={"preset": "medium", "x265:pools": "1", **settings}, **saving
    )
    return file.getvalue()


def decoded(data):
    """By libheif, as (frames, height, width, channels)."""
    images = pillow_heif.open_heif(io.BytesIO(data))
    return np.array([np.atleast_3d(np.asarray(image)[:, : image.size[0]]) for image in images])


def layout(data):
    samples = decoded(data)
    return layout_of(data, len(samples), samples[..., 0].size)
