"""From an image, or any other file, to an encrypted one."""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from blindpress import imagefiles
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.samples import shape_of
from blindpress.crypto.key_files import checked_path
from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers, new_seal
from blindpress.errors import DamagedImageError, ImageError, LimitError, StoreError, UsageError, within_memory
from blindpress.format.container import join
from blindpress.format.header import Header
from blindpress.format.marks import NO_FLOOR, WHOLE, mark_reaching
from blindpress.owner import models, stored
from blindpress.owner.preamble import Preamble
from blindpress.owner.schemes import scheme_named
from blindpress.owner.schemes.scheme import Source
from blindpress.parallel import thread_count

LARGEST_IMAGE_FILE = 4 << 30  # The coder holds a file in memory; a larger one is streamed, and stored whole.
_PILLOW_MODES = ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV")  # whose samples would be taken for grey, RGB or alpha


@dataclass(frozen=True)
class Settings:
    """What is the same for every file of a run."""

    readers: Readers
    model: Model | None = None
    floor: int | None = None  # a mark; None for each image's default
    keep_bytes: bool = False
    embed_model: bool = True


@within_memory()
def encrypt(
    image: NDArray[Any] | str | os.PathLike[str],
    key: Key | None,
    model: Model | None = None,
    *,
    recipients: Iterable[Recipient | str] = (),
    floor: float | Literal["whole", "none"] | None = None,
    keep_bytes: bool = False,
    embed_model: bool = True,
    threads: int | None = None,
) -> bytes:
    """Encrypt an array (height, width[, channels]) or a file, losing nothing.

    `model` picks the scheme; by default it is the built-in `sealed` one. `recipients` are public keys that can decrypt
    too, and with them `key` may be None. `floor` is the lowest quality, in dB, that a provider may store. `keep_bytes`
    keeps a PNG's or TIFF's own bytes rather than rebuild them. Without `embed_model`, the provider of a scrambled file
    must be given its model. What the coder can't carry is stored whole, but a damaged image raises.
    """
    settings = Settings(Readers.of(key, recipients), model, parse_floor(floor), keep_bytes, embed_model)
    if not isinstance(image, str | os.PathLike):
        return _encrypt_array(_as_image(image), settings, thread_count(threads))
    try:
        with checked_path(image).open("rb") as file:
            time = os.fstat(file.fileno()).st_mtime_ns
            pieces, whole_because = encrypt_file(file, settings, Preamble(time=time), threads=thread_count(threads))
            if isinstance(whole_because, DamagedImageError):
                raise whole_because
            return b"".join(pieces)
    except OSError as error:
        raise StoreError(f"can't read {image}: {error.strerror}", "check the path") from None


def encrypt_file(
    file: BinaryIO, settings: Settings, label: Preamble, threads: int = 1
) -> tuple[Iterable[bytes], ImageError | LimitError | None]:
    """The encrypted file in pieces, read while `file` is open; and, if it is stored whole, the reason.

    The `label` has the time, name and identity that it is to seal.
    """
    try:
        data = read_image_file(file)
        picture = imagefiles.read(data)
        preamble = replace(label, metadata=picture.metadata, size=len(data))
        source = Source(picture, preamble, data, settings.keep_bytes or not picture.rebuildable, settings.embed_model)
        return [protect(source, settings, threads)], None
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


def parse_floor(floor: float | str | None) -> int | None:
    """The mark for a number of dB, "whole" or "none"."""
    if floor is None or str(floor) in ("whole", "none"):
        return {"whole": WHOLE, "none": NO_FLOOR}.get(str(floor))
    with suppress(ValueError):
        if 0 <= (decibels := float(str(floor))) < 1e3:  # As text, True and arrays are no numbers.
            return mark_reaching(decibels)
    raise UsageError(f"{floor!r} is not a floor", "give a PSNR in dB, whole or none")


def _as_image(image: object) -> NDArray[Any]:
    hint = "give numbers of shape (height, width) or (height, width, channels), or a path"
    if (mode := str(getattr(image, "mode", ""))) in _PILLOW_MODES:
        raise UsageError(f"an array of a Pillow image in mode {mode} loses its colours", "give its path, or convert it")
    if np.ma.is_masked(image):
        raise UsageError("the array's mask would be lost", "fill it, or add the mask as a channel")
    try:
        array = np.asarray(image)
    except ValueError:
        raise UsageError("the image's rows differ in length", hint) from None
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "biufc":
        raise UsageError(f"an array of shape {array.shape} and type {array.dtype} is not an image", hint)
    return array


def _encrypt_array(array: NDArray[Any], settings: Settings, threads: int) -> bytes:
    try:
        picture = imagefiles.from_array(array)
    except ImageError:
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        return b"".join(stored.store(file, Preamble(), settings.readers))
    source = Source(picture, Preamble(metadata=picture.metadata), embed_model=settings.embed_model)
    return protect(source, settings, threads)


def protect(source: Source, settings: Settings, threads: int) -> bytes:
    model = builtin_model() if settings.model is None else models.checked(settings.model)
    floor = source.picture.floor if settings.floor is None else settings.floor
    header, seal = new_seal(Header(model.scheme, shape_of(source.picture.samples), model.id, floor), settings.readers)
    marks, layers = scheme_named(model.scheme).protect(source, model, seal, threads)
    return join(header, marks, layers)
