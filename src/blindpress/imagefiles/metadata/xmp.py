"""Reading, changing and taking out the properties of an XMP packet, with every other byte unchanged."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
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
_QUOTED = re.compile(rb"""["']\s*+([^"']*+)["']$""")
_TEXT = re.compile(rb">\s*+([^<>]++)(?=<)")
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NO_PROPERTIES = b'<rdf:Description rdf:about=""/>'
_EMPTY = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="%s">%s</rdf:RDF></x:xmpmeta>' % (
    _RDF.encode(),
    _NO_PROPERTIES,
)
_DESCRIPTION = re.compile(f"{_RDF} Description rdf$")


class Value(NamedTuple):
    name: str  # the property's own
    text: bytes
    start: int  # in the packet

    def changed(self, text: bytes) -> Edit:
        return Edit(self.start, self.start + len(self.text), text)


def values(xmp: bytes, names: re.Pattern[str]) -> list[Value]:
    """Of the properties whose names match, in their order. One that is a list has several."""
    cuts = Properties(xmp, names).cuts if xmp else []
    own_names = {cut: name[min(1, len(name) - 1)] for name, cut in cuts}
    found = []
    for cut in outermost(own_names):
        pattern = _TEXT if xmp.startswith(b"<", cut.start) else _QUOTED
        for each in pattern.finditer(xmp, cut.start, cut.end):
            found.append(Value(own_names[cut], each[1].rstrip(), each.start(1)))
    return found


def with_description(xmp: bytes, attributes: dict[str, str], elements: str) -> bytes:
    """With these too, in its first description: some phones read no other. A packet that has none is replaced."""
    starts = [cut.start for _, cut in Properties(xmp, _DESCRIPTION).cuts]
    if not starts:
        return with_description(_EMPTY, attributes, elements)
    tag = _START_TAG.match(xmp, min(starts))
    assert tag
    own = {found[1].decode(errors="replace"): found[2][1:-1] for found in _ATTRIBUTE.finditer(tag[0])}
    if any(own.get(name, value.encode()) != value.encode() for name, value in attributes.items()):
        return with_description(xmp[: tag.start()] + _NO_PROPERTIES + xmp[tag.start() :], attributes, elements)
    listed = "".join(f' {name}="{value}"' for name, value in attributes.items() if name not in own)
    opened = tag[0].removesuffix(b">").removesuffix(b"/") + f"{listed}>{elements}".encode()
    closed = b"</rdf:Description>" if tag[0].endswith(b"/>") else b""
    return xmp[: tag.start()] + opened + closed + xmp[tag.end() :]


def without_pointers(xmp: bytes) -> bytes:
    """Without the pointers to a video, a gain map, a depth map, sound or extended XMP.

    They are untrue of a file that is written from the samples, and a gallery would look in its last bytes.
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
