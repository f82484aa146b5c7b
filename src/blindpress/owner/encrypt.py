"""From an image, or any other file, to an encrypted one."""

import io
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindpress import imagefiles
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.samples import shape_of
from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers
from blindpress.errors import DamagedImageError, ImageError, LimitError, UsageError, within_memory
from blindpress.format.floors import Floor
from blindpress.format.header import Header
from blindpress.owner import models, pillow_input, stored
from blindpress.owner.preamble import Preamble
from blindpress.owner.schemes import scheme_named
from blindpress.owner.settings import LARGEST_IMAGE_FILE, Settings
from blindpress.owner.sources.source import Source
from blindpress.parallel import thread_count
from blindpress.provider.compress import shrink
from blindpress.provider.inputs import Input, delivered, is_input, reading
from blindpress.provider.target import Target


@within_memory()
def encrypt(
    image: ArrayLike | Input,
    key: Key | None,
    model: Model | None = None,
    *,
    recipients: Iterable[Recipient | str] = (),
    tune: Literal["visual", "psnr"] | None = None,
    quality: float | None = None,
    floor: float | str | None = None,
    keep_bytes: bool = False,
    keep_pixels: bool = False,
    embed_model: bool = True,
    out: BinaryIO | None = None,
    threads: int | None = None,
) -> bytes:
    """Encrypt a file or a picture, losing nothing.

    A file is bytes, a path or a binary file. A picture is a Pillow image, or an array (height, width[, channels]) or
    (frames, height, width, channels). Given `out`, this writes the result there and returns no bytes.

    `model` picks the scheme; by default it is the built-in `sealed` one. `recipients` are public keys that can decrypt
    too, and with them `key` may be None. `tune` orders the bits for the eye or for PSNR. With a `quality`, the result
    is shrunk to that at once. `floor` is the least that a provider may store: a PSNR in dB, "quality=70", "error=2",
    "whole" or "none". `keep_bytes` keeps a PNG's or TIFF's own bytes rather than rebuild them. `keep_pixels` codes a
    compressed DICOM or tiled TIFF as samples, and it then comes back in other bytes. Without `embed_model`, the
    provider of a scrambled file must be given its model. What the coder can't carry is stored verbatim, but a damaged
    image raises.
    """
    settings = Settings(
        Readers.of(key, recipients), model, parse_floor(floor), keep_bytes, embed_model, tune, quality, keep_pixels
    )
    if not is_input(image):
        return delivered([_encrypt_array(image, settings, thread_count(threads))], out)
    with reading(image) as file:
        time = Path(image).stat().st_mtime_ns if isinstance(image, str | os.PathLike) else None
        pieces, verbatim_because = encrypt_file(file, settings, Preamble(time=time), threads=thread_count(threads))
        if isinstance(verbatim_because, DamagedImageError):
            raise verbatim_because
        return delivered(pieces, out)


def encrypt_file(
    file: BinaryIO, settings: Settings, label: Preamble, threads: int = 1
) -> tuple[Iterable[bytes], ImageError | LimitError | None]:
    """The encrypted file in pieces, read while `file` is open; and, if it is stored verbatim, the reason.

    The `label` has the time, name and identity that it is to seal.
    """
    try:
        data = read_image_file(file)
        picture = imagefiles.read(data)
        preamble = replace(label, metadata=picture.metadata, size=len(data))
        return [protect(picture, preamble, data, settings, threads)], None
    except (ImageError, LimitError) as reason:
        return stored.store(file, label, settings.readers), reason.with_traceback(None)


def read_image_file(file: BinaryIO) -> bytes:
    """All of a file, unless its start or its size shows that the coder can't carry it."""
    file.seek(0)
    if not imagefiles.format_of(file.read(4096)):
        raise ImageError("it is not an image in a format that can be shrunk")
    if file.seek(0, os.SEEK_END) > LARGEST_IMAGE_FILE:
        raise ImageError(f"it is larger than {LARGEST_IMAGE_FILE >> 30} GiB")
    file.seek(0)
    return file.read()


def parse_floor(floor: float | str | None) -> Floor | None:
    return None if floor is None else Floor.parse(floor)


def _as_image(image: object) -> NDArray[Any]:
    hint = "give numbers of shape (height, width[, channels]) or (frames, height, width, channels), or a path"
    if np.ma.is_masked(image):
        raise UsageError("the array's mask would be lost", "fill it, or add the mask as a channel")
    try:
        array = np.asarray(image)
    except ValueError:
        raise UsageError("the image's rows differ in length", hint) from None
    if array.ndim not in (2, 3, 4) or not array.size or array.dtype.kind not in "biufc":
        raise UsageError(f"an array of shape {array.shape} and type {array.dtype} is not an image", hint)
    return array


def _encrypt_array(image: object, settings: Settings, threads: int) -> bytes:
    image = pillow_input.loaded(image)
    array = _as_image(image)
    try:
        picture = imagefiles.from_array(array, tags_from=image)
    except ImageError:
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        return b"".join(stored.store(file, Preamble(), settings.readers))
    return protect(picture, Preamble(metadata=picture.metadata), None, settings, threads)


def protect(
    picture: imagefiles.Picture, preamble: Preamble, data: bytes | None, settings: Settings, threads: int
) -> bytes:
    """`data` is the file that the picture was read from, if any."""
    model = builtin_model() if settings.model is None else models.checked(settings.model)
    floor = Floor(picture.floor) if settings.floor is None else settings.floor
    visual = settings.tune == "visual" if settings.tune else picture.visual and settings.model is None
    source = Source(
        picture,
        preamble,
        data,
        settings.keep_bytes,
        settings.embed_model,
        visual,
        floor,
        settings.quality,
        settings.keep_pixels,
    )
    header = Header(model.scheme, shape_of(picture.samples), model.id, floor)
    blob = scheme_named(model.scheme).protect(source, model, header, settings.readers, threads)
    return blob if settings.quality is None else shrink(blob, Target(quality=settings.quality), model, threads)
