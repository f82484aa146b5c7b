"""The coder of samples: a thumbnail, a model's lossy stages, and a last stage that ends with the exact samples.

Each stage codes what those before it left, and their streams follow one another.
"""

import pkgutil
from dataclasses import replace

import numpy as np

from blindpress.codec.layering import Assessment, Layered, Request
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages import thumbnail
from blindpress.codec.stages.stage import Job, Stage
from blindpress.codec.view import ALL
from blindpress.errors import ModelError
from blindpress.format import ladder
from blindpress.format.wire import Buffer, Reader, counted

STAGES = {  # where each lossy stage is, in this package. It is imported when a model needs it
    "atoms": "patches:ATOMS",
    "codewords": "patches:CODEWORDS",
    "examples": "examples",
    "planes": "planes",
}
LAST = "exact"  # what a model calls the last stage. That is `exact` in format 1, and `bounded` since
_COUNT_BYTES = 4  # at most, before a thumbnail
_NEARLY_EXACT = 95  # the quality that the last stage's layers tend to


def stage_named(name: str) -> Stage:
    if name not in STAGES:
        raise ModelError(f"there is no stage called {name!r}", f"the stages are {', '.join([*STAGES, LAST])}")
    return pkgutil.resolve_name(f"{__package__}.{STAGES[name]}")


def encode(samples: Samples, model: Model, request: Request) -> Layered:
    """With a limit, only lossy layers. Without, the stream goes on to the exact samples."""
    job = Job(model, shape_of(samples), [], request.threads, visual=request.visual)
    if not _has_thumbnail(job):
        return _encode_stages(job, samples, request, b"")
    small = thumbnail.encode(samples, request.peak, request.visual, request.threads)
    room = min(each - _COUNT_BYTES for each in (len(small) + _COUNT_BYTES, request.first, request.limit) if each)
    job = replace(job, thumbnail=thumbnail.decode(small[:room], job.shape, job.threads))
    layered = _encode_stages(job, samples, replace(request, first=0), counted(small[:room]))
    return layered if room < len(small) else replace(layered, assessments=thumbnail.vouched(layered.assessments))


def decode(job: Job, content: Buffer, *, whole: bool) -> Samples:
    """From the thumbnail and the stream, which ends at a truncation point unless it is `whole`."""
    reader, names = Reader(content), _lossy_stages(job.model)
    if _has_thumbnail(job):
        means = thumbnail.decode(reader.counted(), job.shape, job.threads, job.view.window)
        if not reader.remaining and job.view.side and job.view.side <= max(means.shape[1:3]):
            return thumbnail.as_samples(means, job.shape)
        job = replace(job, thumbnail=means)
    if names != ["planes"]:  # The other stages give only a full picture.
        job = replace(job, view=job.view._replace(side=None))

    stream, start = reader.rest(), 0
    for name in names:
        points = [point - start for point in ladder.truncation_points(job.shape.pixels) if point > start]
        job = replace(job, truncation_points=points, final=not whole and name == names[-1])
        picture, used = stage_named(name).decode(job, stream[start:])
        job, start = replace(job, base=picture), start + used
        if picture is not None and (picture.shape != job.shape.dimensions or (start >= len(stream) and not whole)):
            return picture
    if job.version == 1 and job.base is not None and not whole:
        return job.base
    return _last_stage(job.version).decode(_with_base(replace(job, final=not whole)), stream[start:])[0]


def exact_picture(job: Job, content: Buffer) -> Samples:
    """What the built-in model's lossy layers draw in integers, with no post filter: the same on every machine."""
    reader = Reader(content)
    if _has_thumbnail(job):
        job = replace(job, thumbnail=thumbnail.decode(reader.counted(), job.shape, job.threads))
    return stage_named("planes").decode(replace(job, view=ALL, final=False), reader.rest())[0]


def _encode_stages(job: Job, samples: Samples, request: Request, head: bytes) -> Layered:
    limit, names = None if request.limit is None else request.limit - len(head), _lossy_stages(job.model)
    # The patch stages lay their bytes out layer by layer, and their decoder knows only the plain ladder.
    first, stops = (request.first, [] if limit is None else [limit]) if _ends_anywhere(job.model) else (None, [])
    ladder_points = ladder.truncation_points(job.shape.pixels, first=first, stops=stops)[:-1]
    points = [point for point in ladder_points if limit is None or point <= limit]
    if not points:
        return Layered(b"", b"", [], [])

    stream, assessed, last = b"", list[Assessment](), None
    for name in names:
        if not (ahead := [point - len(stream) for point in points[len(assessed) :]]):
            break
        room = ahead[-1] if limit is not None and name == names[-1] else None
        coded = stage_named(name).encode(replace(job, truncation_points=ahead), samples, request.peak, room)
        stream, assessed, last = stream + coded.stream, assessed + coded.inside, coded.last
        job = replace(job, base=coded.picture)
    if last and len(assessed) < len(points) and (limit is not None or points[len(assessed)] == len(stream)):
        points[len(assessed)], assessed = len(stream), [*assessed, last]  # A layer ends where the lossy stages do.
    lossy = Layered(head, stream, points[: len(assessed)], assessed)
    return _to_whole(job, samples, lossy, first, last) if limit is None else lossy


def _to_whole(job: Job, samples: Samples, lossy: Layered, first: int | None, last: Assessment | None) -> Layered:
    from blindpress.codec.stages import bounded

    start, points = len(lossy.stream), list[int]()

    def points_with(stops: list[int]) -> list[int]:
        points[:] = ladder.truncation_points(job.shape.pixels, first=first, stops=[start + stop for stop in stops])
        return [point - start for point in points[len(lossy.points) :]]

    coded = bounded.encode(_with_base(job), samples, points_with)
    stream, points = lossy.stream + coded.stream, points[: len(lossy.points) + len(coded.inside)]
    assessed = coded.inside
    if last and last.quality is not None:  # This near to the source, the score rises evenly with the bytes.
        ends = [last.quality, max(last.quality, _NEARLY_EXACT)]
        qualities = np.interp(points[len(lossy.points) :], [start, len(stream)], ends).tolist()
        assessed = [each._replace(quality=q, side=last.side) for each, q in zip(assessed, qualities, strict=True)]
    return Layered(lossy.head, stream, points, [*lossy.assessments, *assessed])


def _with_base(job: Job) -> Job:
    return job if job.base is not None else replace(job, base=np.zeros(job.shape.dimensions, job.shape.dtype))


def _last_stage(version: int) -> Stage:
    return pkgutil.resolve_name(f"{__package__}.{'exact' if version == 1 else 'bounded'}")


def _has_thumbnail(job: Job) -> bool:
    return job.version > 1 and _lossy_stages(job.model) == ["planes"] and thumbnail.has_one(job.shape)


def _ends_anywhere(model: Model) -> bool:
    return not {"atoms", "codewords"} & set(model.stages)


def _lossy_stages(model: Model) -> list[str]:
    *lossy, last = model.stages or ("",)
    if last != LAST or len(set(model.stages)) != len(model.stages):
        hint = "use a model that blindpress train wrote"
        raise ModelError(f"a sealed model's stages must differ, and end with {LAST}", hint)
    return lossy
