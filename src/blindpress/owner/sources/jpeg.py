"""A JPEG file: layers of its own coefficients, from which its bytes come back."""

from collections.abc import Sequence

from blindpress import imagefiles
from blindpress.codec.jpeg import stream
from blindpress.codec.jpeg.syntax import repack
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.errors import ImageError
from blindpress.format.wire import Buffer
from blindpress.owner.preamble import Kind
from blindpress.owner.sources.source import Content, Reading, Source, Stream

USES_MODEL = False


def suits(source: Source) -> bool:
    is_jpeg = imagefiles.source_format(source.picture.metadata) == "jpeg"
    return is_jpeg and source.original is not None and repack.is_usual(source.original)


def code(source: Source, model: Model, threads: int) -> Stream | None:
    if source.original is None or imagefiles.source_format(source.picture.metadata) != "jpeg":
        return None
    known = imagefiles.plain_metadata(source.picture.metadata)
    try:
        layered = stream.encode(source.original, source.picture.samples, known, source.request(threads))
    except ImageError:  # It is arithmetic-coded, say, or wouldn't come back exactly.
        return None
    return Stream.of(source, Kind.JPEG, layered)


def draw(content: bytes, reading: Reading) -> Samples:
    return stream.decode(content, reading.header.shape, reading.header.version, reading.view, reading.threads)


def restore(layers: Sequence[Buffer], reading: Reading) -> Content:
    header, preamble = reading.header, reading.preamble
    known, size = imagefiles.plain_metadata(preamble.metadata), preamble.size or 0
    data = stream.rebuild(b"".join(layers), header.shape, header.version, known, size, reading.threads)
    return Content(preamble, original=[data])
