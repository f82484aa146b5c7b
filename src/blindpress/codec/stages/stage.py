"""What a stage of the coder is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.format.shape import Shape


@dataclass(frozen=True)
class Job:
    """What the encoder and the decoder both know."""

    model: Model
    shape: Shape
    truncation_points: Sequence[int]  # the lengths of this stage's stream at which a file may end, rising
    base: Samples | None  # the picture that earlier stages give; None for the first
    threads: int
    final: bool = False  # no stage follows, so a decoder may polish its picture with floats
    glimpse: bool = False  # nor is more than a thumbnail wanted, so a decoder may give just `tiles.glimpse_of`


@dataclass(frozen=True)
class Coded:
    """A stream that can be cut."""

    stream: bytes
    errors: list[float]  # for each cut inside the stream, a bound on the worst frame's mean squared error
    picture: Samples | None = None  # what the stream decodes to, on any machine, when another stage follows
    final_error: float | None = None  # the same bound at the stream's end, where that is known


class Stage(Protocol):
    """One module. It codes what the stages before it left."""

    def encode(self, job: Job, samples: Samples, peak: float, limit: int | None) -> Coded:
        """With a `limit`, no stage follows and no byte past it will be kept."""

    def decode(self, job: Job, stream: memoryview) -> tuple[Samples, int]:
        """The picture, and the bytes used. `stream` may end at any cut, or run on into the next stage's."""
