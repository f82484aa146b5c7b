"""What a file is to be shrunk to, and how many layers that keeps."""

import math
import re
from bisect import bisect_left, bisect_right
from dataclasses import asdict, dataclass
from fractions import Fraction
from numbers import Integral, Real

from blindpress.errors import TargetError, UsageError
from blindpress.format.container import Index
from blindpress.format.marks import WHOLE, describe, mark_reaching
from blindpress.format.shape import Shape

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
    """One of a size, a rate, a quality, or the first paper's stopping rules (which may be given together)."""

    max_bytes: int | None = None
    bpp: float | None = None
    psnr: float | None = None
    atoms: int | None = None
    epsilon: float | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if len(given) != 1 and set(given) != {"atoms", "epsilon"}:
            raise UsageError("give exactly one target", "choose a size in bytes, bpp, psnr, atoms or epsilon")
        for name, value in given.items():
            whole = name in ("max_bytes", "atoms")
            if not isinstance(value, Integral if whole else Real) or not 0 < float(value) < 1e30:
                kind = "whole number" if whole else "number"
                raise UsageError(
                    f"{name} must be a {kind} above 0 and below 1e30, not {value!r}", "give a target that can exist"
                )

    def budget(self, shape: Shape) -> int | None:
        """The most bytes that the whole file may have, if this target is a size."""
        return self.max_bytes if self.bpp is None else math.floor(self.bpp * shape.pixels / 8)

    @property
    def mark(self) -> int:
        """The lowest mark that will do."""
        return mark_reaching(self.psnr or 0)

    def applies_to(self, index: Index) -> bool:
        """Only a size in bytes asks anything of a file that is stored whole, such as a sidecar: it has no pixels."""
        return bool(index.header.shape.pixels) or self.max_bytes is not None

    def met_by(self, index: Index) -> bool:
        """Whether the file is within a size target as it stands."""
        budget = self.budget(index.header.shape)
        return budget is not None and index.size <= budget

    def nearest(self, index: Index, *, preview: bool = False) -> tuple[int, TargetError | None]:
        """How many layers to keep and, if that misses the target, why. A `preview` ignores the floor."""
        count = len(index.marks)
        fewest = 1 if preview else fewest_layers(index)
        if self.psnr is not None:
            needed = bisect_left(index.marks, self.mark) + 1
            if needed <= count:
                return max(needed, fewest), None
            left = describe(index.marks[-1])
            return count, TargetError(f"{self.psnr:g} dB is more than the file has", f"the best quality left is {left}")
        if not index.header.shape.pixels and not self.met_by(index):
            only = format_size(index.size, offered=True)
            return count, TargetError("the file is stored whole, and can't be shrunk", f"its only size is {only}")
        budget = self.budget(index.header.shape)
        if budget is None:
            return count, TargetError(
                "atoms and epsilon apply only to a scrambled file that is not yet coded, and whose floor allows it",
                "shrink this file by bytes, bpp or psnr",
            )
        fitting = bisect_right(range(1, count + 1), budget, key=index.size_with)
        return (fitting, None) if fitting >= fewest else (fewest, _too_small(index, budget, fewest, preview))

    def layers(self, index: Index, *, preview: bool = False) -> int:
        """How many layers meet the target."""
        count, miss = self.nearest(index, preview=preview)
        if miss:
            raise miss
        return count


def fewest_layers(index: Index) -> int:
    """The fewest layers that the owner's floor allows to be stored."""
    return min(bisect_left(index.marks, index.header.floor) + 1, len(index.marks))


def _too_small(index: Index, budget: int, fewest: int, preview: bool) -> TargetError:
    header, size = index.header, index.size_with(fewest)
    least = format_size(size, offered=True)
    if header.floor == WHOLE and not preview:
        cause = "would not keep the file whole, as the owner's floor requires"
    elif fewest > 1:
        cause = f"is below the owner's floor of {describe(header.floor)}"
    else:
        cause = "is less than the first layer"
    rate = math.ceil(8000 * (size + 1) / header.shape.pixels) / 1000
    return TargetError(f"{format_size(budget)} {cause}", f"the smallest allowed size is {least} ({rate:g} bpp)")
