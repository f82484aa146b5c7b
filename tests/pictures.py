"""Images that tests build, and an independent measure of quality."""

from importlib.resources import files

import numpy as np
from PIL import Image

PHOTOGRAPH = files("blindpress.cli") / "coffee.png"  # 600 x 400, RGB


def photograph(height=96, width=128, grey=False, top=120, left=220):
    """A crop of the shipped photograph, mirrored if it has to be larger."""
    with Image.open(PHOTOGRAPH) as image:
        pixels = np.asarray(image.convert("L" if grey else "RGB"))
    padding = [(0, top + height), (0, left + width)] + [(0, 0)] * (not grey)
    return np.pad(pixels, padding, "symmetric")[top : top + height, left : left + width].copy()


def psnr(original, decoded, peak=255):
    error = np.mean((np.asarray(original, float) - np.asarray(decoded, float)) ** 2)
    return 10 * np.log10(peak**2 / error) if error else np.inf
