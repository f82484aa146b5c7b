"""The Gram-Schmidt basis of a signal's atoms, in integers, so that every machine finds the same one.

Signal i has the atoms `indices[starts[i] : starts[i + 1]]` of an int16 `dictionary`. Values are in 1/256 of a sample.
"""

import numpy as np

from blindpress.codec.patchwise.coder import Array
from blindpress.compiled import bare_kernel, kernel

MOST_STEPS = 255  # atoms for one signal
_BITS = 24  # of a direction's fraction
_HALF = 1 << (_BITS - 1)
_SHORTEST = 1 << 12  # An atom of which less is left adds no direction.


@kernel
def analyse(dictionary: Array, starts: Array, indices: Array, signals: Array) -> Array:
    """The value of each atom, for int32 signals in 1/16 of a sample."""
    values, directions = np.empty(len(indices), np.int64), np.empty((MOST_STEPS, signals.shape[1]), np.int32)
    for i in range(len(signals)):
        for k in range(starts[i + 1] - starts[i]):
            _extend(directions, k, dictionary[indices[starts[i] + k]])
            values[starts[i] + k] = (_inner(signals[i], directions[k]) + (_HALF >> 4)) >> (_BITS - 4)
    return values


@kernel
def synthesise(dictionary: Array, starts: Array, indices: Array, values: Array) -> Array:
    """The signals, in samples."""
    length = dictionary.shape[1]
    signals, directions = np.zeros((len(starts) - 1, length)), np.empty((MOST_STEPS, length), np.int32)
    for i in range(len(signals)):
        for k in range(starts[i + 1] - starts[i]):
            _extend(directions, k, dictionary[indices[starts[i] + k]])
            value = values[starts[i] + k]
            for t in range(length):
                signals[i, t] += ((value * directions[k, t] + _HALF) >> _BITS) / 256
    return signals


@bare_kernel
def _extend(directions: Array, k: int, atom: Array) -> None:
    """Make directions[k] the unit vector along what the earlier ones leave of `atom`."""
    new = directions[k]
    for t in range(len(new)):
        new[t] = atom[t] << (_BITS - 15)
    for m in range(k):
        old = directions[m]
        along = np.int32((_inner(new, old) + _HALF) >> _BITS)
        for t in range(len(new)):
            new[t] -= (along * old[t] + _HALF) >> _BITS
    norm = np.int64(np.sqrt(np.float64(_inner(new, new))))  # IEEE 754 fixes every bit of a square root.
    inverse = (1 << 60) // norm if norm >= _SHORTEST else 0
    for t in range(len(new)):
        new[t] = (new[t] * inverse + (1 << 35)) >> 36


@bare_kernel
def _inner(left: Array, right: Array) -> int:
    total = 0
    for t in range(len(left)):
        total += left[t] * right[t]
    return total
