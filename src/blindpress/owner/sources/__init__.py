"""The table of the kinds of source. Each is one module that fills `SourceKind`, imported when a file needs it."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from blindpress.format.wire import Buffer
from blindpress.owner import original
from blindpress.owner.preamble import Kind, Preamble
from blindpress.owner.sources.source import Source, SourceKind

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model
    from blindpress.owner.sources.source import Stream

__all__ = ["Source", "code", "completed", "kind_named", "uses_model"]

_KINDS = {  # in the order in which they are offered a source. The last takes any
    Kind.JPEG: "jpeg",
    Kind.WRAPPER: "wrapper",
    Kind.REBUILT_WRAPPER: "wrapper",
    Kind.SAMPLES: "samples",
    Kind.HEIC: "heic",
    Kind.KEPT_BYTES: "kept_bytes",
}


def kind_named(kind: Kind) -> SourceKind:
    return cast(SourceKind, importlib.import_module(f"{__name__}.{_KINDS[kind]}"))


def code(source: Source, model: Model, threads: int) -> Stream:
    """By the first kind that accepts the source."""
    return next(stream for kind in _in_order() if (stream := kind.code(source, model, threads)))


def uses_model(source: Source) -> bool:
    """Whether a trained model can make a difference to it."""
    return next(kind for kind in _in_order() if kind.suits(source)).USES_MODEL


def completed(preamble: Preamble, layer: Buffer) -> Preamble:
    """Of a file of one layer. If that is the source's own bytes, the preamble leaves the metadata to them."""
    if preamble.kind != Kind.KEPT_BYTES:
        return preamble
    from blindpress import imagefiles

    return replace(preamble, metadata=imagefiles.read(b"".join(original.unpack(preamble, [layer]))).metadata)


def _in_order() -> Iterator[SourceKind]:
    """Each module once."""
    return map(kind_named, {name: kind for kind, name in _KINDS.items()}.values())
