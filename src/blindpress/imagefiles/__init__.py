"""Image files and arrays, to and from the samples that the coder takes and the metadata that is sealed beside them."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindpress.codec.samples import Samples
from blindpress.errors import DamagedImageError, Error, ImageError, LimitError, UsageError
from blindpress.imagefiles import arrays, convert, formats, memory
from blindpress.imagefiles.attachments.parts import Found, Part
from blindpress.imagefiles.formats import Holds
from blindpress.imagefiles.marker import END_BYTES, marker_in, marker_of, with_marker, without_marker
from blindpress.imagefiles.metadata.comparing import is_described_by
from blindpress.imagefiles.metadata.facts import PictureFacts, facts_of
from blindpress.imagefiles.metadata.pages import decode, plain_metadata, source_of
from blindpress.imagefiles.metadata.regions import upright_sidecar
from blindpress.imagefiles.picture import Picture, assemble
from blindpress.imagefiles.rendition import Rendition, checked_fit, rendition_of
from blindpress.imagefiles.wrapper import Wrapper, rewrapped, wrapper_of
from blindpress.imagefiles.writing import fits_png, for_screen, format_named, known_format, one_line, write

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
    "marker_of",
    "parts_in",
    "plain_metadata",
    "read",
    "rendition_of",
    "rewrapped",
    "source_format",
    "stored_orientation",
    "to_array",
    "upright_sidecar",
    "with_marker",
    "without_location",
    "without_marker",
    "wrapper_of",
    "write",
]

for _library in ("imagecodecs", "tifffile"):  # they log harmless quirks of files, which Python would print
    logging.getLogger(_library).addHandler(logging.NullHandler())


def from_array(array: ArrayLike, tags_from: object = None) -> Picture:
    """The picture in an (H, W), (H, W, C) or (frames, H, W, C) array of bools, or of integers that fit in 16 bits.

    ImageError says why it can only be stored verbatim. Too many channels are a UsageError: its axes are in doubt.
    If it is to take `tags_from` a Pillow image, it gets that one's orientation, profile, EXIF and XMP.
    """
    try:
        return arrays.picture_of(np.asarray(array), **arrays.tags_of(tags_from))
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
    """The picture in an image file. `ImageError` says why the file can only be stored verbatim; MemoryError doesn't."""
    source = formats.recognise(data[:4096])
    if source is None:
        raise ImageError("it is not an image of a kind that blindpress reads")
    module = source.module
    try:
        document = memory.blaming_memory_first(module.read, data)
        if Holds.COLOUR_CODES in convert.needs(document.frames) and not fits_png(document.frames):
            raise ImageError("no format that blindpress writes holds both its frames and its HDR colours")
        found = _found_in(data, source)
        first, *others = document.frames
        frames = [first.changed(parts=int(found.parts)), *others]
        picture = assemble(replace(document, frames=frames), source.number, source.floor)
        return replace(picture, attachments=found.attachments)
    except LimitError as error:
        raise ImageError(str(error)) from error
    except (Error, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for bad data, and lets Python's through too
        raise DamagedImageError(f"the image is damaged ({one_line(error)})") from error


def parts_in(data: bytes) -> Part:
    """What a file holds beside its picture."""
    return _found_in(data, formats.recognise(data[:4096])).parts


def _found_in(data: bytes, source: formats.Format | None) -> Found:
    if source is None or source.name not in ("jpeg", "heic", "avif"):
        return Found()
    from blindpress.imagefiles.attachments import finding

    try:
        return finding.in_jpeg(data) if source.name == "jpeg" else finding.in_heif(data)
    except ImageError:  # The picture may be sound, whatever follows it.
        return Found()


def stored_orientation(metadata: bytes, dimensions: tuple[int, ...]) -> int:
    """As in EXIF: the turn by which a file that is written from the samples differs from the source."""
    page = decode(metadata, dimensions).pages[0]
    return page.turned_from if page.orientation == 1 else page.orientation


def to_array(samples: Samples, metadata: bytes, *, whole: bool, rendition: Rendition | None = None) -> NDArray[Any]:
    """The picture, upright. One that came from an array has that array's shape and dtype.

    With a `rendition`, from `rendition_of`, the samples may be just those that it asks for, and reduced.
    """
    rendition = (rendition or rendition_of(metadata, samples.shape)).for_samples(samples)
    return arrays.array_of(rendition, samples, whole=whole)


def without_location(data: bytes) -> bytes:
    """An image, a video or a sidecar, with no GPS position or place's name in its tags, and the same picture.

    Raises Error, with the reason, for a file that can't be cleaned.
    """
    from blindpress.imagefiles import location

    return location.without_location(data)


def source_format(metadata: bytes) -> str | None:
    """The name of the format that was read; None for an array."""
    source = formats.BY_NUMBER.get(source_of(metadata))
    return source.name if source else None


def extension(format: str) -> str:
    """The usual one, with its dot."""
    return formats.BY_NAME[format].extensions[0]
