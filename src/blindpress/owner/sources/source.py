"""What a kind of source is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Protocol

from blindpress.codec.view import View
from blindpress.format import marks
from blindpress.format.attachments import Attachment
from blindpress.format.floors import NO_FLOOR, Floor
from blindpress.format.header import Header, Kept
from blindpress.format.marks import BEST_QUALITY, Grade
from blindpress.format.wire import Buffer
from blindpress.owner.preamble import Kind, Preamble

if TYPE_CHECKING:
    from blindpress.codec.layering import Layered, Request
    from blindpress.codec.models.model import Model
    from blindpress.codec.samples import Samples
    from blindpress.imagefiles import Picture

LAYER_BYTES = 19  # what each layer costs beyond its content: its tag, and its row of the table
# Tuned for PSNR, a picture of at most this many pixels gets no estimates, which would add much to so small a file,
# unless its PSNR would then make it seem more than _LEEWAY better than it looks.
_SMALL = 1 << 16
_LEEWAY = 4


@dataclass(frozen=True)
class Source:
    """An image to protect, and the owner's choices for it."""

    picture: Picture
    preamble: Preamble
    original: bytes | None = None  # the source file; None for an array
    keep_bytes: bool = False  # whether the owner wants `original` itself back, even where it could be rebuilt
    embed_model: bool = True  # whether a scrambled file carries the provider's model
    visual: bool = False  # whether to order the bits for the eye
    floor: Floor = NO_FLOOR
    quality: float | None = None  # if the file is to be shrunk at once, to this
    keep_pixels: bool = False  # whether to code a compressed DICOM or TIFF as samples, at the cost of its bytes

    @property
    def needs_bytes(self) -> bool:
        """Whether its samples and metadata are not enough to give it back."""
        return self.original is not None and (self.keep_bytes or not self.picture.rebuildable)

    def request(self, threads: int, limit: int | None = None, first: int | None = None) -> Request:
        from blindpress.codec.layering import Request

        return Request(self.picture.peak, self.visual, threads, limit, first)


@dataclass(frozen=True)
class Stream:
    """A source, coded: all that a scheme has to cut and seal."""

    start: bytes  # of the first layer
    data: bytes
    points: Sequence[int]  # where in `data` each lossy layer ends. The rest makes the file whole
    grades: Sequence[Grade]  # of each lossy layer
    kept: Kept | None = None

    @classmethod
    def of(cls, source: Source, kind: Kind, layered: Layered, deflated: bool = False) -> Stream:
        peak = int(source.picture.peak)
        preamble = replace(source.preamble, kind=kind, deflated=deflated, peak=peak)
        return cls(preamble.to_bytes() + layered.head, layered.stream, layered.points, _grades(source, layered))


@dataclass(frozen=True)
class Reading:
    """What a kind of source reads a stream with."""

    header: Header
    preamble: Preamble
    model: Callable[[], Model]  # It is asked for only when it is needed.
    view: View
    threads: int


@dataclass(frozen=True)
class Content:
    """What a file gives back: its samples or, if it is whole and can, the source's bytes."""

    preamble: Preamble
    samples: Samples | None = None  # as the view allows: they may be reduced, and unwritten outside its window
    original: Iterable[Buffer] | None = None  # may be read once
    attachments: Sequence[Attachment] = ()  # `original` has them in their places


class SourceKind(Protocol):
    """One module."""

    USES_MODEL: bool

    def suits(self, source: Source) -> bool:
        """Whether the source is of this kind, as far as can be told without coding it."""

    def code(self, source: Source, model: Model, threads: int) -> Stream | None:
        """None if it doesn't suit, or turns out not to."""

    def draw(self, content: bytes, reading: Reading) -> Samples:
        """From the lossy layers' content, after the preamble."""

    def restore(self, layers: Sequence[Buffer], reading: Reading) -> Content:
        """From each layer's content, after the preamble, when the last makes the file whole."""


def _grades(source: Source, layered: Layered) -> list[Grade]:
    found, (frames, height, width, _) = layered.assessments, source.picture.samples.shape
    promised = marks.marks_for([each.error for each in found], source.picture.peak)
    grades = [Grade(mark, max_error=each.max_error) for mark, each in zip(promised, found, strict=True)]
    if any(each.quality is None for each in found):
        return grades
    qualities = accumulate((min(max(round(each.quality or 0), 0), BEST_QUALITY - 1) for each in found), max)
    sides = accumulate((marks.side_code(each.side or 0, max(height, width)) for each in found), max)
    estimated = [grade._replace(quality=q, side=side) for grade, q, side in zip(grades, qualities, sides, strict=True)]
    is_small = not source.visual and frames * height * width <= _SMALL
    psnr_will_do = all(plain.looks <= own.looks + _LEEWAY for plain, own in zip(grades, estimated, strict=True))
    return grades if is_small and psnr_will_do else estimated
