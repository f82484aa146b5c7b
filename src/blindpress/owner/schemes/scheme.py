"""What a scheme does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from blindpress.codec.view import View
from blindpress.crypto.sealing import Readers, Seal
from blindpress.format.container import Index
from blindpress.format.header import Header
from blindpress.format.wire import Buffer
from blindpress.owner.preamble import Preamble, Relabel
from blindpress.owner.sources.source import Content, Source

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model


class Scheme(Protocol):
    def protect(self, source: Source, model: Model, header: Header, readers: Readers, threads: int) -> bytes:
        """A whole file. The `header` has no key slots yet."""

    def recover(
        self, index: Index, layers: Sequence[Buffer], seal: Seal, model: Callable[[], Model], view: View, threads: int
    ) -> Content:
        """Checks every layer before it decodes any, and asks for the model only if it needs it."""

    def preamble(self, index: Index, first_layer: Buffer, seal: Seal) -> Preamble:
        """Without decoding anything."""

    def reseal(self, index: Index, layers: Sequence[Buffer], old: Seal, new: Seal, relabel: Relabel) -> list[Buffer]:
        """The same layers for other readers."""
