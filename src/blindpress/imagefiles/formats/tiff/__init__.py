"""TIFF and BigTIFF."""

from blindpress.imagefiles.formats.tiff.pyramid import write
from blindpress.imagefiles.formats.tiff.reader import read
from blindpress.imagefiles.formats.tiff.wrapping import emptied, refilled, sample_map
from blindpress.imagefiles.formats.tiff.writer import rebuild

__all__ = ["emptied", "read", "rebuild", "refilled", "sample_map", "write"]
