"""A HEIC as phones write it: lossy layers of its picture, and then its HEVC stream, coded given what they draw."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from blindpress import imagefiles
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import chain
from blindpress.codec.stages.stage import Job
from blindpress.errors import DamagedError, ImageError
from blindpress.format import marks
from blindpress.format.floors import WHOLE_FLOOR, Floor, Measure
from blindpress.format.shape import Shape
from blindpress.format.wire import Buffer
from blindpress.owner import original
from blindpress.owner.preamble import Kind
from blindpress.owner.sources import kept_bytes, samples
from blindpress.owner.sources.source import Content, Reading, Source, Stream

if TYPE_CHECKING:  # The HEVC coder is imported where it is used, since a preview doesn't need it.
    from blindpress.codec.models.model import Model
    from blindpress.codec.samples import Samples

USES_MODEL = True

# About half of the layers' bytes add to the whole file, since the last layer saves the rest. So they stop at the first
# of these that they reach: a share of the picture's HEVC bytes, with at least this quality.
_ENOUGH = ((0.0, 80), (0.30, 73), (0.38, 71), (0.48, 0))
_THUMBNAIL = 0.02  # the most that it may add, as such a share
_THUMBNAIL_SIDE = 256
_WORTH_KEEPING = Floor(50, Measure.QUALITY)
_KEPT = 1.25  # the most that a file takes if it keeps its bytes, over those
_LEAST_BYTES = 64  # of picture in a first layer


class Lossy(NamedTuple):
    stream: Stream  # with no last layer yet
    guide: Samples
    is_thumbnail: bool


def suits(source: Source) -> bool:
    is_heic = imagefiles.source_format(source.picture.metadata) == "heic"
    return is_heic and source.original is not None and _can_guide(shape_of(source.picture.samples))


def code(source: Source, model: Model, threads: int) -> Stream | None:
    if source.original is None or not suits(source) or not model.number:
        return None
    if source.quality and source.floor != WHOLE_FLOOR:  # If layers can replace the source, no last one is needed.
        kept = kept_bytes.code(source, model, threads)
        if Floor(source.quality, Measure.QUALITY).layers(kept.grades):
            return kept
    from blindpress.codec.hevc import stream as hevc
    from blindpress.owner.sources import heic_layout

    shape = shape_of(source.picture.samples)
    try:
        layout = heic_layout.layout_of(source.original, shape.frames, shape.pixels)
        lossy = lossy_layers(source, model, layout.picture_bytes, threads)
        if lossy is None:
            return None
        known = imagefiles.plain_metadata(source.picture.metadata)
        slices = layout.slices_given(lossy.is_thumbnail)
        last = hevc.encode(source.original, slices, lossy.guide, known, layout.notes, threads)
    except ImageError:  # It has 10 bits a sample, say, or wouldn't come back exactly.
        return None
    data = lossy.stream.data + last
    _, packed = original.pack(source.original)
    return replace(lossy.stream, data=data) if len(data) <= _KEPT * len(packed) else None


def draw(content: bytes, reading: Reading) -> Samples:
    return samples.draw(content, reading)


def restore(layers: Sequence[Buffer], reading: Reading) -> Content:
    from blindpress.codec.hevc import stream as hevc

    if not _can_guide(reading.header.shape) or not reading.model().number or len(layers) < 2:
        raise DamagedError("the header doesn't suit a HEIC")
    job = Job(reading.model(), reading.header.shape, [], reading.threads, version=reading.header.version)
    guide = chain.exact_picture(job, b"".join(layers[:-1]))
    known = imagefiles.plain_metadata(reading.preamble.metadata)
    data = hevc.decode(layers[-1], guide, known, reading.preamble.size or 0, reading.threads)
    return Content(reading.preamble, original=[data])


def lossy_layers(source: Source, model: Model, size: int, threads: int) -> Lossy | None:
    """For a picture that HEVC codes in `size` bytes. None if that is too few for a layer."""
    if size < 16 * _LEAST_BYTES:
        return None
    shape = shape_of(source.picture.samples)
    small = max(int(_THUMBNAIL * size), _LEAST_BYTES)
    limit = small if source.floor == WHOLE_FLOOR else int(_ENOUGH[-1][0] * size)
    layered = chain.encode(source.picture.samples, model, source.request(threads, limit, small))
    stream = Stream.of(source, Kind.HEIC, layered)
    if not stream.points:
        return None
    shares = [(len(layered.head) + point) / size for point in stream.points]
    needed = [_WORTH_KEEPING.layers(stream.grades), source.floor.layers(stream.grades)]
    if None in needed:  # No provider could use them.
        count = _thumbnail_layers(stream, shares, max(shape.height, shape.width))
    else:
        count = max(_enough_layers(stream, shares), *filter(None, needed))
    data = stream.data[: stream.points[count - 1]]
    guide = chain.exact_picture(Job(model, shape, [], threads), layered.head + data)
    return Lossy(Stream(stream.start, data, stream.points[:count], stream.grades[:count]), guide, None in needed)


def _enough_layers(stream: Stream, shares: list[float]) -> int:
    for count, (share, grade) in enumerate(zip(shares, stream.grades, strict=True), 1):
        if any(share >= least_share and grade.looks >= quality for least_share, quality in _ENOUGH):
            return count
    return len(shares)


def _thumbnail_layers(stream: Stream, shares: list[float], longer_side: int) -> int:
    side = marks.side_code(_THUMBNAIL_SIDE, longer_side)
    fitting = max(sum(share <= _THUMBNAIL for share in shares), 1)
    return next((n for n, grade in enumerate(stream.grades[:fitting], 1) if (grade.side or 0) >= side), fitting)


def _can_guide(shape: Shape) -> bool:
    return shape.bits == 8 and not shape.signed
