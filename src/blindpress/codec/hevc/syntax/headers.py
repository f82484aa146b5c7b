"""Parameter sets and slice headers (7.3.1 to 7.3.7). Only an encoder reads them: a stored file lists the `Tools`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from blindpress.codec.hevc.syntax import scaling
from blindpress.codec.hevc.syntax.bits import Bits, unescaped
from blindpress.codec.hevc.syntax.tools import QP_OFFSET, Tools, ctus_along, require
from blindpress.format.wire import Buffer

_SEQUENCE, _PICTURE = 33, 34  # types of NAL unit
_RANDOM_ACCESS, _REFRESH = range(16, 24), (19, 20)
_INTRA_SLICE = 2
_LONGEST_HEADER = 1 << 14
_ESCAPE = re.compile(b"\0\0\3")


class Colours(NamedTuple):
    """How RGB became YCbCr, in the terms of ITU-T H.273."""

    matrix: int = 2  # unspecified
    full_range: bool = False


class Slice(NamedTuple):
    tools: Tools
    scaling: bytes  # the factors of its quantiser's steps
    left: int  # where it starts in the picture, once that is cropped
    top: int
    colours: Colours
    unit: int  # which of the NAL units it is
    start: int  # where its data starts in that


@dataclass
class _Sequence:
    tools: dict[str, int] = field(default_factory=dict)
    left: int = 0
    top: int = 0
    order_bits: int = 0
    scaling: bytes | None = None
    sao: int = 0
    reference_sets: list[int] = field(default_factory=list)  # how many pictures each has
    long_term: int = 0
    temporal_vectors: int = 0
    colours: Colours = field(default_factory=Colours)


@dataclass
class _Picture:
    sequence: int = 0
    tools: dict[str, int] = field(default_factory=dict)
    dependent_slices: int = 0
    spare_bits: int = 0
    group_depth: int | None = None
    slice_offsets: int = 0
    filters_across_slices: int = 0
    deblocking_override: int = 0
    deblocking: int = 1
    scaling: bytes | None = None
    header_extension: int = 0


def slices_of(units: Iterable[Buffer]) -> list[Slice]:
    """Of one picture's NAL units, with its parameter sets first."""
    sequences: dict[int, _Sequence] = {}
    pictures: dict[int, _Picture] = {}
    found: list[Slice] = []
    for number, unit in enumerate(units):
        bits = Bits(unescaped(unit[:_LONGEST_HEADER]))
        kind = bits.take(7)
        layer = bits.take(9) >> 3
        require(layer == 0, "it has several layers")
        if kind == _SEQUENCE:
            _read_sequence(bits, sequences)
        elif kind == _PICTURE:
            _read_picture(bits, pictures)
        elif kind < _SEQUENCE - 1:
            each = _read_slice(bits, kind, sequences, pictures)
            found.append(each._replace(unit=number, start=_escaped_length(unit, bits.position // 8)))
    ends = [each.tools.first for each in found[1:]]
    return [_alone(each, end) for each, end in zip(found, [*ends, None], strict=False)]


def _alone(whole: Slice, end: int | None) -> Slice:
    """Cut a slice's picture down to the rows that it covers."""
    tools = whole.tools
    columns = ctus_along(tools.width, tools.ctu_log)
    end = tools.end if end is None else end
    row = tools.first // columns
    top = row << tools.ctu_log
    bottom = min(-(-end // columns) << tools.ctu_log, tools.height)
    tools = tools._replace(height=bottom - top, first=tools.first % columns, end=end - row * columns)
    tools.check()
    return whole._replace(tools=tools, top=whole.top + top)


def _escaped_length(unit: Buffer, length: int) -> int:
    for escape in _ESCAPE.finditer(unit[:_LONGEST_HEADER]):
        if escape.end() > length:
            break
        length += 1
    return length


def _read_sequence(bits: Bits, sequences: dict[int, _Sequence]) -> None:
    bits.take(4)
    sub_layers = bits.take(3)
    bits.take(1 + 96)  # the profile and level
    present = [bits.take(2) for _ in range(8 if sub_layers else 0)]
    bits.take(sum(88 * (each >> 1) + 8 * (each & 1) for each in present[:sub_layers]))
    sequence = sequences[bits.number()] = _Sequence()
    tools = sequence.tools
    chroma = bits.number()
    require(chroma <= 1, "its colours are not grey or 4:2:0")
    tools["channels"] = 1 + 2 * chroma
    tools["width"] = bits.number()
    tools["height"] = bits.number()
    if bits.take(1):
        left, _, top, _ = bits.numbers(4)
        sequence.left = -left << chroma
        sequence.top = -top << chroma
    require(bits.numbers(2) == [0, 0], "its samples have more than 8 bits")
    sequence.order_bits = bits.number(most=12) + 4
    bits.numbers(3 * (sub_layers + 1 if bits.take(1) else 1))
    tools["least_unit_log"] = bits.number(most=3) + 3
    tools["ctu_log"] = tools["least_unit_log"] + bits.number(most=3)
    tools["least_block_log"] = bits.number() + 2
    tools["most_block_log"] = tools["least_block_log"] + bits.number()
    bits.number()
    tools["block_depth"] = bits.number()
    if bits.take(1):
        sequence.scaling = scaling.read(bits) if bits.take(1) else scaling.DEFAULT
    bits.take(1)
    sequence.sao = bits.take(1)
    tools["least_pcm_log"] = tools["most_pcm_log"] = 0
    if bits.take(1):
        bits.take(8)
        tools["least_pcm_log"] = bits.number() + 3
        tools["most_pcm_log"] = tools["least_pcm_log"] + bits.number()
        bits.take(1)
    for _ in range(bits.number(most=64)):
        sequence.reference_sets.append(_skip_reference_set(bits, sequence.reference_sets, in_slice=False))
    sequence.long_term = bits.take(1)
    if sequence.long_term:
        bits.take(bits.number(most=32) * (sequence.order_bits + 1))
    sequence.temporal_vectors = bits.take(1)
    tools["strong_smoothing"] = bits.take(1)
    if bits.take(1):
        sequence.colours = _read_colours(bits)


def _read_colours(bits: Bits) -> Colours:
    """From the start of the video usability information (E.2.1)."""
    if bits.take(1) and bits.take(8) == 255:  # the samples' shape
        bits.take(32)
    if bits.take(1):
        bits.take(1)
    if not bits.take(1):
        return Colours()
    full_range = bool(bits.take(4) & 1)
    return Colours(bits.take(24) & 255, full_range) if bits.take(1) else Colours(full_range=full_range)


def _skip_reference_set(bits: Bits, earlier: list[int], in_slice: bool) -> int:
    """7.3.7. Returns how many pictures it has."""
    if earlier and bits.take(1):
        base = earlier[-1 - (bits.number(most=len(earlier) - 1) if in_slice else 0)]
        bits.take(1)
        bits.number()
        return sum(bits.take(1) or bits.take(1) for _ in range(base + 1))
    count = bits.number(most=16) + bits.number(most=16)
    for _ in range(count):
        bits.number()
        bits.take(1)
    return count


def _read_picture(bits: Bits, pictures: dict[int, _Picture]) -> None:
    picture = pictures[bits.number()] = _Picture()
    tools = picture.tools
    picture.sequence = bits.number()
    picture.dependent_slices = bits.take(1)
    picture.spare_bits = bits.take(1) + bits.take(3)
    tools["sign_hiding"] = bits.take(1)
    bits.take(1)
    bits.numbers(2)
    tools["qp"] = 26 + bits.signed()
    bits.take(1)
    tools["transform_skip"] = bits.take(1)
    if bits.take(1):
        picture.group_depth = bits.number(most=3)
    tools["cb_offset"] = QP_OFFSET + bits.signed()
    tools["cr_offset"] = QP_OFFSET + bits.signed()
    picture.slice_offsets = bits.take(1)
    bits.take(2)
    require(not bits.take(1), "it may be lossless")
    require(not bits.take(1), "it has HEVC's own tiles")
    tools["wavefronts"] = bits.take(1)
    picture.filters_across_slices = bits.take(1)
    if bits.take(1):
        picture.deblocking_override = bits.take(1)
        picture.deblocking = _read_deblocking(bits)
    if bits.take(1):
        picture.scaling = scaling.read(bits)
    bits.take(1)
    bits.number()
    picture.header_extension = bits.take(1)


def _read_deblocking(bits: Bits) -> int:
    if bits.take(1):
        return 0
    bits.numbers(2)
    return 1


def _read_slice(bits: Bits, kind: int, sequences: dict[int, _Sequence], pictures: dict[int, _Picture]) -> Slice:
    """Its tools are those of the whole picture, with `first` as its address."""
    is_first = bits.take(1)
    bits.take(kind in _RANDOM_ACCESS)
    number = bits.number()
    require(number in pictures and pictures[number].sequence in sequences, "a parameter set is missing")
    picture = pictures[number]
    sequence = sequences[picture.sequence]
    tools = sequence.tools | picture.tools
    tools["end"] = ctus_along(tools["width"], tools["ctu_log"]) * ctus_along(tools["height"], tools["ctu_log"])
    tools["group_log"] = 0 if picture.group_depth is None else tools["ctu_log"] - picture.group_depth
    require(tools["end"], "it has no valid size")
    require(is_first or not bits.take(picture.dependent_slices), "a slice depends on another")
    tools["first"] = 0 if is_first else bits.take((tools["end"] - 1).bit_length())
    bits.take(picture.spare_bits)
    require(bits.number() == _INTRA_SLICE, "it is predicted from another picture")
    if kind not in _REFRESH:
        _skip_references(bits, sequence)
    tools["luma_sao"] = bits.take(sequence.sao)
    tools["chroma_sao"] = bits.take(sequence.sao and tools["channels"] > 1)
    tools["qp"] += bits.signed()
    if picture.slice_offsets:
        tools["cb_offset"] += bits.signed()
        tools["cr_offset"] += bits.signed()
    deblocking = _read_deblocking(bits) if bits.take(picture.deblocking_override) else picture.deblocking
    if deblocking or tools["luma_sao"] or tools["chroma_sao"]:
        bits.take(picture.filters_across_slices)
    entry_points = bits.number() if tools["wavefronts"] else 0
    if entry_points:
        bits.take(entry_points * (bits.number() + 1))
    if picture.header_extension:
        bits.take(8 * bits.number())
    require(bits.take(1) and not bits.take(-bits.position % 8), "a slice's header doesn't end as it should")
    factors = scaling.FLAT if sequence.scaling is None else picture.scaling or sequence.scaling
    return Slice(Tools(**tools), factors, sequence.left, sequence.top, sequence.colours, unit=0, start=0)


def _skip_references(bits: Bits, sequence: _Sequence) -> None:
    require(not sequence.long_term, "it refers to other pictures")
    bits.take(sequence.order_bits)
    if bits.take(1):
        bits.take(max(len(sequence.reference_sets) - 1, 0).bit_length())
    else:
        _skip_reference_set(bits, sequence.reference_sets, in_slice=True)
    bits.take(sequence.temporal_vectors)
