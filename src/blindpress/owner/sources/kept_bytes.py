"""A file that only its own bytes give back, such as a HEIC: lossy layers of its picture, and then those bytes.

The layers add at most a quarter. The first few are a thumbnail, and a provider can drop the others with no loss.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from blindpress.format import ladder, marks
from blindpress.format.floors import WHOLE_FLOOR, Floor, Measure
from blindpress.format.header import Kept
from blindpress.format.wire import Buffer
from blindpress.owner import original
from blindpress.owner.preamble import Kind
from blindpress.owner.sources.source import LAYER_BYTES, Content, Reading, Source, Stream

if TYPE_CHECKING:  # The source's bytes come back without the coder, which takes a while to load.
    from blindpress.codec.models.model import Model
    from blindpress.codec.samples import Samples

USES_MODEL = True
_LAYERS, _THUMBNAIL = 0.25, 0.02  # the most that each may add, as a share of the source's bytes
_SHRUNK_AT_ONCE = 0.9  # the share up to which layers are tried, when they are to replace those bytes
_WORTH_KEEPING = Floor(50, Measure.QUALITY)
_THUMBNAIL_SIDE = 256
_LEAST_BYTES = 64  # of picture in a first layer


def suits(source: Source) -> bool:
    return source.original is not None


def code(source: Source, model: Model, threads: int) -> Stream:
    assert source.original is not None
    deflated, packed = original.pack(source.original)
    tries = [(_LAYERS, _WORTH_KEEPING)] if source.floor != WHOLE_FLOOR else [(_THUMBNAIL, WHOLE_FLOOR)]
    if source.quality and source.floor != WHOLE_FLOOR:
        tries.insert(0, (_SHRUNK_AT_ONCE, Floor(source.quality, Measure.QUALITY)))
    for share, wanted in tries:
        stream, thumbnail = _lossy_layers(source, model, threads, deflated, len(packed), share)
        if useful := wanted.layers(stream.grades) and source.floor.layers(stream.grades):
            break
    count = len(stream.points) if useful else thumbnail
    # With no thumbnail, the source's bytes may be all that is left, and so need a preamble. They hold the metadata.
    own = (
        b"" if thumbnail else replace(source.preamble, kind=Kind.KEPT_BYTES, deflated=deflated, metadata=b"").to_bytes()
    )
    data = b"".join([stream.data[: stream.points[count - 1]] if count else b"", own, packed])
    return Stream(
        stream.start if count else b"", data, stream.points[:count], stream.grades[:count], Kept(thumbnail, count)
    )


def draw(content: bytes, reading: Reading) -> Samples:
    from blindpress.owner.sources import samples

    return samples.draw(content, reading)


def restore(layers: Sequence[Buffer], reading: Reading) -> Content:
    return Content(reading.preamble, original=original.unpack(reading.preamble, layers[-1:]))


def _lossy_layers(
    source: Source, model: Model, threads: int, deflated: bool, size: int, share: float
) -> tuple[Stream, int]:
    """Within this share of `size` bytes; and how many of them are the thumbnail."""
    from blindpress.codec.layering import Layered
    from blindpress.codec.stages import chain

    samples, metadata = source.picture.samples, len(source.picture.metadata)
    room, small = int(share * size) - metadata, int(_THUMBNAIL * size) - metadata - LAYER_BYTES
    limit = room - LAYER_BYTES * (1 + bisect_right(ladder.truncation_points(samples[..., 0].size, first=0), room))
    request = source.request(threads, limit, small if small >= _LEAST_BYTES else None)
    layered = chain.encode(samples, model, request) if limit >= _LEAST_BYTES else Layered(b"", b"", [], [])
    stream, count = Stream.of(source, Kind.KEPT_BYTES, layered, deflated), 0
    for point, grade in zip(stream.points, stream.grades, strict=True):
        if len(layered.head) + point + LAYER_BYTES * count > small:
            break
        count += 1
        if grade.side is not None and grade.side >= marks.side_code(_THUMBNAIL_SIDE, max(samples.shape[1:3])):
            break
    return stream, count
