"""A marker in a file that blindpress wrote, where readers pass over it. Its meaning is the caller's.

It comes at the end. But phones find a JPEG's attachments from its end, so such a file has room for it at its start.
"""

import os
import re
import struct
import zlib
from typing import BinaryIO

from blindpress.imagefiles import formats

MOST_BYTES = 64
END_BYTES = 128  # at either end of a file, within which a marker lies

_SIGNATURE = b"blindpress restored\0"
_ROOM_BYTES = len(_SIGNATURE) + 1 + MOST_BYTES
_ROOM_SEGMENT = b"\xff\xef" + (2 + _ROOM_BYTES).to_bytes(2)  # an APP15
_BEFORE_ROOM = re.compile(rb"\xff\xd8(\xff\xe0\0\x10.{14})?", re.DOTALL)  # JFIF's segment must come first.
_PNG_END = 12  # the bytes of IEND
_TRANSFER_SYNTAX = re.compile(rb"\x02\0\x10\0UI..1\.2\.840\.10008\.1\.2(\.1|\.2|)\0", re.DOTALL)
# DICOM's Data Set Trailing Padding, up to its length, by the end of the transfer syntax's UID.
_PADDING = {
    b"": (b"\xfc\xff\xfc\xff", "<"),
    b".1": (b"\xfc\xff\xfc\xffOB\0\0", "<"),
    b".2": (b"\xff\xfc\xff\xfcOB\0\0", ">"),
}


def with_room(jpeg: bytes) -> bytes:
    """A JPEG with a segment of zeros that a marker can fill, so that no offset in the file changes."""
    start = _BEFORE_ROOM.match(jpeg)
    assert start
    return start[0] + _ROOM_SEGMENT + bytes(_ROOM_BYTES) + jpeg[start.end() :]


def with_marker(data: bytes, marker: bytes) -> bytes:
    """A JPEG, PNG, TIFF or DICOM file that `write` gave, with a marker of up to 64 bytes. Other files get none."""
    if not 0 < len(marker) <= MOST_BYTES:
        raise ValueError(f"a marker has 1 to {MOST_BYTES} bytes")
    room = _room_in(data)
    if room:
        content = _SIGNATURE + bytes([len(marker)]) + marker
        return data[: room.start] + content.ljust(_ROOM_BYTES, b"\0") + data[room.stop :]
    framed, following = _framed(data, marker)
    view, place = memoryview(data), len(data) - following
    return b"".join([view[:place], framed, view[place:]])


def marker_in(ends: bytes) -> bytes | None:
    """What seems to be a marker, in a file or in its first and last END_BYTES."""
    room = _room_in(ends)
    _, signature, rest = (ends[room] if room else ends[-END_BYTES:]).partition(_SIGNATURE)
    return rest[1 : 1 + rest[0]] if signature and rest and 0 < rest[0] < len(rest) else None


def marker_of(file: BinaryIO) -> bytes | None:
    """The same, of a seekable file."""
    file.seek(0)
    start = file.read(END_BYTES)
    file.seek(max(file.seek(0, os.SEEK_END) - END_BYTES, len(start)))
    return marker_in(start + file.read(END_BYTES))


def without_marker(data: bytes) -> tuple[bytes, bytes] | None:
    """The file and the marker that `with_marker` was given, if that is what made `data`."""
    if (marker := marker_in(data)) is None:
        return None
    room = _room_in(data)
    if room:
        unmarked = data[: room.start] + bytes(_ROOM_BYTES) + data[room.stop :]
        return (unmarked, marker) if with_marker(unmarked, marker) == data else None
    framed, following = _framed(data, marker)
    end = len(data) - following
    if not framed or not data.endswith(framed, 0, end):
        return None
    return b"".join([memoryview(data)[: end - len(framed)], data[end:]]), marker


def _room_in(data: bytes) -> slice | None:
    start = _BEFORE_ROOM.match(data)
    if not start or not data.startswith(_ROOM_SEGMENT, start.end()):
        return None
    at = start.end() + len(_ROOM_SEGMENT)
    return slice(at, at + _ROOM_BYTES) if data.startswith((_SIGNATURE, bytes(_ROOM_BYTES)), at) else None


def _framed(data: bytes, marker: bytes) -> tuple[bytes, int]:
    """What is put into the file, and how many of the file's bytes follow it."""
    found, content = formats.recognise(data[:4096]), _SIGNATURE + bytes([len(marker)]) + marker
    name = found.name if found else None
    if name == "png":  # a private chunk, which editors must not copy
        chunk = b"bpRS" + content
        return len(content).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4), _PNG_END
    if name == "dicom" and (syntax := _TRANSFER_SYNTAX.search(data, 0, 4096)):
        (tag, order), content = _PADDING[syntax[1]], content + bytes(len(content) % 2)
        return tag + struct.pack(order + "I", len(content)) + content, 0
    return content if name in ("jpeg", "tiff") else b"", 0
