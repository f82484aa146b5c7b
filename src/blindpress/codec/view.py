"""What a reader wants of a picture."""

from collections.abc import Sequence
from typing import NamedTuple


class Window(NamedTuple):
    """A part of a picture, as it is stored."""

    frames: Sequence[int]
    rows: slice  # with a start and a stop
    columns: slice


class View(NamedTuple):
    window: Window | None = None  # a decoder may leave the rest of its picture unwritten
    side: int | None = None  # a decoder may reduce the picture, as long as its longer side is at least this
    leeway: float = 0.0  # the mean square by which the post filter may change a frame's samples


ALL = View()
