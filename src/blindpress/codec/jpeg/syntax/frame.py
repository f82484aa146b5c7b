"""A JPEG's components, and where their blocks lie."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from blindpress.errors import ImageError
from blindpress.format.shape import Shape
from blindpress.format.wire import Reader, varint

Number = TypeVar("Number", bound=np.generic)
Blocks = NDArray[np.int16]  # (blocks, 64): the components in turn, each row by row; coefficients in zigzag order

# Where each coefficient in zigzag order lies in the block, as 8 * vertical frequency + horizontal frequency.
ZIGZAG = np.array(sorted(range(64), key=lambda n: (n // 8 + n % 8, n // 8 if (n // 8 + n % 8) % 2 else n % 8)))


def require(condition: object, cause: str) -> None:
    if not condition:
        raise ImageError(cause)


@dataclass(frozen=True)
class Frame:
    """A unit (T.81's MCU) holds `down` by `across` blocks of each component. Components are padded to whole units."""

    height: int
    width: int
    sampling: tuple[tuple[int, int], ...]  # (down, across) for each component

    def __post_init__(self) -> None:
        require(self.height and self.width and len(self.sampling) in (1, 3, 4), "its size or channels are unusual")
        require({n for factors in self.sampling for n in factors} <= {1, 2, 4}, "its subsampling is unusual")

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @cached_property
    def unit(self) -> tuple[int, int]:
        """A unit's height and width, in eights of pixels."""
        return max(down for down, _ in self.sampling), max(across for _, across in self.sampling)

    @cached_property
    def units(self) -> tuple[int, int]:
        """Rows and columns of units."""
        return -(-self.height // (8 * self.unit[0])), -(-self.width // (8 * self.unit[1]))

    @cached_property
    def grids(self) -> list[tuple[int, int]]:
        """Rows and columns of blocks in each component."""
        return [(self.units[0] * down, self.units[1] * across) for down, across in self.sampling]

    @cached_property
    def stretches(self) -> list[tuple[int, int]]:
        """How many pixels, down and across, a sample of each component covers."""
        return [(self.unit[0] // down, self.unit[1] // across) for down, across in self.sampling]

    @cached_property
    def starts(self) -> list[int]:
        """Each component's first block, and last of all the number of blocks."""
        return [0, *accumulate(rows * columns for rows, columns in self.grids)]

    def split(self, blocks: NDArray[Number]) -> list[NDArray[Number]]:
        """A view of each component of (blocks, n), as (rows, columns, n)."""
        return [blocks[self.starts[n] : self.starts[n + 1]].reshape(*grid, -1) for n, grid in enumerate(self.grids)]

    def order(self, components: tuple[int, ...]) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        """The blocks that a scan of `components` visits, as (units, slots), and each slot's place in `components`."""
        parts = []
        for component in components:
            grid = np.arange(*self.starts[component : component + 2], dtype=np.int32).reshape(self.grids[component])
            if len(components) == 1:  # Such a scan goes block by block, and leaves the padding out.
                down, across = self.stretches[component]
                parts.append(grid[: -(-self.height // (8 * down)), : -(-self.width // (8 * across))].reshape(-1, 1))
            else:
                down, across = self.sampling[component]
                parts.append(grid.reshape(self.units[0], down, -1, across).swapaxes(1, 2).reshape(-1, down * across))
        places = np.repeat(np.arange(len(parts), dtype=np.uint8), [part.shape[1] for part in parts])
        return np.ascontiguousarray(np.concatenate(parts, axis=1)), places


@lru_cache(maxsize=16)
def _stored(steps: tuple[int, ...]) -> bytes:
    return b"".join(map(varint, steps))


@dataclass(frozen=True)
class Layout:
    """All that it takes to turn coefficients into a picture."""

    frame: Frame
    steps: tuple[tuple[int, ...], ...]  # each component's quantiser, in zigzag order
    has_luma: bool  # the first three components are Y, Cb and Cr

    def to_bytes(self) -> bytes:
        """Without the size, which the container has."""
        out = bytearray([self.has_luma])
        for n, ((down, across), steps) in enumerate(zip(self.frame.sampling, self.steps, strict=True)):
            repeated = n > 0 and steps == self.steps[n - 1]
            out.append(repeated << 4 | (across - 1) << 2 | (down - 1))
            out += b"" if repeated else _stored(steps)
        return bytes(out)

    @classmethod
    def read(cls, reader: Reader, shape: Shape) -> Self:
        colour = reader.byte()
        require(colour <= (shape.channels >= 3), "its colours are unknown")
        sampling, steps = [], list[tuple[int, ...]]()
        for _ in range(shape.channels):
            byte = reader.byte()
            require(byte < (32 if steps else 16), "a component is malformed")
            sampling.append(((byte & 3) + 1, (byte >> 2 & 3) + 1))
            steps.append(steps[-1] if byte >> 4 else tuple(reader.varint() for _ in range(64)))
            require(max(steps[-1]) < 1 << 16, "a step is too large")
        return cls(Frame(shape.height, shape.width, tuple(sampling)), tuple(steps), bool(colour))
