"""XMP's pointers to what a phone stores beside a picture: a video, a gain map, a depth map, sound, extended XMP.

A file that is written from the samples has none of those, and a gallery would look for them in its last bytes.
"""

import re
from contextlib import suppress
from xml.parsers import expat

from blindpress.codec.jpeg.syntax.edits import Edit, edited

# Every property in these namespaces describes such a thing.
_OF_ATTACHMENTS = re.compile(
    r"http://ns\.google\.com/photos/(1\.0/(container|depthmap|image|audio)|dd/1\.0)\b"
    r"|http://ns\.adobe\.com/(hdr-gain-map/|xmp/note/)"
    r"|http://ns\.apple\.com/(HDRGainMap|pixeldatainfo)/"
)
# Makers' own namespaces hold these among other properties.
_OF_A_VIDEO = re.compile(r"\S+/camera/? (MotionPhoto|MicroVideo|OLivePhoto|VideoLength)")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_START_TAG = re.compile(rb"<[^\s/>]+(?:" + _ATTRIBUTE.pattern + rb")*+\s*/?>")


def without_pointers(xmp: bytes) -> bytes:
    """The packet, with every other byte unchanged. A map or sound whose data is in the packet stays."""
    found = _Pointers(xmp)
    with suppress(expat.ExpatError, LookupError, ValueError):  # Bytes often follow a packet; its pointers are found.
        found.parser.Parse(xmp, True)
    cuts = list[Edit]()
    for cut in sorted(cut for namespace, cut in found.cuts if namespace not in found.with_data):
        cuts += [cut] if not cuts or cut.start >= cuts[-1].end else []  # Otherwise it lies inside the one before.
    return edited(xmp, cuts)


class _Pointers:
    """Where each lies. expat names a property by its namespace, its own name and its prefix, with spaces between."""

    def __init__(self, xmp: bytes) -> None:
        self.cuts: list[tuple[str, Edit]] = []
        self.with_data: set[str] = set()
        self._xmp, self._open = xmp, list[re.Match[bytes]]()
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.namespace_prefixes = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if (tag := _START_TAG.match(self._xmp, self.parser.CurrentByteIndex)) is None:
            raise ValueError("the packet is not plain UTF-8")
        self._open.append(tag)
        spans = {found[1]: found.span() for found in _ATTRIBUTE.finditer(self._xmp, *tag.span())}
        for attribute in filter(_points, attributes):
            _, own, prefix = attribute.split(" ")
            self._cut(attribute, *spans[f"{prefix}:{own}".encode()])

    def _end(self, name: str) -> None:
        tag = self._open.pop()
        if _points(name):
            empty = tag[0].endswith(b"/>")
            self._cut(
                name, tag.start(), tag.end() if empty else self._xmp.index(b">", self.parser.CurrentByteIndex) + 1
            )

    def _cut(self, name: str, start: int, end: int) -> None:
        namespace, own, *_ = name.split(" ")
        self.cuts.append((namespace, Edit(start, end)))
        if own == "Data":
            self.with_data.add(namespace)


def _points(name: str) -> bool:
    return bool(_OF_ATTACHMENTS.match(name) or _OF_A_VIDEO.match(name))
