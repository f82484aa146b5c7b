"""Tiles, which are coded apart, and the interleaving of their streams into one that can be cut anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blindpress.errors import DamagedError
from blindpress.format.shape import Shape
from blindpress.format.wire import Reader, varint

Tile = tuple[int, slice, slice]  # indexes samples: the frame, the rows and the columns

LONGEST_SIDE = 768
GLIMPSE_SIDE = 240  # is enough for a thumbnail
_GRAIN = 128
_MOST_ROUNDS = 512


def tiles_of(shape: Shape) -> list[Tile]:
    rows, columns = _divide(shape.height), _divide(shape.width)
    return [(frame, row, column) for frame in range(shape.frames) for row in rows for column in columns]


def glimpse_of(shape: Shape) -> Shape:
    """What a thumbnail needs: the first frame or, of a large one, the mean of each cell of 8 by 8."""
    step = 8 if max(shape.height, shape.width) >= 8 * GLIMPSE_SIDE else 1
    return replace(shape, frames=1, height=-(-shape.height // step), width=-(-shape.width // step))


def cells_of(tile: Tile) -> Tile:
    frame, rows, columns = tile
    return frame, slice(rows.start // 8, -(-rows.stop // 8)), slice(columns.start // 8, -(-columns.stop // 8))


def _divide(length: int) -> list[slice]:
    """About equal parts."""
    side = -(-length // (-(-length // LONGEST_SIDE) * _GRAIN)) * _GRAIN
    return [slice(start, min(start + side, length)) for start in range(0, length, side)]


@dataclass(frozen=True)
class TileStream:
    """A tile's stream."""

    stream: bytes
    ends: NDArray[np.int64]  # how many bytes belong to the first 1, 2, ... rounds, which are alike for all tiles


def interleave(tile_streams: Sequence[TileStream], cuts: Sequence[int]) -> tuple[bytes, NDArray[np.int64]]:
    """One stream, and (cuts inside it, tiles): how many of each tile's bytes come before each cut.

    In each round every tile has a piece, after its length plus 1, until a 0 says that it has no more.
    """
    if len(tile_streams) == 1:
        stream = tile_streams[0].stream
        return stream, np.array([cut for cut in cuts if cut <= len(stream)], np.int64)[:, None]
    ends = np.array([tile_stream.ends for tile_stream in tile_streams])
    lengths = np.diff(ends, prepend=0)
    lengths = np.pad(lengths[:, lengths.any(0)], ((0, 0), (0, 1)))
    pieces: list[bytes | memoryview] = []
    starts, taken, position = np.zeros_like(lengths), [0] * len(tile_streams), 0
    active = list(range(len(tile_streams)))
    for turn, column in enumerate(lengths.T.tolist()):
        going = [tile for tile in active if taken[tile] < len(tile_streams[tile].stream)]
        for tile in active:
            length = column[tile]
            prefix = varint(length + 1 if taken[tile] < len(tile_streams[tile].stream) else 0)
            pieces += prefix, memoryview(tile_streams[tile].stream)[taken[tile] : taken[tile] + length]
            starts[tile, turn] = position + len(prefix)
            taken[tile] += length
            position += len(prefix) + length
        active = going
    shares = [np.clip(cut - starts, 0, lengths).sum(1) for cut in cuts if cut <= position]
    return b"".join(pieces), np.array(shares, np.int64).reshape(-1, len(tile_streams))


def deinterleave(stream: memoryview, count: int) -> tuple[list[bytes | memoryview], int | None]:
    """What there is of each tile's stream, and the bytes used; None if only a lone tile's decoder can tell."""
    if count == 1:
        return [stream], None
    pieces: list[list[memoryview]] = [[] for _ in range(count)]
    reader, active = Reader(stream), list(range(count))
    for _ in range(_MOST_ROUNDS):
        going = []
        for tile in active:
            try:
                length = reader.varint()
            except DamagedError:  # The cut fell before this length's last byte.
                reader.rest()
                break
            if length:
                pieces[tile].append(reader.take(min(length - 1, reader.remaining)))
                going.append(tile)
        active = going
    return [b"".join(parts) for parts in pieces], reader.position
