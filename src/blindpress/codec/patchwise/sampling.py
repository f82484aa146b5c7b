"""Signals to learn from, in bounded memory however many images there are."""

from collections.abc import Callable

import numpy as np

from blindpress.codec.patchwise.coder import STEPS, Array, Goal, checked_side, guesses_from, rounded, squared_norms
from blindpress.codec.patchwise.patches import Tiling
from blindpress.codec.patchwise.transform import Mixing, Transform
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages.options import TrainingOptions
from blindpress.errors import UsageError

_MOST_IMAGES, _MOST_PIXELS = 2000, 600_000_000  # that are read
_WINDOW = 1024
_VISITS = 16  # to one image, each with the grid of patches in another place


def sample(
    options: TrainingOptions, mixing: type[Mixing], values: int, progress: Callable[[float], None]
) -> list[Array]:
    """Some signals of each image as a coder is given them (int16, for a peak of 255), with about `values` in all."""
    side = checked_side(mixing.side if options.patch is None else options.patch)
    random, grids = np.random.default_rng(options.seed), []
    count = min(len(options.images), _MOST_IMAGES, max(8, _MOST_PIXELS // options.images[0][..., 0].size))
    for number in range(count):
        image, wanted = options.images[number], values // count
        scale = 255 / max(int(image.max()) - int(image.min()), 255)
        for visit in range(_VISITS):
            window = _window(image, side if visit else 1, random)
            transform = Transform(Tiling(shape_of(window), side), lambda _: random.bytes(16), mixing)
            signals = transform.split(window).signals
            grids.append(rounded(signals[: 1 + wanted // signals[0].size] * scale, np.int16))
            if (wanted := wanted - grids[-1].size) <= 0:
                break
        progress((number + 1) / count)
    return grids


def rows_of(grids: list[Array], least: float) -> Array:
    """The signals whose norm is above `least`, in samples."""
    rows = np.concatenate([grid[squared_norms(grid) > (least * STEPS) ** 2] for grid in grids])
    if not len(rows):
        raise UsageError("the training images are flat, so there is nothing to learn", "give images with detail")
    return rows


def learn_guesses(guesses: Array, grids: list[Array], odds_after: Callable[[Array, Goal], Array]) -> None:
    """Move the flags' first `guesses` towards where they end when some of the signals are coded, to about 40 dB."""
    for grid in grids[:: 1 + len(grids) // 24]:
        odds = odds_after(grid[:500], _goal(6 * grid[:500].size))
        guesses[:] = 0.8 * guesses + 0.2 * guesses_from(odds).reshape(guesses.shape)


def _goal(most: float) -> Goal:
    return Goal(255, lambda _, error: error < most)


def _window(image: Samples, shift: int, random: np.random.Generator) -> Samples:
    top, left = (random.integers(max(min(shift, length), length - _WINDOW)) for length in image.shape[1:3])
    return image[None, random.integers(len(image)), top : top + _WINDOW, left : left + _WINDOW]
