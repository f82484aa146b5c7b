"""The coder: a model's stages in turn, each coding what those before it left, into one stream."""

import pkgutil
from typing import cast

from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages.stage import Coded, Job, Stage
from blindpress.errors import ModelError
from blindpress.format import ladder
from blindpress.format.shape import Shape
from blindpress.format.wire import Buffer
from blindpress.parallel import thread_count

STAGES = {  # where each is, in this package. It is imported when a model needs it
    "atoms": "patches:ATOMS",
    "codewords": "patches:CODEWORDS",
    "examples": "examples",
    "planes": "planes",
    "exact": "exact",
}
_LAST = "exact"


def stage_named(name: str) -> Stage:
    if name not in STAGES:
        raise ModelError(f"there is no stage called {name!r}", f"the stages are {', '.join(STAGES)}")
    return pkgutil.resolve_name(f"{__package__}.{STAGES[name]}")


def encode(
    samples: Samples, model: Model, peak: float, *, limit: int | None = None, threads: int | None = None
) -> Coded:
    """With a `limit`, only lossy layers, up to the last cut within it. Without, what follows them makes it whole."""
    shape, lossy = shape_of(samples), _lossy_stages(model)
    cuts = [cut for cut in ladder.truncation_points(shape.pixels)[:-1] if limit is None or cut <= limit]
    if not cuts:
        return Coded(b"", [])
    coded = Coded(b"", [])
    for n, name in enumerate(lossy, 1):
        start = len(coded.stream)
        job = Job(model, shape, [cut - start for cut in cuts if cut > start], coded.picture, thread_count(threads))
        room = max(cuts[-1] - start, 0) if limit is not None and n == len(lossy) else None
        more = stage_named(name).encode(job, samples, peak, room)
        coded = Coded(coded.stream + more.stream, coded.errors + more.errors, more.picture, more.final_error)
    stream, errors = coded.stream, coded.errors
    # One more cut takes in the end of the lossy stages; a decoder ignores what follows them.
    ended = coded.final_error is not None and len(errors) < len(cuts) and len(stream) not in cuts
    if limit is None:
        stream += (
            stage_named(_LAST)
            .encode(Job(model, shape, [], coded.picture, thread_count(threads)), samples, peak, None)
            .stream
        )
    elif ended:
        stream = stream.ljust(cuts[len(errors)], b"\0")
    if ended and cuts[len(errors)] < len(stream) + (limit is not None):
        errors = [*errors, cast(float, coded.final_error)]
    return Coded(stream if limit is None else stream[: cuts[-1]], errors)


def decode(
    stream: Buffer, shape: Shape, model: Model, *, whole: bool, threads: int | None = None, glimpse: bool = False
) -> Samples:
    """`stream` is all of one that was coded with no limit if `whole`, and otherwise ends at a cut."""
    names = [*_lossy_stages(model), _LAST] if whole else _lossy_stages(model)
    picture, start = None, 0
    for n, name in enumerate(names, 1):
        cuts = [cut - start for cut in ladder.truncation_points(shape.pixels) if cut > start]
        final = n == len(names)
        job = Job(model, shape, cuts, picture, thread_count(threads), final, glimpse and final)
        picture, used = stage_named(name).decode(job, memoryview(stream)[start:])
        start += used
        if start >= len(stream) and picture is not None and not whole:
            break
    if picture is None:
        raise ModelError("the model has no stage for an image of this shape", "use the model that the file names")
    return picture


def _lossy_stages(model: Model) -> list[str]:
    *lossy, last = model.stages or ("",)
    if last != _LAST or len(set(model.stages)) != len(model.stages):
        raise ModelError(
            f"a sealed model's stages must differ, and end with {_LAST}", "use a model that blindpress train wrote"
        )
    return lossy
