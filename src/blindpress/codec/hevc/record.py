"""What writes a file again from its slices: how each was coded, where it goes, and all of the file's other bytes."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

from blindpress.codec.hevc.guide import LUMA_SHARES, Framing, Place
from blindpress.codec.hevc.model.state import STRENGTHS
from blindpress.codec.hevc.syntax.tools import LONGEST_SIDE, SCALING_BYTES, Tools, require
from blindpress.format.deflate import RAW, inflate
from blindpress.format.wire import Buffer, Reader, counted, varint

MOST_BYTES = 1 << 30  # of a file
MOST_GAPS = 1 << 14
FARTHEST = 4 * LONGEST_SIDE  # that a slice may lie from its picture's corner
_GAP_BYTES = 1024  # the most that one can add to a record


class Quote(NamedTuple):
    """Bytes that the picture's metadata has too."""

    start: int


class CodedSlice(NamedTuple):
    tools: Tools
    scaling: bytes
    place: Place
    starts_run: bool  # whether the model starts afresh, and not as the slice before left it
    stream_length: int


class Gap(NamedTuple):
    """A part of the file that is not among the record's own bytes."""

    start: int
    length: int
    content: Quote | CodedSlice


class Coding(NamedTuple):
    """What many slices have in common."""

    tools: Tools
    scaling: bytes
    framing: Framing


@dataclass(frozen=True)
class Record:
    model: int  # the number of the built-in weights
    checksum: int  # the file's CRC-32
    gaps: list[Gap]  # in order
    rest: bytes  # the file without them

    def to_bytes(self) -> bytes:
        slices = [gap.content for gap in self.gaps if isinstance(gap.content, CodedSlice)]
        codings = {coding: number for number, coding in enumerate(dict.fromkeys(map(_coding_of, slices)), 1)}
        fields = [_numbers(self.model, self.checksum, len(codings), len(self.gaps))]
        fields += [_numbers(*tools, *framing) + scaling for tools, scaling, framing in codings]
        end = 0
        for start, length, content in self.gaps:
            fields.append(_numbers(start - end, length))
            if isinstance(content, Quote):
                fields.append(_numbers(0, content.start))
            else:
                place = content.place
                fields.append(_numbers(codings[_coding_of(content)], place.strength, place.frame))
                fields.append(_numbers(FARTHEST + place.left, FARTHEST + place.top))
                fields.append(_numbers(content.starts_run, content.stream_length))
            end = start + length
        deflater = zlib.compressobj(wbits=RAW)
        # Two blocks, since the numbers and the rest are so unalike.
        deflated = deflater.compress(b"".join(fields)) + deflater.flush(zlib.Z_BLOCK)
        return counted(deflated + deflater.compress(self.rest) + deflater.flush())

    @classmethod
    def read(cls, stored: Reader, size: int) -> Self:
        """`size` is the file's."""
        require(size <= MOST_BYTES, "it is too large")
        reader = Reader(b"".join(inflate([stored.counted()], size + MOST_GAPS * _GAP_BYTES, "the HEIC's boxes")))
        model, checksum, coding_count, gap_count = (reader.varint() for _ in range(4))
        require(coding_count <= gap_count <= MOST_GAPS, "it has too many slices")
        codings = [_read_coding(reader) for _ in range(coding_count)]
        gaps = []
        end = 0
        for _ in range(gap_count):
            start = end + reader.varint()
            length = reader.varint()
            require(length, "a gap is empty")
            gaps.append(Gap(start, length, _read_content(reader, codings)))
            end = start + length
        rest = bytes(reader.rest())
        require(end <= size == len(rest) + sum(gap.length for gap in gaps), "it doesn't have its stated size")
        return cls(model, checksum, gaps, rest)


def without(data: Buffer, gaps: list[Gap]) -> bytes:
    ends = [0, *(gap.start + gap.length for gap in gaps)]
    starts = [*(gap.start for gap in gaps), len(data)]
    return b"".join(data[end:start] for end, start in zip(ends, starts, strict=True))


def filled(record: Record, contents: list[bytes]) -> bytes:
    """The file, from what each gap holds."""
    rest = Reader(record.rest)
    pieces: list[Buffer] = []
    end = 0
    for gap, content in zip(record.gaps, contents, strict=True):
        pieces += [rest.take(gap.start - end), content]
        end = gap.start + gap.length
    return b"".join([*pieces, rest.rest()])


def _numbers(*values: int) -> bytes:
    return b"".join(map(varint, values))


def _coding_of(each: CodedSlice) -> Coding:
    return Coding(each.tools, each.scaling, each.place.framing)


def _read_coding(reader: Reader) -> Coding:
    tools = Tools(*(reader.varint() for _ in Tools._fields))
    tools.check()
    framing = Framing(*(reader.varint() for _ in Framing._fields))
    require(max(framing[:-1]) <= 1 and framing.shares < len(LUMA_SHARES), "its framing is unknown")
    return Coding(tools, bytes(reader.take(SCALING_BYTES)), framing)


def _read_content(reader: Reader, codings: list[Coding]) -> Quote | CodedSlice:
    coding = reader.varint()
    if coding == 0:
        return Quote(reader.varint())
    strength, frame, left, top, starts_run, stream_length = (reader.varint() for _ in range(6))
    require(coding <= len(codings) and strength < STRENGTHS and max(left, top) <= 2 * FARTHEST, "a slice is unsound")
    tools, scaling, framing = codings[coding - 1]
    place = Place(strength, frame, left - FARTHEST, top - FARTHEST, framing)
    return CodedSlice(tools, scaling, place, bool(starts_run), stream_length)
