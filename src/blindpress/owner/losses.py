"""What a source holds beside its picture, and a shrunk or converted copy of it doesn't."""

from blindpress import imagefiles
from blindpress.format.container import Index
from blindpress.imagefiles.attachments import gain_map
from blindpress.imagefiles.attachments.parts import ATTACHABLE, Part, announced_in, names_of
from blindpress.imagefiles.metadata import pages
from blindpress.owner.opening import Opened
from blindpress.owner.preamble import Preamble


def lost_parts(opened: Opened, written: bytes) -> list[str]:
    """The names of the source's parts, such as "depth map", that the image file `written` from it lacks."""
    page = _first_page(opened.index, opened.content.preamble)
    parts = _parts_of(page, opened.index) if page else Part.NONE
    return names_of(parts & ~imagefiles.parts_in(written)) if parts else []


def at_risk(index: Index, preamble: Preamble) -> list[str]:
    """The names of what shrinking this file would lose, and storing its source again as a `sealed` file would keep.

    Before format 3, only the picture's own tags tell. So this is a guess, and for an iPhone a cautious one.
    """
    page = _first_page(index, preamble)
    if page is None or not index.whole or (index.header.version >= 3 and not index.header.scrambled):
        return []
    parts = _parts_of(page, index)
    if index.header.version < 3 and gain_map.is_hinted_by(page.exif):
        parts |= Part.GAIN_MAP
    return names_of(parts & ATTACHABLE)


def _first_page(index: Index, preamble: Preamble) -> pages.Page | None:
    """Of a format that phones write."""
    if not index.has_picture or imagefiles.source_format(preamble.metadata) not in ("jpeg", "heic", "avif"):
        return None
    return pages.decode(preamble.metadata, index.header.shape.dimensions).pages[0]


def _parts_of(page: pages.Page, index: Index) -> Part:
    return Part(page.parts) if index.header.version >= 3 else announced_in(page.xmp)
