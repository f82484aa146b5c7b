"""What a part of the reproduction is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from blindpress.sparse.arrays import Array
from blindpress.studies.report import Block

Numbers = dict[str, Any]  # fit for JSON


@dataclass(frozen=True)
class Setup:
    data: Path | None = None
    seed: int = 0
    threads: int | None = None
    progress: Callable[[str, float], None] = lambda step, share: None

    def key(self, name: object) -> bytes:
        """A secret that the seed decides, so that a run can be repeated."""
        return f"{self.seed}/{name}".encode()


@dataclass(frozen=True)
class Claim:
    """Something that a paper says, and what was measured."""

    where: str
    claim: str
    holds: bool
    measured: str
    evidence: str  # the anchor of the table or the figures that show it


@dataclass(frozen=True)
class Study:
    numbers: Numbers
    claims: list[Claim]
    blocks: list[Block]


def after(figure: int) -> str:
    """The title of our own figure that corresponds to one of a paper's."""
    return f"Ours, after Figure {figure}"


def non_unitary(size: int, seed: int) -> Array:
    """The first paper's control: a Gaussian matrix that keeps norms on average only."""
    return np.random.default_rng([seed, size]).standard_normal((size, size)) / np.sqrt(size)


def same_supports(first: Array, second: Array) -> int:
    """How many rows of two dense codes use the same atoms."""
    return int(((first != 0) == (second != 0)).all(1).sum())


def cells(values: Iterable[float], digits: int = 2) -> list[str]:
    return [f"{value:.{digits}f}" for value in values]
