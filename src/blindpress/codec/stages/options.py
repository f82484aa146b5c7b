"""What a stage learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import NDArray

from blindpress.codec.samples import Samples

Learned = tuple[dict[str, NDArray[Any]], dict[str, Any]]  # arrays and settings for a model, named `stage.name`


@dataclass(frozen=True)
class TrainingOptions:
    """Training images, and the user's choices. None leaves a choice to the stage."""

    images: Sequence[Samples]  # in random order, of any shapes and depths; each is read when asked for, so keep few
    patch: int | None = None  # the side of a patch
    sizes: tuple[int, ...] | None = None  # the number of atoms, or of codewords in each layer
    method: str | None = None
    sparsity: int | None = None  # atoms for each signal, while a dictionary is learned
    iterations: int | None = None  # rounds of learning
    variant: str | None = None  # of a scheme that has several
    seed: int = 0
    threads: int = 1
    progress: Callable[[float], None] = field(default=lambda _: None)  # takes the share that is done, from 0 to 1


class Learner(Protocol):
    """A stage that can come first in a trained chain."""

    def learn(self, options: TrainingOptions) -> Learned: ...
