"""What a layer says in public of the picture so far: a promise of PSNR, estimates of its looks, a bound on its errors.

Frozen: stored files depend on what each byte means.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from blindpress.format.wire import varint

NO_FLOOR = 0
BEST_LOSSY = 254
WHOLE = 255
HEADROOM = 6  # marks, of half a dB each, by which the post filter could at worst lower a picture's PSNR
ANY_SIDE = 255
BEST_QUALITY = 100


class Grade(NamedTuple):
    mark: int  # twice the PSNR that is sure without the post filter, or WHOLE
    quality: int | None = None  # an estimate on SSIMULACRA2's scale
    side: int | None = None  # see `side_code`
    max_error: int | None = None  # no sample is further than this from its source, here or in any later layer

    def to_bytes(self) -> bytes:
        """As the layer's seal covers it."""
        estimates = b"" if self.quality is None else bytes([self.quality, self.side or 0])
        return bytes([self.mark]) + estimates + (b"" if self.max_error is None else varint(self.max_error))

    @property
    def looks(self) -> int:
        """Its quality or, in a file with no estimates, what its PSNR usually gives: 35 at 30 dB, and 81 at 40."""
        if self.quality is not None:
            return self.quality
        return BEST_QUALITY if self.mark == WHOLE else max(math.floor(100 - 65 * 2 ** ((60 - self.mark) / 11)), 0)


WHOLE_GRADE = Grade(WHOLE)


def marks_for(errors: Sequence[float], peak: float) -> list[int]:
    """The marks of layers that leave at most these mean squared errors: rounded down, and never falling."""
    steps = [math.floor(20 * math.log10(peak**2 / error)) if error > 0 else BEST_LOSSY for error in errors]
    return list(accumulate((min(max(step, 0), BEST_LOSSY) for step in reversed(steps)), min))[::-1]


def mark_of_bound(max_error: int) -> int:
    """What any picture has whose samples are all within this of their sources. No picture's peak is below 255."""
    return marks_for([max_error**2], peak=255)[0]


def mark_reaching(psnr: float) -> int:
    """The lowest mark that promises `psnr` dB."""
    return math.ceil(min(max(2 * psnr, 0), WHOLE))


def psnr_of(mark: int) -> float | None:
    """In dB; None for a whole file."""
    return None if mark == WHOLE else mark / 2


def leeway(mark: int, promise: int, peak: float) -> float:
    """The mean square by which a picture that has this `mark` may be changed, and still keep the `promise`."""
    return (peak * (10 ** (-promise / 40) - 10 ** (-mark / 40))) ** 2


def side_code(side: float, longer: int) -> int:
    """The largest preview that looks good, in sixteenths of an octave from 16 pixels, rounded down."""
    return ANY_SIDE if side >= longer else min(math.floor(16 * math.log2(max(side, 16) / 16) + 1e-9), ANY_SIDE - 1)


def side_of(code: int, longer: int) -> int:
    return longer if code == ANY_SIDE else min(math.floor(16 * 2 ** (code / 16) + 1e-9), longer)


def describe(mark: int) -> str:
    return "whole" if mark == WHOLE else f"{mark / 2:g} dB"
