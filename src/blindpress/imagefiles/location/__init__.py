"""Taking the place where a picture or a video was made out of its file. No coded pixel changes.

What is known to name a place goes, and so does what can't be looked into: makers' own data, and a video beside the
picture. docs/images.md has the list. Most of it is overwritten where it lies, so that the file's offsets stay true.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from blindpress.errors import Error, ImageError, LimitError, StoreError
from blindpress.format import limits
from blindpress.format.wire import Buffer
from blindpress.imagefiles import formats
from blindpress.imagefiles.location import boxed, chunked, jpeg, movie, sidecars, tiff
from blindpress.imagefiles.window import Window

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
_SIDECARS = ((sidecars.XMP_SIGNATURE, sidecars.clean_xmp), (sidecars.TAKEOUT_SIGNATURE, sidecars.clean_takeout))


class LocationError(Error):
    """A file may say where it was made, and that can't be taken out."""

    def __init__(self, reason: str, hint: str = "leave it out, or restore it with its location") -> None:
        super().__init__(f"its location can't be removed: {reason}", hint)


def without_location(data: bytes) -> bytes:
    return b"".join(pieces_without_location(io.BytesIO(data)))


def pieces_without_location(file: BinaryIO) -> Iterable[Buffer]:
    """A seekable file, cleaned. A video is read as its pieces are taken; any refusal comes before that."""
    whole = Window.of(file)
    start = whole[:4096]
    found = formats.recognise(start)
    if found and found.name == "dicom":
        raise LocationError("a DICOM file names its clinic in many tags", "choose --format png, which has none of them")
    with _giving_reasons():
        if found and found.name in _CLEANERS:
            return _CLEANERS[found.name](bytearray(whole[:]))
        if not found and movie.SIGNATURE.match(start):
            return movie.clean_file(whole)
        for signature, clean in _SIDECARS:
            if signature.match(start):
                limits.check("bytes of metadata", len(whole), limits.METADATA_BYTES)
                return clean(bytearray(whole[:]))
    raise LocationError("it is not an image, a video or a sidecar of a kind whose tags blindpress knows")


@contextmanager
def _giving_reasons() -> Iterator[None]:
    try:
        yield
    except (ImageError, LimitError) as error:
        raise LocationError(str(error)) from error
    except (ImportError, MemoryError, OSError, StoreError):
        raise
    except Exception as error:  # Any field may have any value.
        raise LocationError("the file is damaged") from error
