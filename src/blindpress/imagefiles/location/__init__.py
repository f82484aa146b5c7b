"""Taking the place where a picture was made out of its file. No coded pixel changes.

What is known to name a place goes, and so does what can't be looked into: makers' own data, and a video beside the
picture. docs/images.md has the list. Most of it is overwritten where it lies, so that the file's offsets stay true.
"""

from collections.abc import Callable, Sequence

from blindpress.errors import Error, ImageError, LimitError
from blindpress.format.wire import Buffer
from blindpress.imagefiles import formats
from blindpress.imagefiles.location import boxed, chunked, jpeg, tiff

# Each overwrites parts of a file, and returns the pieces to keep; or raises ImageError.
_CLEANERS: dict[str, Callable[[bytearray], Sequence[Buffer]]] = {
    "jpeg": jpeg.clean_file,
    "tiff": tiff.clean_file,
    "png": chunked.clean_png,
    "webp": chunked.clean_webp,
    "gif": chunked.clean_gif,
    "heic": boxed.clean_heif,
    "avif": boxed.clean_heif,
    "jpeg2000": boxed.clean_jpeg2000,
    "jpegxl": boxed.clean_jpegxl,
    "bmp": lambda file: [file],  # These have no place for tags.
    "pnm": lambda file: [file],
}


class LocationError(Error):
    """A file may say where it was made, and that can't be taken out."""

    def __init__(self, reason: str, hint: str = "leave it out, or restore it with its location") -> None:
        super().__init__(f"its location can't be removed: {reason}", hint)


def _format_of(start: bytes) -> str:
    found = formats.recognise(start[:4096])
    if found and found.name == "dicom":
        raise LocationError("a DICOM file names its clinic in many tags", "choose --format png, which has none of them")
    if found is None or found.name not in _CLEANERS:
        raise LocationError("it is not an image of a kind whose tags blindpress knows")
    return found.name


def without_location(data: bytes) -> bytes:
    clean, file = _CLEANERS[_format_of(data)], bytearray(data)
    try:
        kept = clean(file)
    except (ImageError, LimitError) as error:
        raise LocationError(str(error)) from error
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Any field may have any value.
        raise LocationError("the image is damaged") from error
    return b"".join(kept)
