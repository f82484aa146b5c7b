"""Image files and arrays, to and from the samples that the coder takes and the metadata that is sealed beside them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindpress.codec.samples import Samples
from blindpress.errors import DamagedImageError, Error, ImageError, LimitError, UsageError
from blindpress.imagefiles import arrays, convert, formats, memory
from blindpress.imagefiles.formats import Format, Holds
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.marker import END_BYTES, marker_in, with_marker, without_marker
from blindpress.imagefiles.metadata import chunks, colour_codes, tiff_tags, xmp
from blindpress.imagefiles.metadata.comparing import is_described_by
from blindpress.imagefiles.metadata.facts import PictureFacts, facts_of
from blindpress.imagefiles.metadata.pages import plain_metadata, source_of
from blindpress.imagefiles.picture import Picture, assemble, take_apart
from blindpress.imagefiles.rendition import Rendition, checked_fit, rendition_of
from blindpress.imagefiles.wrapper import Wrapper, rewrapped, wrapper_of

__all__ = [
    "END_BYTES",
    "Picture",
    "PictureFacts",
    "Rendition",
    "Wrapper",
    "checked_fit",
    "extension",
    "facts_of",
    "for_screen",
    "format_named",
    "format_of",
    "from_array",
    "is_described_by",
    "known_format",
    "marker_in",
    "plain_metadata",
    "read",
    "rendition_of",
    "rewrapped",
    "source_format",
    "to_array",
    "with_marker",
    "without_location",
    "without_marker",
    "wrapper_of",
    "write",
]

_PNG, _JPEG, _TIFF, _DICOM = (formats.BY_NAME[name] for name in ("png", "jpeg", "tiff", "dicom"))
_LONGEST_PNG_SIDE = 1_000_000  # libpng's limit

for _library in ("imagecodecs", "tifffile"):  # they log harmless quirks of files, which Python would print
    logging.getLogger(_library).addHandler(logging.NullHandler())


def from_array(array: ArrayLike) -> Picture:
    """The picture in an (H, W), (H, W, C) or (frames, H, W, C) array of bools, or of integers that fit in 16 bits.

    ImageError says why the array can only be stored whole. Too many channels are a UsageError: its axes are in doubt.
    """
    try:
        return arrays.picture_of(np.asarray(array))
    except LimitError as error:
        raise ImageError(str(error), error.hint) from error
    except UsageError:
        raise
    except ValueError as error:
        raise ImageError(f"this is not an array of samples ({error})") from error


def format_of(start: bytes) -> str | None:
    """The format of a file that starts so, if it is worth loading. 4 kB are enough."""
    found = formats.recognise(start[:4096])
    return found.name if found else None


def read(data: bytes) -> Picture:
    """The picture in an image file. `ImageError` says why the file can only be stored whole; MemoryError doesn't."""
    source = formats.recognise(data[:4096])
    if source is None:
        raise ImageError("it is not an image of a kind that blindpress reads")
    module = source.module
    try:
        document = memory.blaming_memory_first(module.read, data)
        if Holds.COLOUR_CODES in convert.needs(document.frames) and not _fits_png(document.frames):
            raise ImageError("no format that blindpress writes holds both its frames and its HDR colours")
        return assemble(document, source.number, source.floor)
    except LimitError as error:
        raise ImageError(str(error)) from error
    except (Error, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for bad data, and lets Python's through too
        raise DamagedImageError(f"the image is damaged ({_one_line(error)})") from error


def to_array(samples: Samples, metadata: bytes, *, whole: bool, rendition: Rendition | None = None) -> NDArray[Any]:
    """The picture, upright. One that came from an array has that array's shape and dtype.

    With a `rendition`, from `rendition_of`, the samples may be just those that it asks for, and reduced.
    """
    rendition = (rendition or rendition_of(metadata, samples.shape)).for_samples(samples)
    return arrays.array_of(rendition, samples, whole=whole)


def write(
    samples: Samples,
    metadata: bytes,
    *,
    whole: bool,
    format: str | None = None,
    psnr: float | None = None,
    coded_bytes: int | None = None,
    rendition: Rendition | None = None,
) -> tuple[bytes, str]:
    """An image file, and its format's name. With no `format`, a lossless one that holds everything.

    A whole, rebuildable picture is rebuilt. A shrunk DICOM records `psnr` and the ratio that `coded_bytes` gives.
    A `rendition` may have a `fit`, but no frames or region; the samples may then be reduced.
    """
    rendition = (rendition or rendition_of(metadata, samples.shape)).for_samples(samples)
    described = rendition.described
    source, target = formats.BY_NUMBER.get(described.source), formats.BY_NAME[known_format(format)] if format else None
    if whole and not rendition.fit and described.rebuildable and source in (_PNG, _TIFF) and target in (None, source):
        with _writing(source):
            return source.module.rebuild(take_apart(samples, described.pages)), source.name
    if rendition.fit and target is _DICOM:
        raise Error("a DICOM file can't be resized, since its tags measure it in pixels", "choose png or tiff")
    frames = _upright_frames(rendition, samples, whole)
    target = target or _lossless_format(frames, None if rendition.fit and source is _DICOM else source)
    with _writing(target):
        frames = convert.fitted(frames, target)
        if target is _DICOM and not whole:
            return target.module.write_shrunk(frames, psnr, coded_bytes), target.name
        return target.module.write(frames), target.name


def for_screen(
    samples: Samples,
    metadata: bytes,
    *,
    whole: bool,
    side: int | None = None,
    dimensions: tuple[int, ...] | None = None,
    frame: int = 0,
    quick: bool = False,
) -> bytes:
    """One frame as an 8-bit PNG, upright and at most `side` pixels each way. For looking, not for keeping.

    The samples may be reduced from a block of these `dimensions`, and may be those of that frame alone.
    With no `side`, they keep their size. If it is to be `quick`, an opaque picture is a JPEG: `format_of` tells which.
    """
    from blindpress.imagefiles import screen

    rendition = rendition_of(metadata, dimensions or samples.shape, frames=frame).of_one_page(side)
    (drawn,) = _upright_frames(rendition.for_samples(samples, enlarge=False), samples, whole)
    with _writing(_PNG):
        return screen.saved(screen.shown(drawn), quick=quick)


def without_location(data: bytes) -> bytes:
    """An image file, with no GPS position or place's name in its tags, and the same picture.

    Raises Error, with the reason, for a file that can't be cleaned. A video or anything else that is no image is
    refused by its first 4 kB, so those are all that need be given.
    """
    from blindpress.imagefiles import location

    return location.without_location(data)


def source_format(metadata: bytes) -> str | None:
    """The name of the format that was read; None for an array."""
    source = formats.BY_NUMBER.get(source_of(metadata))
    return source.name if source else None


def format_named(name: str) -> str | None:
    """A format's name, from that or an extension: "JPG" and ".jpeg" give "jpeg"."""
    found = formats.BY_NAME.get(name.lower().lstrip("."))
    return found.name if found else None


def extension(format: str) -> str:
    """The usual one, with its dot."""
    return formats.BY_NAME[format].extensions[0]


def known_format(name: str) -> str:
    """As `format_named`, for a name that a user gave."""
    if (known := format_named(str(name))) is None:
        written = ", ".join(sorted(entry.name for entry in formats.FORMATS if entry.holds))
        raise UsageError(f"{name!r} is not an image format", f"choose one of {written}")
    return known


def _upright_frames(rendition: Rendition, samples: Samples, whole: bool) -> list[ImageFrame]:
    source, drawn = (
        formats.BY_NUMBER.get(rendition.described.source),
        zip(rendition.draw(samples, whole=whole), rendition.order, strict=True),
    )
    return [
        convert.upright(rendition.with_true_sizes(_lifted(frame, source), number)) for frame, number in drawn if frame
    ]


def _lifted(frame: ImageFrame, source: Format | None) -> ImageFrame:
    """`frame`, with tags that are true in any new file. PNG's and TIFF's are kept in their own form until now."""
    page = tiff_tags.lifted(frame.page) if source is _TIFF else chunks.lifted(frame.page)
    if source in (_JPEG, _TIFF):  # In other formats, the container names the colours and EXIF's word is ignored.
        page = colour_codes.with_profile_from_exif(page)
    return ImageFrame(frame.pixels, replace(page, xmp=xmp.without_pointers(page.xmp)) if page.xmp else page)


def _lossless_format(frames: list[ImageFrame], source: Format | None) -> Format:
    if source in (_TIFF, _DICOM):
        return source
    return _PNG if _fits_png(frames) else _TIFF


def _fits_png(frames: list[ImageFrame]) -> bool:
    return convert.needs(frames) in _PNG.holds and max(frames[0].pixels.shape) <= _LONGEST_PNG_SIDE


@contextmanager
def _writing(target: Format) -> Iterator[None]:
    try:
        yield
    except (Error, ImportError, MemoryError):
        raise
    except Exception as error:  # a format's own limits, or forged metadata that a library refuses
        raise Error(f"this can't be written as {target.name} ({_one_line(error)})", "choose another format") from error


def _one_line(error: Exception) -> str:
    """A library's message may quote the file, so it is cut short and made printable."""
    return "".join(c if c.isprintable() else " " for c in str(error).partition("\n")[0][:200]) or type(error).__name__
