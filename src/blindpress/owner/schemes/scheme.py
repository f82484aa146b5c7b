"""What a scheme is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from blindpress.crypto.sealing import Seal
from blindpress.format.container import Index
from blindpress.format.wire import Buffer
from blindpress.owner.preamble import Preamble, Relabel

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model
    from blindpress.codec.samples import Samples
    from blindpress.imagefiles import Picture


@dataclass(frozen=True)
class Source:
    """An image to protect. The scheme sets the preamble's ending."""

    picture: Picture
    preamble: Preamble
    original: bytes | None = None  # the source file; None for an array
    keep_bytes: bool = False  # whether a whole file must give back `original` itself
    embed_model: bool = True  # whether a scrambled file carries the provider's model


@dataclass(frozen=True)
class Content:
    """What a file gives back: its samples or, if it is whole and ends with them, the source's bytes."""

    preamble: Preamble
    samples: Samples | None = None
    original: Iterable[Buffer] | None = None  # may be read once


class Scheme(Protocol):
    def protect(self, source: Source, model: Model, seal: Seal, threads: int) -> tuple[list[int], list[bytes]]:
        """The marks and the layers of a whole file."""

    def recover(
        self,
        index: Index,
        layers: Sequence[Buffer],
        seal: Seal,
        model: Callable[[], Model],
        threads: int,
        glimpse: bool,
    ) -> Content:
        """Checks every layer before it decodes any, and asks for the model only if it needs it.

        For a `glimpse`, the samples may be only the first frame, and reduced.
        """

    def preamble(self, index: Index, first_layer: Buffer, seal: Seal) -> Preamble:
        """Without decoding anything."""

    def reseal(self, index: Index, layers: Sequence[Buffer], old: Seal, new: Seal, relabel: Relabel) -> list[Buffer]:
        """The same layers for other readers."""
