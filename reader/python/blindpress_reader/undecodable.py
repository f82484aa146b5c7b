"""Doing without Pillow and libheif, which decode a source's own bytes and a HEIC's gain map."""

from dataclasses import replace
from typing import Any, BinaryIO

from blindpress import imagefiles
from blindpress.format.container import Index
from blindpress.owner.opening import Opened, Opener, read_preamble
from blindpress.viewer import pictures
from blindpress.viewer.health import Reading

_FORMATS = ("avif", "bmp", "gif", "heic", "webp")


class Painter(pictures.Painter):
    """Draws a whole file of those formats from its lossy layers."""

    def _decode(self, reading: Reading, file: BinaryIO, index: Index, count: int, *others: Any) -> pictures.Decoded:
        if (
            count > 1
            and index.header.kept
            and index.keeping(count).whole
            and _is_undecodable(file, index, reading.opener)
        ):
            count -= 1
        return super()._decode(reading, file, index, count, *others)


class _Opener(Opener):
    def open(self, file: BinaryIO, **options: Any) -> Opened:
        opened = super().open(file, **options)
        if opened.index.whole or not _is_undecodable(file, Index.of(file), self):
            return opened
        return replace(opened, content=replace(opened.content, attachments=()))


def to_be_saved(reading: Reading) -> Reading:
    """A shrunk picture of those formats comes without its attachments."""
    opener = reading.opener
    return replace(reading, opener=_Opener(opener.key, opener.find_model, opener.threads))


def _is_undecodable(file: BinaryIO, index: Index, opener: Opener) -> bool:
    return imagefiles.source_format(read_preamble(file, opener.key, index).metadata) in _FORMATS
