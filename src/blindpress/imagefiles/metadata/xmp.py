"""Taking properties out of an XMP packet, with every other byte unchanged."""

import re
from collections.abc import Iterable
from contextlib import suppress
from xml.parsers import expat

from blindpress.codec.jpeg.syntax.edits import Edit, edited

# Pointers to what a phone stores beside a picture. Every property in these namespaces is one.
_OF_ATTACHMENTS = (
    r"http://ns\.google\.com/photos/(1\.0/(container|depthmap|image|audio)|dd/1\.0)\b"
    r"|http://ns\.adobe\.com/(hdr-gain-map/|xmp/note/)"
    r"|http://ns\.apple\.com/(HDRGainMap|pixeldatainfo)/"
)
# Makers' own namespaces hold these among other properties.
OF_A_VIDEO = r"\S+/camera/? (MotionPhoto|MicroVideo|OLivePhoto|VideoLength)"
_POINTERS = re.compile(f"{_OF_ATTACHMENTS}|{OF_A_VIDEO}")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_START_TAG = re.compile(rb"<[^\s/>]+(?:" + _ATTRIBUTE.pattern + rb")*+\s*/?>")


def without_pointers(xmp: bytes) -> bytes:
    """Without the pointers to a video, a gain map, a depth map, sound or extended XMP.

    A file that is written from the samples has none of those, and a gallery would look for them in its last bytes.
    A map or sound whose data is in the packet stays.
    """
    found = Properties(xmp, _POINTERS)
    with_data = {name[0] for name, _ in found.cuts if name[1:2] == ["Data"]}
    return edited(xmp, outermost(cut for name, cut in found.cuts if name[0] not in with_data))


def without(xmp: bytes, names: re.Pattern[str]) -> bytes:
    return edited(xmp, outermost(cut for _, cut in Properties(xmp, names).cuts))


def outermost(cuts: Iterable[Edit]) -> list[Edit]:
    """In order, without those that lie inside others."""
    kept = list[Edit]()
    for cut in sorted(cuts):
        kept += [cut] if not kept or cut.start >= kept[-1].end else []
    return kept


class Properties:
    """Where the properties lie whose `names` match. A name is a namespace, an own name and a prefix, between spaces."""

    def __init__(self, xmp: bytes, names: re.Pattern[str]) -> None:
        self.cuts: list[tuple[list[str], Edit]] = []
        self.end = 0  # of the outermost element; 0 if the packet can't be parsed that far
        self._xmp, self._names, self._open = xmp, names, list[re.Match[bytes]]()
        self._parser = expat.ParserCreate(namespace_separator=" ")
        self._parser.namespace_prefixes = True
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        with suppress(expat.ExpatError, LookupError, ValueError):  # Other bytes often follow a packet.
            self._parser.Parse(xmp, True)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if (tag := _START_TAG.match(self._xmp, self._parser.CurrentByteIndex)) is None:
            raise ValueError("the packet is not plain UTF-8")
        self._open.append(tag)
        spans = {found[1]: found.span() for found in _ATTRIBUTE.finditer(self._xmp, *tag.span())}
        for attribute in (attribute.split(" ") for attribute in filter(self._names.match, attributes)):
            self.cuts.append((attribute, Edit(*spans[":".join(attribute[:0:-1] or attribute).encode()])))

    def _end(self, name: str) -> None:
        tag = self._open.pop()
        end = tag.end() if tag[0].endswith(b"/>") else self._xmp.index(b">", self._parser.CurrentByteIndex) + 1
        self.end = 0 if self._open else end
        if self._names.match(name):
            self.cuts.append((name.split(" "), Edit(tag.start(), end)))
