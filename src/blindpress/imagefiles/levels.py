"""Which samples of a grey scan a screen shows as black and as white."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from blindpress.codec.samples import Samples
from blindpress.imagefiles.metadata.pages import Page

Levels = tuple[int, int]


def levels_of(page: Page, preview: Callable[[], Samples] | None) -> Levels | None:
    """DICOM's window; or, if a few samples lie far outside the others, the others' range in a `preview`.

    None where the page's own range will do.
    """
    window = _window_of(page) if page.dicom else None
    if window or preview is None:
        return window
    samples = np.sort(preview(), axis=None)
    outliers = min(samples.size // 500 + 10, samples.size // 20)
    low = int(samples[outliers])
    high = int(samples[-1 - outliers])
    return (low, high) if 0 < 4 * (high - low) < page.high - page.low else None


def _window_of(page: Page) -> Levels | None:
    """The first that the file names, taken back from its units to stored samples (DICOM PS3.3, C.11.2.1.2)."""
    from blindpress.imagefiles.formats.dicom_writer import tags_in

    with suppress(Exception):  # Any tag may be missing, or hold anything.
        tags = tags_in(page.dicom)
        centre, width = (float(np.ravel(value)[0]) for value in (tags.WindowCenter, tags.WindowWidth))
        slope = float(tags.get("RescaleSlope") or 1)
        intercept = float(tags.get("RescaleIntercept") or 0)
        low, high = ((centre - 0.5 + half * (width - 1) - intercept) / slope for half in (-0.5, 0.5))
        if -(1 << 20) < low < high < 1 << 20 and low < page.high and high > page.low:
            return math.floor(low), math.ceil(high)
    return None
