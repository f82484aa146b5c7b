"""Tiles, which are coded apart, and the interleaving of their streams into one that can be cut anywhere.

Frozen: stored files depend on both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.view import Window
from blindpress.errors import DamagedError
from blindpress.format.shape import Shape
from blindpress.format.wire import Reader, varint

Tile = tuple[int, slice, slice]  # indexes samples: the frame, the rows and the columns

LONGEST_SIDE = 768
_GRAIN = 128
_MOST_ROUNDS = 1024  # The residual coder needs the most: 4 for each of 11 passes and 16 channels.


def tiles_of(shape: Shape) -> list[Tile]:
    rows, columns = _divide(shape.height), _divide(shape.width)
    return [(frame, row, column) for frame in range(shape.frames) for row in rows for column in columns]


def numbers_in(shape: Shape, window: Window | None) -> list[int]:
    """Those of the tiles that the window touches."""
    places = tiles_of(shape)
    if window is None:
        return list(range(len(places)))
    frames = set(window.frames)
    return [
        number
        for number, (frame, *sides) in enumerate(places)
        if frame in frames
        and all(a.start < b.stop and b.start < a.stop for a, b in zip(sides, window[1:], strict=True))
    ]


def size_of(tile: Tile) -> tuple[int, int]:
    return tile[1].stop - tile[1].start, tile[2].stop - tile[2].start


def reduced(tile: Tile, scale: int) -> Tile:
    """Where a tile lies in a picture whose sides are `scale` times shorter."""
    frame, rows, columns = tile
    return frame, *(slice(side.start // scale, -(-side.stop // scale)) for side in (rows, columns))  # type: ignore[return-value]


def _divide(length: int) -> list[slice]:
    """About equal parts."""
    side = -(-length // (-(-length // LONGEST_SIDE) * _GRAIN)) * _GRAIN
    return [slice(start, min(start + side, length)) for start in range(0, length, side)]


@dataclass(frozen=True)
class TileStream:
    stream: bytes
    ends: NDArray[np.int64]  # how many bytes belong to the first 1, 2, ... rounds, which are alike for all tiles


class Interleaved:
    """Tiles' streams as one. In each round every tile has a piece, after its length plus 1, until a 0 ends the tile."""

    def __init__(self, tiles: Sequence[TileStream]) -> None:
        if len(tiles) == 1:
            self.stream = tiles[0].stream
            self._starts, self._lengths = np.array([[0]]), np.array([[len(self.stream)]])
            return
        lengths = np.diff([tile.ends for tile in tiles], prepend=0)
        self._lengths = np.pad(lengths[:, lengths.any(0)], ((0, 0), (0, 1)))
        self._starts = np.zeros_like(self._lengths)
        pieces: list[bytes | memoryview] = []
        taken, position, active = [0] * len(tiles), 0, list(range(len(tiles)))
        for turn, column in enumerate(self._lengths.T.tolist()):
            going = [n for n in active if taken[n] < len(tiles[n].stream)]
            for n in active:
                prefix = varint(column[n] + 1 if taken[n] < len(tiles[n].stream) else 0)
                pieces += prefix, memoryview(tiles[n].stream)[taken[n] : taken[n] + column[n]]
                self._starts[n, turn] = position + len(prefix)
                taken[n] += column[n]
                position += len(prefix) + column[n]
            active = going
        self.stream = b"".join(pieces)

    def shares(self, points: Sequence[int]) -> NDArray[np.int64]:
        """(points, tiles): how many of each tile's bytes come before each point."""
        shares = [np.clip(point - self._starts, 0, self._lengths).sum(1) for point in points]
        return np.array(shares, np.int64).reshape(-1, len(self._starts))

    def holding(self, lengths: NDArray[np.int64]) -> int:
        """The length of the shortest start of the stream that holds this many of each tile's bytes."""
        wanted = np.clip(lengths[:, None] - (self._lengths.cumsum(1) - self._lengths), 0, self._lengths)
        return int((self._starts + wanted)[wanted > 0].max(initial=0))


def deinterleave(stream: memoryview, count: int) -> tuple[list[list[memoryview]], int | None]:
    """The pieces of each tile's stream, and the bytes used; None if only a lone tile's decoder can tell."""
    if count == 1:
        return [[stream]], None
    pieces: list[list[memoryview]] = [[] for _ in range(count)]
    reader, active = Reader(stream), list(range(count))
    for _ in range(_MOST_ROUNDS):
        going = []
        for tile in active:
            try:
                length = reader.varint()
            except DamagedError:  # The stream was cut before this length's last byte.
                reader.rest()
                break
            if length:
                pieces[tile].append(reader.take(min(length - 1, reader.remaining)))
                going.append(tile)
        active = going
    return pieces, reader.position
