"""When a picture or a video was taken, and how it is rated, as its owner's other programs show them.

A date is the time on the clock where it was taken. Where a file gives only UTC, it is the time on this machine's clock.
"""

from typing import BinaryIO

from blindpress.errors import Error
from blindpress.imagefiles.metadata.dating.clues import Clues
from blindpress.imagefiles.metadata.dating.containers import clues_in
from blindpress.imagefiles.metadata.dating.dated import Dated, combined
from blindpress.imagefiles.metadata.dating.names import of_name, takeout_sidecars
from blindpress.imagefiles.metadata.pages import decode
from blindpress.imagefiles.window import Window

__all__ = ["Dated", "combined", "of_file", "of_name", "of_sealed", "takeout_sidecars"]


def of_file(file: BinaryIO) -> Dated:
    """From a seekable file of any kind, XMP and Takeout sidecars too. Its position changes."""
    return clues_in(Window.of(file)).verdict()


def of_sealed(metadata: bytes, dimensions: tuple[int, ...]) -> Dated:
    """From what is sealed beside an image's samples."""
    clues = Clues()
    try:
        clues.add_page(decode(metadata, dimensions).pages[0])
    except Error:
        return Dated()
    return clues.verdict()
