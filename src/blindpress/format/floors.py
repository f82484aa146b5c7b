"""The least that a picture must keep: in dB, in looks, or in every sample's error. A target can ask for the same."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple, Self

from blindpress.errors import UsageError
from blindpress.format import marks
from blindpress.format.marks import BEST_QUALITY, WHOLE, Grade


class Measure(IntEnum):
    PSNR = 0  # as a mark
    QUALITY = 1
    ERROR = 2


class Floor(NamedTuple):
    value: float  # A file's own floor is a byte.
    measure: Measure = Measure.PSNR

    @classmethod
    def parse(cls, floor: float | str) -> Self:
        """From a number of dB, "quality=70", "error=2", "whole" or "none"."""
        text = str(floor).strip().lower()  # As text, True and arrays are no numbers.
        if text in ("whole", "none"):
            return cls(WHOLE if text == "whole" else marks.NO_FLOOR)
        if found := re.fullmatch(r"(quality|error)[ =:]([0-9]{1,5})", text):
            if found[1] == "error":  # A floor is one byte. A tighter one does no harm.
                return cls(min(int(found[2]), 255), Measure.ERROR) if int(found[2]) else cls(WHOLE)
            if int(found[2]) <= BEST_QUALITY:
                return cls(int(found[2]), Measure.QUALITY)
        with suppress(ValueError):
            if 0 <= (decibels := float(text.removesuffix("db"))) < 1e3:
                return cls(marks.mark_reaching(decibels))
        raise UsageError(f"{floor!r} is not a floor", "give a PSNR in dB, quality=70, error=2, whole or none")

    def __str__(self) -> str:
        if self.measure == Measure.PSNR:
            return marks.describe(self.mark) if self.value else "none"
        return f"{self.measure.name.lower()}={self.value:g}"

    @property
    def mark(self) -> int:
        """The PSNR that it promises."""
        return int(self.value) if self.measure == Measure.PSNR else marks.NO_FLOOR

    @property
    def least_mark(self) -> int:
        """The lowest that reaches it in a file with no estimates and no bounds."""
        return next(mark for mark in range(WHOLE + 1) if self._reached(Grade(mark)))

    def in_format(self, version: int) -> "Floor":
        """Format 1 can hold only a PSNR."""
        return Floor(self.least_mark) if version == 1 else self

    def layers(self, grades: Sequence[Grade]) -> int | None:
        """The fewest that reach it; None if these don't."""
        return next((count for count, grade in enumerate(grades, 1) if self._reached(grade)), None)

    def covers(self, other: "Floor") -> bool:
        """Whether whatever keeps this floor keeps the other too."""
        if self == WHOLE_FLOOR or other == NO_FLOOR:
            return True
        tighter = self.value <= other.value if self.measure == Measure.ERROR else self.value >= other.value
        return self.measure == other.measure and tighter

    def _reached(self, grade: Grade) -> bool:
        if self.measure == Measure.ERROR:
            return grade.mark == WHOLE or (grade.max_error is not None and grade.max_error <= self.value)
        return (grade.mark if self.measure == Measure.PSNR else grade.looks) >= self.value


def uncovered(floors: Iterable[Floor]) -> tuple[Floor, ...]:
    """Without those that another covers. What is left has one for each measure, with the likely highest first."""
    distinct = set(floors)
    kept = (floor for floor in distinct if not any(other.covers(floor) for other in distinct - {floor}))
    return tuple(sorted(kept, key=lambda floor: (Measure.ERROR, Measure.PSNR, Measure.QUALITY).index(floor.measure)))


NO_FLOOR = Floor(marks.NO_FLOOR)
WHOLE_FLOOR = Floor(WHOLE)
DEFAULT_FLOOR = Floor(50, Measure.QUALITY)  # of a picture in an archive, and of every file under one total
