"""From an encrypted file to an array, or to an image file."""

import io
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress import imagefiles
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.crypto.keys import Key
from blindpress.errors import Error, ImageError, within_memory
from blindpress.format.marks import psnr_of
from blindpress.format.wire import Buffer, view_of
from blindpress.owner.opening import Opened, Opener
from blindpress.owner.schemes.scheme import Content
from blindpress.parallel import thread_count
from blindpress.provider.target import Target, in_bytes


@within_memory()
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


@within_memory()
def decrypt_file(
    blob: Buffer, key: Key, model: Model | None = None, *, format: str | None = None, threads: int | None = None
) -> bytes:
    """The source file if it is whole, and otherwise a lossless image file; or either in the `format` named."""
    opened = _opener(key, model, threads).open(io.BytesIO(view_of(blob)))
    return b"".join(as_file(opened, None if format is None else imagefiles.known_format(format))[0])


def as_array(opened: Opened) -> NDArray[Any]:
    if opened.index.header.shape.pixels:
        return imagefiles.to_array(*samples_of(opened.content), whole=opened.index.whole)
    try:
        return np.lib.format.read_array(io.BytesIO(b"".join(opened.content.original or ())))
    except (Error, MemoryError):
        raise
    except Exception:  # NumPy's parser has several ways to say that this is not an array.
        raise ImageError("the file was stored whole, and has no samples", "decrypt_file gives its bytes") from None


def samples_of(content: Content) -> tuple[Samples, bytes]:
    """An image's samples and metadata, read from the source's bytes if the file ends with those."""
    if content.samples is not None:
        return content.samples, content.preamble.metadata
    picture = imagefiles.read(b"".join(content.original or ()))
    return picture.samples, picture.metadata


def as_file(opened: Opened, format: str | None = None) -> tuple[Iterable[Buffer], str | None]:
    """A file in pieces, and its format unless that is the source's. What was stored whole is never converted."""
    index, content = opened.index, opened.content
    if content.original is not None:
        if format is None or not index.header.shape.pixels:
            return content.original, None
        data = b"".join(content.original)
        if imagefiles.format_of(data) == format:
            return [data], None
        content = replace(content, original=[data])
    samples, metadata = samples_of(content)
    psnr, size = psnr_of(index.marks[-1]), sum(index.lengths)
    data, written = imagefiles.write(samples, metadata, whole=index.whole, format=format, psnr=psnr, coded_bytes=size)
    return [data], None if written == imagefiles.source_format(metadata) else written


def preview_target(bpp: float | None, max_bytes: int | str | None) -> Target | None:
    if bpp is None and max_bytes is None:
        return None
    return Target(in_bytes(max_bytes), bpp)


def _opener(key: Key, model: Model | None, threads: int | None) -> Opener:
    return Opener(key, lambda _: model, thread_count(threads))
