"""Where a file's uncompressed samples lie."""

from typing import NamedTuple

Axes = tuple[int, int, int, int]  # frames, rows, columns, channels


class SampleRun(NamedTuple):
    """A box of the samples, laid out in the file as a strided array is in memory."""

    offset: int  # of its first sample
    width: int  # of a sample, in bytes: 1 or 2
    first: Axes
    counts: Axes
    strides: Axes  # in bytes; they may be negative

    @classmethod
    def packed(cls, offset: int, width: int, counts: Axes, first: Axes = (0, 0, 0, 0)) -> "SampleRun":
        """With no gaps, and a pixel's channels side by side."""
        _, rows, columns, channels = counts
        pixel = channels * width
        return cls(offset, width, first, counts, (rows * columns * pixel, columns * pixel, pixel, width))


class SampleMap(NamedTuple):
    runs: list[SampleRun]
    big_endian: bool = False
    bits: int = 16  # that a sample has. Above them, a signed sample may or may not repeat its sign
