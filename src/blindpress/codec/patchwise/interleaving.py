"""Sharing each layer between the thumbnail's stream and the signals'.

A layer's content is one byte, which counts its pieces of thumbnail, then those pieces, then bytes of the signals.
"""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from blindpress.codec.patchwise.coder import Array, Curve
from blindpress.errors import DamagedError
from blindpress.format.wire import Buffer, Reader

LAST = 0x80  # in the first byte: another stage follows this layer
# The lengths at which a thumbnail's stream may be cut.
PIECES = (0, *accumulate(range(LAST - 2), lambda length, _: length + max(length // 8, 12), initial=24))


class Interleaver:
    """Gives each layer the mix that leaves the least error."""

    def __init__(self, thumbnail: Curve, signals: Curve) -> None:
        self._thumbnail, self._signals = thumbnail, signals
        self._outlook, self._pieces, self._taken = _outlook(thumbnail), 0, 0

    @property
    def left(self) -> int:
        """The room that a layer needs to end both streams."""
        return 1 + len(self._thumbnail.stream) - PIECES[self._pieces] + max(len(self._signals.stream) - self._taken, 0)

    def error(self, room: int) -> float:
        """The sum of squared errors after one more layer of this size."""
        return self._best(room)[1]

    def take(self, room: int, *, last: bool = False) -> bytes:
        added, _ = self._best(room)
        pieces = self._thumbnail.stream[PIECES[self._pieces] : PIECES[self._pieces + added]]
        start = self._taken
        self._pieces, self._taken = self._pieces + added, start + room - 1 - len(pieces)
        return (bytes([added | LAST * last]) + pieces + self._signals.stream[start : self._taken]).ljust(room, b"\0")

    def _best(self, room: int) -> tuple[int, float]:
        spare = room - 1 - (self._thumbnail.lengths[self._pieces :] - PIECES[self._pieces])
        spare = spare[spare >= 0]
        reached = np.searchsorted(self._signals.lengths, self._taken + spare, "right") - 1
        left = self._signals.errors[reached]
        # Once the signals have ended, a tie goes to the thumbnail, so that it ends too.
        added = int(len(left) - 1 - (self._outlook[self._pieces :][: len(left)] + left)[::-1].argmin())
        return added, float(self._thumbnail.errors[self._pieces + added] + left[added])


def _outlook(thumbnail: Curve) -> Array:
    """The lower convex hull of the errors, from the first piece that helps.

    With many frames, several pieces may pass before the worst one gains, and one by one they would never be chosen.
    """
    _, lengths, errors = thumbnail
    corners = [int(np.argmax(errors < errors[0]))]
    while (last := corners[-1]) < len(errors) - 1:
        slopes = (errors[last + 1 :] - errors[last]) / (lengths[last + 1 :] - lengths[last])
        corners.append(last + 1 + int(slopes.argmin()))
    return np.r_[errors[: corners[0]], np.interp(lengths[corners[0] :], lengths[corners], errors[corners])]


def deinterleave(contents: Iterable[Buffer]) -> tuple[bytes, bytes, int]:
    """The thumbnail's stream, the signals' stream, and the bytes that they came from."""
    thumbnail, signals, pieces, used = [], [], 0, 0
    for content in contents:
        reader = Reader(content)
        last, added = divmod(reader.byte(), LAST)
        if pieces + added >= len(PIECES):
            raise DamagedError("a layer has more of the thumbnail than there can be")
        thumbnail.append(reader.take(PIECES[pieces + added] - PIECES[pieces]))
        signals.append(reader.rest())
        pieces, used = pieces + added, used + len(content)
        if last:
            break
    return b"".join(thumbnail), b"".join(signals), used


def signals_share(error: float, thumbnail: Curve) -> float:
    """A generous guess at the whole error when the signals leave this much: their coder goes on until it will do."""
    return 1.25 * error + float(thumbnail.errors[-1])
