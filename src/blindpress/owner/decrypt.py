"""From an encrypted file to an array, or to an image file."""

import io
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from blindpress import imagefiles
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.codec.view import ALL, View, Window
from blindpress.crypto.keys import Key
from blindpress.errors import Error, ImageError, UsageError, within_memory
from blindpress.format.container import Index
from blindpress.format.marks import psnr_of
from blindpress.format.wire import Buffer
from blindpress.imagefiles.rendition import Frames, Region
from blindpress.owner.opening import Opened, Opener, read_preamble
from blindpress.parallel import thread_count
from blindpress.provider.inputs import Input, delivered, reading
from blindpress.provider.target import Target, in_bytes


@within_memory()
def decrypt(
    blob: Input,
    key: Key,
    model: Model | None = None,
    *,
    fit: int | None = None,
    frames: Frames | None = None,
    region: Region | None = None,
    bpp: float | None = None,
    max_bytes: int | str | None = None,
    preview: bool = False,
    salvage: bool = False,
    threads: int | None = None,
) -> NDArray[Any]:
    """The picture, upright, with the shape and type that was encrypted.

    `frames` and `region` (two slices) index it as NumPy would, and only the tiles that they need are decoded. `fit`
    gives a longer side of at most that many pixels. Like `bpp` and `max_bytes`, it needs only the start of the file,
    and ignores the floor, as `preview` does for a file that is a preview already. `salvage` decodes the intact layers
    of a damaged file.
    """
    opener = _opener(key, model, threads)
    with reading(blob) as file:
        view = ALL
        side = fit
        if (frames is not None or region is not None) and not salvage and (index := Index.read(file)).has_picture:
            shape = index.header.shape
            metadata = read_preamble(file, key, index).metadata
            part = imagefiles.rendition_of(metadata, shape.dimensions, fit=fit, frames=frames, region=region)
            view = View(Window(part.frames, part.rows, part.columns))
            side = fit and math.ceil(fit * max(shape.height, shape.width) / part.longer_side)
        target = preview_target(bpp, max_bytes, side)
        opened = opener.salvage(file) if salvage else opener.open(file, preview=target or preview, view=view)
        return as_array(replace(opened, fit=fit), frames, region)


@within_memory()
def decrypt_file(
    blob: Input,
    key: Key,
    model: Model | None = None,
    *,
    format: str | None = None,
    fit: int | None = None,
    keep_location: bool = False,
    preview: bool = False,
    out: BinaryIO | None = None,
    threads: int | None = None,
) -> bytes:
    """The source file if it is whole, else a JPEG for a lossy source or a lossless file; or the `format` named.

    `fit` and `preview` are as in `decrypt`. A copy that is fitted has no location, unless `keep_location`. Given `out`,
    this writes the file there and returns no bytes, and a video then takes little memory.
    """
    format = None if format is None else imagefiles.known_format(format)
    target = preview_target(None, None, fit)
    with reading(blob) as file:
        opened = _opener(key, model, threads).open(file, preview=target or preview)
        if fit and not opened.index.has_picture:
            raise ImageError("the file is stored verbatim, so it has no sizes", "leave out fit")
        pieces, _ = as_file(opened, format)
        if fit and not keep_location:
            pieces = [imagefiles.without_location(b"".join(pieces))]
        return delivered(pieces, out)


def as_array(opened: Opened, frames: Frames | None = None, region: Region | None = None) -> NDArray[Any]:
    if opened.index.has_picture:
        samples, metadata, dimensions = picture_of(opened)
        rendition = imagefiles.rendition_of(metadata, dimensions, fit=opened.fit, frames=frames, region=region)
        return imagefiles.to_array(samples, metadata, whole=opened.index.whole, rendition=rendition)
    if opened.fit or frames is not None or region is not None:
        raise ImageError("the file is stored verbatim, so it has no tiles or sizes", "leave out fit, frames and region")
    try:
        return np.lib.format.read_array(io.BytesIO(b"".join(opened.content.original or ())))
    except (Error, MemoryError):
        raise
    except Exception:  # NumPy's parser has several ways to say that this is not an array.
        raise ImageError("the file was stored verbatim, and has no samples", "decrypt_file gives its bytes") from None


def picture_of(opened: Opened) -> tuple[Samples, bytes, tuple[int, ...]]:
    """Its samples, metadata and full dimensions. The source's own bytes give all three, whatever the header says."""
    if (content := opened.content).samples is not None:
        return content.samples, content.preamble.metadata, opened.index.header.shape.dimensions
    picture = imagefiles.read(b"".join(content.original or ()))
    return picture.samples, picture.metadata, picture.samples.shape


def as_file(opened: Opened, format: str | None = None) -> tuple[Iterable[Buffer], str | None]:
    """A file in pieces, and its format unless that is the source's. What was stored verbatim is never converted."""
    index, content = opened.index, opened.content
    if content.original is not None:
        is_reduced = opened.fit and opened.fit < max(index.header.shape.height, index.header.shape.width)
        if not (format or is_reduced) or not index.has_picture:
            return content.original, None
        data = b"".join(content.original)
        if imagefiles.format_of(data) == format and not is_reduced:
            return [data], None
        content = replace(content, original=[data])
    samples, metadata, dimensions = picture_of(replace(opened, content=content))
    rendition = imagefiles.rendition_of(metadata, dimensions, fit=opened.fit)
    psnr, size = psnr_of(index.promise), sum(index.lengths)
    data, written = imagefiles.write(
        samples,
        metadata,
        whole=index.whole,
        format=format,
        psnr=psnr,
        coded_bytes=size,
        source_bytes=content.preamble.size,
        rendition=rendition,
        attachments=content.attachments,
        max_error=index.max_error,
    )
    return [data], None if written == imagefiles.source_format(metadata) else written


def preview_target(bpp: float | None, max_bytes: int | str | None, fit: int | None = None) -> Target | None:
    given = sum(each is not None for each in (bpp, max_bytes, fit))
    if given > 1:
        raise UsageError("a preview takes exactly one target", "choose fit, bpp or a size in bytes")
    return Target(in_bytes(max_bytes), bpp, fit=fit) if given else None


def _opener(key: Key, model: Model | None, threads: int | None) -> Opener:
    return Opener(key, lambda _: model, thread_count(threads))
