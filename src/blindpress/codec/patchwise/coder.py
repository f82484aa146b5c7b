"""What the coders of signals share: their protocol, their flags, and their record of errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy.rangecoder import CERTAIN, Coder, code_bit, encoder, exhausted, finish
from blindpress.codec.models.model import Model
from blindpress.compiled import inlined, kernel
from blindpress.errors import ModelError
from blindpress.format.wire import Buffer
from blindpress.sparse.arrays import whole_number

Array = NDArray[Any]
Grid = tuple[int, int, int, int]  # patches in a frame, frames, channels, values in a patch

STEPS = 16  # Signals are integers, in these parts of a sample.
LONGEST_SIGNAL = 32 * 32
MOST_VECTORS = 4096  # atoms, or codewords in a layer

_SURE = 1 << 30
_TRUSTED, _WINDOW = 24, 400  # the flags that a model's guess is worth, and the most that are remembered


@dataclass(frozen=True)
class Goal:
    """How far to code."""

    peak: float
    enough: Callable[[int, float], bool]  # of a stream's length, and the worst frame's sum of squared errors
    steps: int | None = None  # the most atoms or codewords for a signal
    norm: float | None = None  # a signal stops once its residual is no longer than this, in samples


class Curve(NamedTuple):
    """A stream, and what is left after each prefix."""

    stream: bytes
    lengths: Array  # rising, from 0
    errors: Array  # the worst frame's sum of squared errors, in samples


class Codes(NamedTuple):
    """The atoms or codewords of a stream, in the order sent."""

    signals: Array  # the row that each belongs to, if signals are flattened to (patches * frames * channels, n)
    indices: Array  # its row in the dictionary, or in all the codebooks stacked; the n axes follow those
    values: Array  # an atom's coefficient in the Gram-Schmidt basis of its signal's atoms; a codeword's signed scale


class SignalCoder(Protocol):
    """One module. Signals have the shape of a `Grid`."""

    def signal_length(self, model: Model) -> int:
        """Also checks the model."""

    def vectors(self, model: Model) -> Array:
        """The atoms at unit norm, or the codewords in 8-bit levels."""

    def encode(self, signals: Array, model: Model, goal: Goal, threads: int) -> Curve:
        """For integer `signals`. A goal decides only where the stream ends, never what precedes that."""

    def read(self, stream: Buffer, grid: Grid, model: Model) -> Codes:
        """From any prefix of a stream."""

    def rebuild(self, codes: Codes, grid: Grid, model: Model) -> Array:
        """The signals, in samples: float64 multiples of 1/256, the same on every machine."""


class Ledger:
    """Follows the error of each frame as a stream grows."""

    def __init__(self, energies: Array, grid: Grid) -> None:
        _, self._frames, self._channels, _ = grid
        self._left = energies.reshape(grid[:3]).sum((0, 2))
        self._lengths, self._errors = [np.zeros(1, np.int64)], [self._left.max(keepdims=True)]
        # Gains are in float32, so subtracting them leaves rounding of this order, which must not pass for quality.
        self._slack = 1e-6 * self.error

    @property
    def error(self) -> float:
        return max(float(self._left.max()), 0)

    def record(self, lengths: Array, signals: Array, gains: Array) -> None:
        """Once the stream has lengths[i] bytes, the squared error of signals[i] is lower by gains[i]."""
        frames = signals.astype(np.int64) // self._channels % self._frames
        last = np.diff(lengths, append=-1) != 0
        self._errors.append(_worst_after_each(self._left, frames, gains)[last])
        self._lengths.append(lengths[last])

    def curve(self, coder: Coder) -> Curve:
        check_room(coder)
        return Curve(finish(coder), np.concatenate(self._lengths), np.concatenate(self._errors).clip(0) + self._slack)


def squared_norms(rows: Array) -> Array:
    return np.einsum("...i,...i->...", rows, rows, dtype=np.float64)


def rounded(values: Array, dtype: type[np.integer[Any]]) -> Array:
    """To the nearest that `dtype` holds."""
    return np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def checked_side(side: int) -> int:
    return whole_number(side, "the side of a patch", 2, math.isqrt(LONGEST_SIGNAL))


def checked_vectors(model: Model, name: str, most: int) -> Array:
    """A model's atoms or codewords: int16 rows that are square patches."""
    vectors = model.array(name, np.int16, None, None)
    count, length = vectors.shape
    if count > most or not 4 <= length <= LONGEST_SIGNAL or math.isqrt(length) ** 2 != length:
        raise malformed(name)
    return np.array(vectors)


def malformed(name: str) -> ModelError:
    return ModelError(f"the model's {name} is malformed", "use a model that blindpress train wrote")


def new_encoder(signals: Array) -> Coder:
    """With far more room than the signals' own bytes; untouched, it costs no memory."""
    return encoder(8 * signals.size + 4096)


def check_room(coder: Coder) -> None:
    if exhausted(coder):
        raise ModelError("the model makes these signals larger, not smaller", "use a model that blindpress train wrote")


def go_on(coder: Coder, wanted: bool = False) -> bool:
    """The flag before each pass, which says whether there is one."""
    return bool(code_bit(coder, CERTAIN * 15 // 16, int(wanted))) and not exhausted(coder)


def odds_from(guesses: Array) -> Array:
    """Adaptive flags that start from a model's probabilities (uint16, of 65536): for each, a probability and an age."""
    return np.stack([guesses.astype(np.int64) << 14, np.full(guesses.shape, _TRUSTED)], -1).reshape(-1, 2)


def guesses_from(odds: Array) -> Array:
    return (odds[:, 0] >> 14).clip(1, 65535).astype(np.uint16)


@inlined
def code_flag(coder: Coder, odds: Array, context: int, flag: int) -> int:
    """Most flags are all but certain, so these adapt more slowly, and go nearer to 0, than `code_adaptive`."""
    probability, age = odds[context, 0], odds[context, 1]
    flag = code_bit(coder, min(max(probability >> 15, 1), CERTAIN - 1), flag)
    odds[context, 0] = probability + ((_SURE - probability) // age if flag else -(probability // age))
    odds[context, 1] = min(age + 1, _WINDOW)
    return flag


@kernel
def _worst_after_each(left: Array, frames: Array, gains: Array) -> Array:
    worst, errors = np.argmax(left), np.empty(len(gains))
    for i in range(len(gains)):
        left[frames[i]] -= gains[i]
        if frames[i] == worst:
            worst = np.argmax(left)
        elif left[frames[i]] > left[worst]:
            worst = frames[i]
        errors[i] = left[worst]
    return errors
