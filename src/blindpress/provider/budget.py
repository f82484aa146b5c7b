"""One budget for a whole collection, shared out so that the worst image is as good as it can be."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

from blindpress.errors import TargetError
from blindpress.format.container import Index
from blindpress.format.floors import DEFAULT_FLOOR, Floor, Measure
from blindpress.format.marks import WHOLE
from blindpress.provider.target import fewest_layers, format_size


class Choices(NamedTuple):
    """The sizes at which one file may be stored, rising, and how good it is at each. Compact, as there are many."""

    sizes: Sequence[int]
    levels: bytes  # each a quality or a mark, or WHOLE
    above_floor: bool = False  # whether a lower `min_quality` would allow a smaller size

    @classmethod
    def of(cls, index: Index, measure: Measure = Measure.QUALITY, min_quality: float = DEFAULT_FLOOR.value) -> Self:
        """None is below the file's floor or `min_quality`. None drops the layers before kept bytes, either: that frees
        little, and a later, smaller total could then only take it out of the other files."""
        every_layer = len(index.grades)
        good_enough = Floor(min_quality, Measure.QUALITY).layers(index.grades) or every_layer
        smallest_whole = index.as_verbatim().size
        lossy = range(max(fewest_layers(index), good_enough), every_layer)
        counts = [count for count in lossy if index.size_with(count) < smallest_whole] + [every_layer]
        if measure == Measure.QUALITY:
            levels = [index.grades[count - 1].looks for count in counts]
        else:
            levels = [index.promise_with(count) for count in counts]
        if index.whole:
            levels[-1] = WHOLE
        rising: list[int] = list(accumulate(levels, max))
        at_floor = fewest_layers(index)
        above_floor = at_floor < counts[0] and index.size_with(at_floor) < smallest_whole
        return cls(array("q", map(index.size_with, counts)), bytes(rising), above_floor)

    @classmethod
    def fixed(cls, size: int) -> Self:
        """Of a file that can only stay as it is."""
        return cls((size,), bytes([WHOLE]))

    def before_coding(self, size: int) -> "Choices":
        """Of the scrambled file, of `size` bytes, that coding would give these choices: it may also stay whole."""
        kept = [(s, level) for s, level in zip(self.sizes, self.levels, strict=True) if s < size]
        sizes, levels = zip(*kept, (size, WHOLE), strict=True)
        return Choices(array("q", sizes), bytes(levels), self.above_floor)


def share_out(files: Sequence[Choices], total: int) -> list[int]:
    """Which of its choices each file takes. The worst file gets the next bytes, until no file's next layer fits.

    No other way to spend `total` gives a higher worst level. Taking away choices that were not taken changes nothing,
    so a run that was interrupted comes to the same plan again.
    """
    least = sum(file.sizes[0] for file in files)
    if least > total:
        raise TargetError(
            f"{format_size(total)} is less than the files need, at their floors and the least quality",
            f"the smallest allowed total is {format_size(least, offered=True)}",
        )
    left = total - least
    taken = [0] * len(files)
    at_level: list[list[int]] = [[] for _ in range(WHOLE + 1)]  # A queue for each level keeps the work linear.
    for number, file in enumerate(files):
        at_level[file.levels[0]].append(number)
    for queue in at_level:
        for number in queue:  # It grows as we go, when a layer adds too little to raise the level.
            sizes, levels, _ = files[number]
            step = taken[number] + 1
            if step < len(sizes) and (cost := sizes[step] - sizes[step - 1]) <= left:
                left -= cost
                taken[number] = step
                at_level[levels[step]].append(number)
        queue.clear()
    return taken
