"""From an encrypted file to an array, or to an image file."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.model import Model
from blindpress.errors import DamagedError, ImageError, UsageError
from blindpress.format.marks import psnr_of
from blindpress.format.wire import Buffer, view_of
from blindpress.owner import images
from blindpress.owner.keys import Key
from blindpress.owner.opening import Opened, Opener
from blindpress.parallel import thread_count
from blindpress.provider.target import Target, parse_size


def decrypt(
    blob: Buffer,
    key: Key,
    model: Model | None = None,
    *,
    bpp: float | None = None,
    max_bytes: int | str | None = None,
    preview: bool = False,
    salvage: bool = False,
    threads: int | None = None,
) -> NDArray[Any]:
    """The picture, upright, with the shape and type that was encrypted.

    `bpp` or `max_bytes` decodes only the start of the file. That ignores the floor, as `preview` does for a file that
    is a preview already. `salvage` decodes the intact layers of a damaged file.
    """
    opener, file = _opener(key, model, threads), io.BytesIO(view_of(blob))
    target = preview_target(bpp, max_bytes)
    return as_array(opener.salvage(file) if salvage else opener.open(file, preview=target or preview))


def decrypt_file(
    blob: Buffer, key: Key, model: Model | None = None, *, format: str | None = None, threads: int | None = None
) -> bytes:
    """The source file if it is whole, and otherwise a lossless image file; or either in the `format` named."""
    opened = _opener(key, model, threads).open(io.BytesIO(view_of(blob)))
    return b"".join(as_file(opened, None if format is None else known_format(format))[0])


def as_array(opened: Opened) -> NDArray[Any]:
    content = opened.content
    if content.samples is not None:
        return images.to_array(content.samples, content.preamble.metadata, whole=opened.index.whole)
    data = b"".join(content.original or ())
    if content.preamble.time is None and data.startswith(np.lib.format.MAGIC_PREFIX):  # It was given as an array.
        try:
            return np.load(io.BytesIO(data), allow_pickle=False)
        except Exception as error:
            raise DamagedError("the stored array is malformed") from error
    try:
        picture = images.read(data)
    except ImageError as error:
        raise ImageError(f"the file was stored whole: {error}", "decrypt_file gives its bytes") from None
    return images.to_array(picture.samples, picture.metadata, whole=True)


def as_file(opened: Opened, format: str | None = None) -> tuple[Iterable[Buffer], str | None]:
    """A file in pieces, and its format unless that is the source's. What was stored whole is never converted."""
    index, content = opened.index, opened.content
    samples, metadata = content.samples, content.preamble.metadata
    source_format = images.source_format(metadata) if index.header.shape.pixels else format
    if samples is None:
        if format in (None, source_format):
            return content.original or (), None
        picture = images.read(b"".join(content.original or ()))
        samples, metadata = picture.samples, picture.metadata
    psnr, size = psnr_of(index.marks[-1]), sum(index.lengths)
    data, written = images.write(samples, metadata, whole=index.whole, format=format, psnr=psnr, coded_bytes=size)
    return [data], None if written == source_format else written


def known_format(name: str) -> str:
    if (format := images.format_named(name)) is None:
        raise UsageError(f"{name!r} is not a format that can be written", "try png, tiff, jpeg or webp")
    return format


def preview_target(bpp: float | None, max_bytes: int | str | None) -> Target | None:
    if bpp is None and max_bytes is None:
        return None
    return Target(parse_size(max_bytes) if isinstance(max_bytes, str) else max_bytes, bpp)


def _opener(key: Key, model: Model | None, threads: int | None) -> Opener:
    return Opener(key, lambda _: model, thread_count(threads))
