"""What a file is to be shrunk to, and which layers that keeps."""

import math
import re
from bisect import bisect_right
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real

from blindpress.errors import TargetError, UsageError
from blindpress.format.container import Index
from blindpress.format.floors import WHOLE_FLOOR, Floor, Measure
from blindpress.format.marks import BEST_QUALITY, mark_reaching, side_of
from blindpress.format.shape import Shape

# A file with no estimates is taken to fit a size with this quality, or with this many bits for each pixel shown.
_FIT_QUALITY, _FIT_BPP = 70, 4
_UNITS = {"": 1} | {
    prefix + binary: base**power
    for power, prefix in enumerate("kmgtp", 1)
    for binary, base in (("", 1000), ("i", 1024))
}


def parse_size(size: str | int) -> int:
    """Bytes, from `30000`, `30kB` or `2MiB`."""
    match = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) ?([kmgtp]i?|)b?", str(size).strip().lower())
    if not match:
        raise UsageError(f"{size!r} is not a size", "write it like 30000, 30kB or 2MiB")
    return int(Fraction(match[1]) * _UNITS[match[2]])


def in_bytes(size: int | str | None) -> int | None:
    """An optional size that may be text. Anything else is left for `Target` to check."""
    return parse_size(size) if isinstance(size, str) else size


def format_size(size: int, *, offered: bool = False) -> str:
    """A size that is `offered` is rounded up, so that it can be given back as a target."""
    if size < 1000:
        return f"{size} B"
    power = min((len(str(size)) - 1) // 3, 5)
    tenths = (math.ceil if offered else round)(Fraction(10 * size, 1000**power))
    return f"{tenths / 10:g} {'kMGTP'[power - 1]}B"


@dataclass(frozen=True)
class Target:
    """One of a size, a rate, a quality of some kind, or the first paper's stopping rules (which may come together)."""

    max_bytes: int | None = None
    bpp: float | None = None
    psnr: float | None = None
    atoms: int | None = None
    epsilon: float | None = None
    quality: float | None = None
    fit: int | None = None
    max_error: int | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) != 1 and set(given) != {"atoms", "epsilon"}:
            raise UsageError("give exactly one target", "choose quality, a size in bytes, bpp, fit, psnr or max_error")
        for name, value in given.items():
            whole, least = name in ("max_bytes", "atoms", "fit", "max_error"), -1 if name == "max_error" else 0
            most = BEST_QUALITY if name == "quality" else 1e30
            if not isinstance(value, Integral if whole else Real) or not least < float(value) <= most:
                kind, start = "whole number" if whole else "number", "from 0" if least else "above 0"
                message = f"{name} must be a {kind} {start} and up to {most:g}, not {value!r}"
                raise UsageError(message, "give a target that can exist")

    def budget(self, shape: Shape) -> int | None:
        """The most bytes that the whole file may have, if this target is a size."""
        return self.max_bytes if self.bpp is None else math.floor(self.bpp * shape.pixels / 8)

    @property
    def level(self) -> Floor:
        """What the picture must keep. For `fit`, what is surely enough."""
        if self.max_error is not None:
            return Floor(self.max_error, Measure.ERROR)
        if self.quality or self.fit:
            return Floor(self.quality or _FIT_QUALITY, Measure.QUALITY)
        return Floor(mark_reaching(self.psnr or 0))

    def applies_to(self, index: Index) -> bool:
        """A rate asks nothing of a verbatim file, such as a sidecar: only a size in bytes can fail there."""
        return not index.verbatim or self.max_bytes is not None

    def met_by(self, index: Index) -> bool:
        """Whether the file is within a size target as it stands."""
        budget = self.budget(index.header.shape)
        return budget is not None and index.size <= budget

    def nearest(self, index: Index, *, preview: bool = False) -> tuple[Index, TargetError | None]:
        """The form of the file to keep and, if that misses the target, why.

        A `preview` ignores the floor, and is always the file's first layers.
        """
        if self.atoms or self.epsilon:
            return index, TargetError(
                "atoms and epsilon apply only to a scrambled file that is not yet coded, and whose floor allows it",
                "shrink this file by quality, bytes, bpp or psnr",
            )
        if preview:
            index = index.for_preview()
        fewest, least_whole = (1, index) if preview else (fewest_layers(index), index.as_verbatim())
        if (budget := self.budget(index.header.shape)) is not None:
            count = bisect_right(index.sizes, budget)
            if count < len(index.grades) and least_whole.size <= budget:
                return least_whole, None
            smallest = least_whole if fewest == len(index.grades) else index.keeping(fewest)
            return (
                (index.keeping(count), None) if count >= fewest else (smallest, _too_small(smallest, budget, preview))
            )
        needed = layers_to_fit(index, self.fit) if self.fit else self.level.layers(index.grades)
        if needed is None:  # It is below the target already, so there is nothing to take away.
            return index, None
        kept = index.keeping(max(needed, fewest))
        if not kept.whole:
            return kept.promising(self.level.mark), None
        # Dropping the layers before kept bytes ends all shrinking, so a target of quality leaves them for a lower one.
        return (least_whole if self.max_error == 0 else kept), None

    def meet(self, index: Index, *, preview: bool = False) -> Index:
        """The form of the file that meets the target."""
        kept, miss = self.nearest(index, preview=preview)
        if miss:
            raise miss
        return kept


def fewest_layers(index: Index) -> int:
    """The fewest first layers that may be stored: as the owner's floor allows, and all of a verbatim file."""
    return (not index.verbatim and index.header.floor.layers(index.grades)) or len(index.grades)


def layers_to_fit(index: Index, side: int) -> int:
    """The fewest layers that look good with a longer side of this many pixels, or all that there are."""
    shape = index.header.shape
    longer = max(shape.height, shape.width, 1)
    if index.header.estimates:
        enough = [grade.side is None or side_of(grade.side, longer) >= min(side, longer) for grade in index.grades]
    else:
        plenty = _FIT_BPP / 8 * shape.pixels * (side / longer) ** 2 + index.lengths[0]
        enough = [
            grade.looks >= _FIT_QUALITY or size >= plenty for grade, size in zip(index.grades, index.sizes, strict=True)
        ]
    return [*enough[:-1], True].index(True) + 1


def _too_small(smallest: Index, budget: int, preview: bool) -> TargetError:
    header, least = smallest.header, format_size(smallest.size, offered=True)
    if header.floor == WHOLE_FLOOR and smallest.has_picture and not preview:
        cause = "would not keep the file whole, as the owner's floor requires"
    elif smallest.verbatim:
        return TargetError("the file is stored verbatim, and can't be shrunk", f"its only size is {least}")
    elif len(smallest.grades) > 1:
        cause = f"is below the owner's floor of {header.floor}"
    else:
        cause = "is less than the first layer"
    rate = math.ceil(8000 * (smallest.size + 1) / header.shape.pixels) / 1000
    return TargetError(f"{format_size(budget)} {cause}", f"the smallest allowed size is {least} ({rate:g} bpp)")
