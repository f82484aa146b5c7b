"""What a stage of the coder is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.layering import Coded
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.codec.view import ALL, View
from blindpress.format.header import VERSION
from blindpress.format.shape import Shape

# Lossy layers go on until they have both, before the stage that ends with the exact samples takes over.
ENOUGH_PSNR, ENOUGH_BPP = 42, 2


@dataclass(frozen=True)
class Job:
    """What a stage works with."""

    model: Model
    shape: Shape
    truncation_points: Sequence[int]  # the lengths of this stage's stream at which a file may end, rising
    threads: int = 1
    base: Samples | None = None  # the picture that earlier stages give
    thumbnail: NDArray[np.int32] | None = None  # or the cells' means that the thumbnail gives; see `stages.thumbnail`
    version: int = VERSION  # of the format
    visual: bool = False  # for an encoder: whether to order the bits for the eye
    weighting: str = "visual"  # which of the built-in model's steps that order takes
    view: View = ALL  # for a decoder
    final: bool = False  # for a decoder: the file is shrunk and no lossy stage follows, so this may be its picture


class Stage(Protocol):
    """One module. It codes what the stages before it left."""

    def encode(self, job: Job, samples: Samples, peak: float, limit: int | None) -> Coded:
        """With a `limit`, no stage follows and no byte past it will be kept."""

    def decode(self, job: Job, stream: memoryview) -> tuple[Samples, int]:
        """The picture, and the bytes used. `stream` may end at a truncation point, or run on into the next stage's."""
