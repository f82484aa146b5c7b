"""Quality marks: one byte that says what PSNR a file is sure to have. A floor is a mark too."""

import math
from collections.abc import Sequence
from itertools import accumulate

NO_FLOOR = 0
BEST_LOSSY = 254
WHOLE = 255


def marks_for(errors: Sequence[float], peak: float) -> list[int]:
    """The marks of layers that leave at most these mean squared errors: rounded down, and never falling."""
    steps = [math.floor(20 * math.log10(peak**2 / error)) if error > 0 else BEST_LOSSY for error in errors]
    return list(accumulate((min(max(step, 0), BEST_LOSSY) for step in reversed(steps)), min))[::-1]


def mark_reaching(psnr: float) -> int:
    """The lowest mark that promises `psnr` dB."""
    return math.ceil(min(max(2 * psnr, 0), WHOLE))


def psnr_of(mark: int) -> float | None:
    """In dB; None for a whole file."""
    return None if mark == WHOLE else mark / 2


def describe(mark: int) -> str:
    return "whole" if mark == WHOLE else f"{mark / 2:g} dB"
