"""What a report is made of. Every string is shown as text, whatever it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Verdict:
    """A few words on a coloured ground."""

    words: str
    tone: Literal["good", "bad", "mixed"]

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class Link:
    """Words that lead to the block with this anchor."""

    words: str
    anchor: str

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[2, 3] = 2  # Those of level 2 are listed at the top of the page.
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Verdict | Link]]
    caption: str = ""
    anchor: str = ""


@dataclass(frozen=True)
class Figure:
    source: str  # a data URL
    title: str
    note: str = ""
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Gallery:
    figures: Sequence[Figure]
    columns: int
    caption: str = ""
    anchor: str = ""


Block = Heading | Text | Table | Gallery
