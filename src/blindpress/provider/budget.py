"""One budget for a whole collection, shared out so that the worst image is as good as it can be."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple, Self

from blindpress.errors import TargetError
from blindpress.format.container import Index
from blindpress.format.marks import WHOLE
from blindpress.provider.target import fewest_layers, format_size


class Choices(NamedTuple):
    """The sizes at which one file may be stored, rising, and its mark at each. Compact, as there are many."""

    sizes: Sequence[int]
    marks: bytes

    @classmethod
    def of(cls, index: Index) -> Self:
        fewest = fewest_layers(index)
        sizes = array("q", map(index.size_with, range(fewest, len(index.marks) + 1)))
        return cls(sizes, bytes(index.marks[fewest - 1 :]))

    @classmethod
    def fixed(cls, size: int) -> Self:
        """Of a file that can only stay as it is."""
        return cls((size,), bytes([WHOLE]))

    def before_coding(self, size: int, floor: int) -> "Choices":
        """Of the scrambled file, of `size` bytes, that coding would give these choices: it may also stay whole."""
        kept = [(s, mark) for s, mark in zip(self.sizes, self.marks, strict=True) if s < size and mark >= floor]
        sizes, marks = zip(*kept, (size, WHOLE), strict=True)
        return Choices(array("q", sizes), bytes(marks))


def share_out(files: Sequence[Choices], total: int) -> list[int]:
    """Which of its choices each file takes. The worst file gets the next bytes, until no file's next layer fits.

    No other way to spend `total` gives a higher worst mark. Taking away choices that were not taken changes nothing,
    so a run that was interrupted comes to the same plan again.
    """
    least = sum(file.sizes[0] for file in files)
    if least > total:
        raise TargetError(
            f"{format_size(total)} is less than the files' floors and first layers need",
            f"the smallest allowed total is {format_size(least, offered=True)}",
        )
    left = total - least
    taken = [0] * len(files)
    at_mark: list[list[int]] = [[] for _ in range(WHOLE + 1)]  # A queue for each mark keeps the work linear.
    for number, file in enumerate(files):
        at_mark[file.marks[0]].append(number)
    for queue in at_mark:
        for number in queue:  # It grows as we go, when a layer adds too little to raise the mark.
            (sizes, marks), step = files[number], taken[number] + 1
            if step < len(sizes) and (cost := sizes[step] - sizes[step - 1]) <= left:
                left -= cost
                taken[number] = step
                at_mark[marks[step]].append(number)
        queue.clear()
    return taken
