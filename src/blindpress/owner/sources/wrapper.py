"""Raw samples in a wrapper, such as an uncompressed DICOM file: layers up to the exact samples, then the other bytes.

The last layer ends with the wrapper and its length in four bytes, so a shrunk file has none of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from blindpress import imagefiles
from blindpress.codec.models.model import Model
from blindpress.codec.stages import chain
from blindpress.errors import DamagedError
from blindpress.format.wire import Buffer
from blindpress.owner.preamble import Kind
from blindpress.owner.sources import samples
from blindpress.owner.sources.source import Content, Reading, Source, Stream

USES_MODEL = True
_LENGTH_BYTES = 4

draw = samples.draw


def suits(source: Source) -> bool:
    return _wrapper_of(source) is not None


def code(source: Source, model: Model, threads: int) -> Stream | None:
    if (wrapper := _wrapper_of(source)) is None:
        return None
    layered = chain.encode(source.picture.samples, model, source.request(threads))
    stream = Stream.of(source, Kind.WRAPPER if wrapper.is_exact else Kind.REBUILT_WRAPPER, layered)
    stream = replace(stream, data=b"".join([stream.data, wrapper.data, len(wrapper.data).to_bytes(_LENGTH_BYTES)]))
    is_asked_for = source.keep_pixels and not wrapper.is_exact
    return stream if is_asked_for or samples.beats_kept_bytes(stream, source) else None


def restore(layers: Sequence[Buffer], reading: Reading) -> Content:
    """The file is put together only if it is read, which a reader of an array or of a window doesn't do."""
    last = memoryview(layers[-1])
    start = len(last) - _LENGTH_BYTES - int.from_bytes(last[-_LENGTH_BYTES:])
    if start < 0:
        raise DamagedError("the file's wrapper is longer than its last layer")
    content = samples.restore([*layers[:-1], last[:start]], reading)
    if content.samples is None or content.samples.shape != reading.header.shape.dimensions:  # reduced, for a preview
        return content

    def original() -> Iterator[bytes]:
        assert content.samples is not None and reading.view.window is None
        yield imagefiles.rewrapped(content.samples, reading.preamble.metadata, last[start:-_LENGTH_BYTES])

    return replace(content, original=original())


def _wrapper_of(source: Source) -> imagefiles.Wrapper | None:
    if not source.original:
        return None
    wrapper = imagefiles.wrapper_of(source.original, source.picture, keep_pixels=source.keep_pixels)
    return wrapper if wrapper and (wrapper.is_exact or not source.keep_bytes) else None
