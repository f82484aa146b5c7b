"""One JPEG file of a picture and what goes with it, as Android writes it and phones read it.

    picture | gain map | other views | video

The picture lists the other images in a multi-picture index (CIPA DC-007), and the gain map and the video in its XMP.
Readers find the video by its distance from the end, so nothing may follow it.
"""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from blindpress.codec.jpeg.syntax.markers import segments
from blindpress.errors import Error
from blindpress.format.attachments import GAIN_MAP, VIDEO, Attachment
from blindpress.imagefiles import marker
from blindpress.imagefiles.attachments import gain_map
from blindpress.imagefiles.formats import jpeg
from blindpress.imagefiles.metadata import ifd, xmp
from blindpress.imagefiles.metadata.pages import Page

_ADDED_BYTES = 1500  # more than the picture's tags grow by
_VERSION, _COUNT, _ENTRIES, _NUMBER = 0xB000, 0xB001, 0xB002, 0xB101  # the index's tags
_PRIMARY, _DISPARITY, _REPRESENTATIVE = 0x030000, 0x020002, 0x20000000  # in an entry's attribute
_MOMENT = re.compile(r"\S+/camera/? (MotionPhoto|MicroVideo)PresentationTimestampUs( |$)")
_GOOGLE = "http://ns.google.com/photos/1.0/"


@dataclass(frozen=True)
class Bundle:
    """What follows the picture."""

    gain_map: bytes = b""
    video: bytes = b""
    moment: int = -1  # of the picture in the video, in microseconds, if that is known

    @classmethod
    def of(cls, attachments: Sequence[Attachment], page: Page) -> Self:
        """A gain map that can't be read is left out, and the picture is still restored."""
        by_role = {each.role: each for each in attachments}
        mapped = b""
        if GAIN_MAP in by_role:
            with suppress(Error, ValueError, EOFError, RuntimeError, OSError):  # The last four are the decoders'.
                mapped = gain_map.as_jpeg(by_role[GAIN_MAP], page)
        moments = [value.text for value in xmp.values(page.xmp, _MOMENT) if re.fullmatch(rb"\d{1,18}", value.text)]
        return cls(mapped, by_role[VIDEO].file if VIDEO in by_role else b"", int(moments[0]) if moments else -1)

    @property
    def size(self) -> int:
        """The most that it adds to a picture."""
        own = len(self.gain_map) + len(self.video)
        return own + _ADDED_BYTES if own else 0

    def joined(self, picture: bytes, views: Sequence[bytes] = ()) -> bytes:
        """With the JPEG files of the picture and of its other views."""
        if not (self.size or views):
            return picture
        views = [_with_tags(view, _index(number, [])) for number, view in enumerate(views, 2)]
        if self.size:
            picture = marker.with_room(_announcing(picture, *self._description(sum(map(len, views)))))
        images = [self.gain_map, *views] if self.gain_map else views
        if self.gain_map:
            picture = _with_tags(picture, jpeg.segment(jpeg.APP2, gain_map.ISO + bytes(4)))
        if images:
            picture = _listing(picture, images, is_stereo=len(views) == 1 and not self.gain_map)
        return b"".join([picture, *images, self.video])

    def _description(self, between: int) -> tuple[dict[str, str], str]:
        """XMP's attributes and elements. So many bytes of other views lie `between` the images and the video."""
        attributes = {"xmlns:Container": f"{_GOOGLE}container/", "xmlns:Item": f"{_GOOGLE}container/item/"}
        items = ['Item:Semantic="Primary" Item:Mime="image/jpeg"']
        if self.gain_map:
            attributes |= {"xmlns:hdrgm": gain_map.NAMESPACE, "hdrgm:Version": "1.0"}
            items.append(f'Item:Semantic="GainMap" Item:Mime="image/jpeg" Item:Length="{len(self.gain_map)}"')
        if between:
            items[-1] += f' Item:Padding="{between}"'
        if self.video:
            attributes |= {
                "xmlns:GCamera": f"{_GOOGLE}camera/",
                "GCamera:MotionPhoto": "1",
                "GCamera:MotionPhotoVersion": "1",
                "GCamera:MotionPhotoPresentationTimestampUs": str(self.moment),
            }
            type = "video/quicktime" if self.video[8:12] == b"qt  " else "video/mp4"
            items.append(f'Item:Semantic="MotionPhoto" Item:Mime="{type}" Item:Length="{len(self.video)}"')
        listed = "".join(f'<rdf:li rdf:parseType="Resource"><Container:Item {item}/></rdf:li>' for item in items)
        return attributes, f"<Container:Directory><rdf:Seq>{listed}</rdf:Seq></Container:Directory>"


def _announcing(picture: bytes, attributes: dict[str, str], elements: str) -> bytes:
    """With these in its XMP. If its own packet leaves no room, they go in one before it, which is what phones read."""
    added = jpeg.segment(jpeg.APP1, jpeg.XMP + xmp.with_description(b"", attributes, elements))
    for segment in segments(picture):
        start = segment.start - 4
        if segment.body.startswith(jpeg.XMP):
            packet = xmp.with_description(segment.body.removeprefix(jpeg.XMP), attributes, elements)
            if len(jpeg.XMP + packet) <= jpeg.SEGMENT_BYTES:
                return picture[:start] + jpeg.segment(jpeg.APP1, jpeg.XMP + packet) + picture[segment.end :]
            break
        if segment.marker not in (jpeg.APP0, jpeg.APP1):
            break
    return picture[:start] + added + picture[start:]


def _listing(picture: bytes, images: list[bytes], is_stereo: bool) -> bytes:
    """With an index of itself and of the images that follow it. Offsets count from the index's TIFF header."""
    size = len(picture) + len(_index(1, [(0, 0, 0)] * (1 + len(images))))
    entries = [(_REPRESENTATIVE | _DISPARITY if is_stereo else _PRIMARY, size, 0)]
    offset = size - (_end_of_tags(picture) + 4 + len(jpeg.INDEX))
    for image in images:
        entries.append((_DISPARITY if is_stereo else 0, len(image), offset))
        offset += len(image)
    return _with_tags(picture, _index(1, entries))


def _index(number: int, entries: list[tuple[int, int, int]]) -> bytes:
    """The first image's lists each one's attribute, size and offset. A later view's gives only its number."""
    tags = {_VERSION: ifd.Tag.of(ifd.UNDEFINED, b"0100")}
    if entries:
        tags[_COUNT] = ifd.Tag.of(ifd.LONG, [len(entries)])
        tags[_ENTRIES] = ifd.Tag.of(ifd.UNDEFINED, b"".join(struct.pack(">3I4x", *entry) for entry in entries))
    else:
        tags[_NUMBER] = ifd.Tag.of(ifd.LONG, [number])
    return jpeg.segment(jpeg.APP2, jpeg.INDEX + ifd.header(">") + ifd.serialise(tags, ">"))


def _with_tags(image: bytes, added: bytes) -> bytes:
    at = _end_of_tags(image)
    return image[:at] + added + image[at:]


def _end_of_tags(image: bytes) -> int:
    return next(segment.start - 4 for segment in segments(image) if not jpeg.is_tag(segment))
