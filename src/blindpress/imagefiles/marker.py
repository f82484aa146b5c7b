"""A marker at the end of a file that blindpress wrote, where readers pass over it. Its meaning is the caller's."""

import re
import struct
import zlib

from blindpress.imagefiles import formats

MOST_BYTES = 64
END_BYTES = 128  # of a file, within which a marker lies

_SIGNATURE = b"blindpress restored\0"
_PNG_END = 12  # the bytes of IEND
_TRANSFER_SYNTAX = re.compile(rb"\x02\0\x10\0UI..1\.2\.840\.10008\.1\.2(\.1|\.2|)\0", re.DOTALL)
# DICOM's Data Set Trailing Padding, up to its length, by the end of the transfer syntax's UID.
_PADDING = {
    b"": (b"\xfc\xff\xfc\xff", "<"),
    b".1": (b"\xfc\xff\xfc\xffOB\0\0", "<"),
    b".2": (b"\xff\xfc\xff\xfcOB\0\0", ">"),
}


def with_marker(data: bytes, marker: bytes) -> bytes:
    """A JPEG, PNG, TIFF or DICOM file that `write` gave, with a marker of up to 64 bytes. Other files get none."""
    if not 0 < len(marker) <= MOST_BYTES:
        raise ValueError(f"a marker has 1 to {MOST_BYTES} bytes")
    framed, following = _framed(data, marker)
    view, place = memoryview(data), len(data) - following
    return b"".join([view[:place], framed, view[place:]])


def marker_in(end: bytes) -> bytes | None:
    """What seems to be a marker, in a file or in its last END_BYTES."""
    _, signature, rest = end[-END_BYTES:].partition(_SIGNATURE)
    return rest[1 : 1 + rest[0]] if signature and rest and 0 < rest[0] < len(rest) else None


def without_marker(data: bytes) -> tuple[bytes, bytes] | None:
    """The file and the marker that `with_marker` was given, if that is what made `data`."""
    if (marker := marker_in(data)) is None:
        return None
    framed, following = _framed(data, marker)
    end = len(data) - following
    if not framed or not data.endswith(framed, 0, end):
        return None
    return b"".join([memoryview(data)[: end - len(framed)], data[end:]]), marker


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
