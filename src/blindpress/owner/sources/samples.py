"""An array, or a file that its samples and metadata rebuild: layers all the way to the exact samples."""

from collections.abc import Sequence

from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.codec.stages import chain
from blindpress.codec.stages.stage import Job
from blindpress.format.wire import Buffer
from blindpress.owner import original
from blindpress.owner.preamble import Kind
from blindpress.owner.sources.source import LAYER_BYTES, Content, Reading, Source, Stream

USES_MODEL = True


def suits(source: Source) -> bool:
    return not source.needs_bytes


def code(source: Source, model: Model, threads: int) -> Stream | None:
    if not suits(source):
        return None
    stream = Stream.of(source, Kind.SAMPLES, chain.encode(source.picture.samples, model, source.request(threads)))
    return stream if beats_kept_bytes(stream, source) else None


def beats_kept_bytes(stream: Stream, source: Source) -> bool:
    """Graphics are smaller as their own bytes. Those come with a quarter more of layers, which can be dropped."""
    if source.original is None:
        return True
    size = len(stream.start) + len(stream.data) + LAYER_BYTES * len(stream.points) - len(source.preamble.name)
    return size <= 1.02 * len(source.original) and size <= 1.25 * original.packed_estimate(source.original)


def draw(content: bytes, reading: Reading) -> Samples:
    return chain.decode(job_for(reading), content, whole=False)


def restore(layers: Sequence[Buffer], reading: Reading) -> Content:
    return Content(reading.preamble, chain.decode(job_for(reading), b"".join(layers), whole=True))


def job_for(reading: Reading) -> Job:
    header = reading.header
    return Job(reading.model(), header.shape, [], reading.threads, version=header.version, view=reading.view)
