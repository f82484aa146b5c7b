"""A family of images that tests build: a few subjects, each seen many times under changing light."""

import numpy as np
from scipy.ndimage import gaussian_filter


def family(count, seed=0, subjects=range(4), shape=(64, 56)):
    """Grey images. A subject's texture depends on its number alone, and the light and noise on `seed`."""
    random, across = np.random.default_rng(seed), np.linspace(-1, 1, shape[1])
    textures = [gaussian_filter(np.random.default_rng(n).normal(128, 200, shape), 1.5) for n in subjects]
    lit = (
        textures[n % len(textures)] * (random.uniform(0.6, 1) + random.uniform(-0.2, 0.2) * across)
        for n in range(count)
    )
    return [np.clip(image + random.normal(0, 1, shape), 0, 255).astype(np.uint8) for image in lit]
