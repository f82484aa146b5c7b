"""How files are to be encrypted. It imports no coder, which a backup with nothing new doesn't need."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from blindpress.crypto.sealing import Readers
from blindpress.errors import UsageError
from blindpress.format.floors import Floor
from blindpress.owner import models
from blindpress.provider.target import Target

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model

TUNES = ("visual", "psnr")
LARGEST_IMAGE_FILE = 4 << 30  # The coder holds a file in memory; a larger one is streamed, and stored verbatim.


@dataclass(frozen=True)
class Settings:
    """What is the same for every file of a run."""

    readers: Readers
    model: Model | None = None
    floor: Floor | None = None  # None for each image's default
    keep_bytes: bool = False
    embed_model: bool = True
    tune: str | None = None  # None for each image's default
    quality: float | None = None  # to shrink each image to at once
    keep_pixels: bool = False

    def __post_init__(self) -> None:
        if self.tune not in (None, *TUNES):
            raise UsageError(f"there is no tuning called {self.tune!r}", f"choose {' or '.join(TUNES)}")
        if self.keep_bytes and self.keep_pixels:
            raise UsageError(
                "a file can keep its bytes or be coded as pixels, but not both", "leave out one of the two"
            )
        if self.quality is not None:
            Target(quality=self.quality)
        if self.tune == "visual" and self.model and "planes" not in models.checked(self.model).stages:
            raise UsageError(
                "this model can't order its bits for the eye", "leave the tuning out, or use another model"
            )
