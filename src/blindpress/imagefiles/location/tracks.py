"""Where a video's track has its samples (ISO/IEC 14496-12, 8.7), and whether they may hold a place."""

import re
import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindpress.errors import ImageError
from blindpress.imagefiles.location import tags
from blindpress.imagefiles.metadata import boxes, quicktime

Offsets = NDArray[np.int64]

_SOUND = b"soun"
_HARMLESS = (b"vide", _SOUND, b"auxv", b"tmcd")  # and an auxiliary picture, such as depth; and a time code
_APPLES_KEY = re.compile(rb"com\.apple\.quicktime\.[\w.-]+")
_PLACE = re.compile(tags.NAMES.encode())
_IN_THIS_FILE = 1  # among the flags of a data reference


@dataclass(frozen=True)
class Track:
    number: bytes  # as other tracks refer to it
    handler: bytes  # such as b"vide"
    stays: bool  # whether it is of a kind that is known to hold no place
    table: dict[bytes, memoryview]  # the boxes in its sample table

    @classmethod
    def of(cls, trak: memoryview) -> "Track":
        header = boxes.inside(trak, b"tkhd")
        handler = bytes(boxes.inside(trak, b"mdia", b"hdlr")[8:12])
        information = dict(boxes.walk(boxes.inside(trak, b"mdia", b"minf")))
        table = dict(boxes.walk(information[b"stbl"]))
        references = boxes.walk(boxes.inside(information[b"dinf"], b"dref")[8:]) if b"dinf" in information else ()
        if not all(reference[3] & _IN_THIS_FILE for _, reference in references):
            raise ImageError("it is a video whose frames or sound are in other files")
        if b"saio" in table:
            raise ImageError("it is a video with copy protection")
        stays = handler in _HARMLESS or _is_apples_harmless_metadata(table[b"stsd"])
        return cls(bytes(header[20:24] if header[0] else header[12:16]), handler, stays, table)

    def starts(self) -> Offsets:
        """Of its chunks, which are runs of samples."""
        if b"co64" in self.table:
            return _rows(self.table[b"co64"], ">i8")[:, 0]
        return _rows(self.table[b"stco"], ">u4")[:, 0]

    def ends(self, limits: Offsets) -> Offsets:
        """Of its chunks. `limits` are where the next chunk of any track starts."""
        starts = self.starts()
        first_chunks, samples, _ = _rows(self.table[b"stsc"], ">u4", columns=3).T
        counts = samples[np.searchsorted(first_chunks, np.arange(1, len(starts) + 1), side="right") - 1]
        if b"stsz" not in self.table:
            raise ImageError("it is a video with a rare kind of sample table")
        size = int.from_bytes(self.table[b"stsz"][4:8])
        if not size:
            before = np.insert(np.cumsum(_rows(self.table[b"stsz"][4:], ">u4")), 0, 0)
            last = np.minimum(np.cumsum(counts), len(before) - 1)
            return starts + np.diff(before[last], prepend=0)
        ends = starts + counts * size
        if self.handler == _SOUND and self.table[b"stts"][12:16] == (1).to_bytes(4):
            # In QuickTime's plain sound, a sample is one tick and its stated size may be just 1.
            packet_bytes, packet_samples = _sound_packet(self.table[b"stsd"][16:])
            described = starts + -(-counts // packet_samples) * packet_bytes
            return np.maximum(ends, np.minimum(described, limits))
        return ends


def _rows(box: memoryview, dtype: str, columns: int = 1) -> Offsets:
    """A table, after its version and its count."""
    count = int.from_bytes(box[4:8])
    return np.frombuffer(box, dtype, count * columns, offset=8).reshape(count, columns).astype(np.int64)


def _sound_packet(description: memoryview) -> tuple[int, int]:
    """Its bytes and its samples, from each of the three versions of QuickTime's sound description."""
    version, channels, bits = struct.unpack_from(">8xH6xHH", description)
    packet_bytes = channels * -(-bits // 8)
    packet_samples = 1
    if version == 1:
        packet_samples, packet_bytes = struct.unpack_from(">I4xI", description, 28)
    elif version == 2:
        packet_bytes, packet_samples = struct.unpack_from(">II", description, 56)
    return packet_bytes, max(packet_samples, 1)


def _is_apples_harmless_metadata(descriptions: memoryview) -> bool:
    """An iPhone's timed metadata lists its keys. A Live Photo needs some, and a place has a key of its own."""
    keys = []
    for name, description in boxes.walk(descriptions[8:]):
        if name != b"mebx":
            return False
        for _, key in quicktime.entries(boxes.inside(description[8:], b"keys")):
            keys.append(bytes(boxes.inside(key, b"keyd")[4:]))  # after its namespace
    return bool(keys) and all(_APPLES_KEY.fullmatch(key) and not _PLACE.fullmatch(key) for key in keys)
