"""A file with HEVC pictures in it, as one stream: a record of its other bytes, then each slice through the model."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.hevc import record
from blindpress.codec.hevc.guide import Framing, Place, given_for
from blindpress.codec.hevc.model.slices import Given, Learner
from blindpress.codec.hevc.model.weights import NEWEST, builtin_weights
from blindpress.codec.hevc.record import CodedSlice, Gap, Quote, Record
from blindpress.codec.hevc.syntax import trees
from blindpress.codec.hevc.syntax.tools import Tools, require
from blindpress.codec.jpeg.syntax.reconstruction import quotes_in
from blindpress.format.wire import Buffer, Reader
from blindpress.parallel import in_threads, stop_if_interrupted

Pixels = NDArray[np.uint8]  # (height, width, channels)

_LEAST_RUNS = 4
_RUN_BYTES = 1 << 19
_SPARE_BYTES = 1024  # by which a slice may grow, beyond twice its length


class Located(NamedTuple):
    """A slice of the file."""

    span: range  # of its data
    tools: Tools
    scaling: bytes
    place: Place


class Guide(NamedTuple):
    pixels: Pixels
    framing: Framing

    def given(self, each: Located | CodedSlice) -> Given:
        return given_for(each.tools, each.scaling, each.place, self.pixels, self.framing)


def most_samples(pixels: int) -> int:
    """Of luma in all of a file's slices. It bounds the work that a stream can ask for, by the size of its picture."""
    return 2 * pixels + (1 << 21)


def encode(data: bytes, found: list[Located], guide: Guide, known: bytes, notes: list[range], threads: int) -> bytes:
    """The `notes` are parts of the file that may be in `known`, which a decoder is given too.

    `found` is in order, and none overlap. A slice that wouldn't come back keeps its bytes.
    """
    require(len(data) <= record.MOST_BYTES, "it is too large")

    runs = in_threads(lambda run: _encode_run(data, run, guide), _runs(found), threads)
    coded = [each for run in runs for each in run]
    gaps = [gap for gap, _ in coded]
    gaps = sorted([*gaps, *_quotes(data, notes, known, gaps)], key=lambda gap: gap.start)
    described = Record(NEWEST, guide.framing, zlib.crc32(data), gaps, record.without(data, gaps))
    stream = b"".join([described.to_bytes(), *(stream for _, stream in coded)])
    require(decode(stream, guide.pixels, known, len(data), threads) == data, "it doesn't come back")
    return stream


def decode(stream: Buffer, pixels: Pixels, known: bytes, size: int, threads: int) -> bytes:
    """The file, which has this `size`."""
    reader = Reader(stream)
    described = Record.read(reader, size)
    guide = Guide(pixels, described.framing)
    weights = builtin_weights(described.model)
    contents = {}
    runs: list[list[tuple[Gap, CodedSlice, memoryview]]] = []
    room = most_samples(pixels[..., 0].size)
    for gap in described.gaps:
        if isinstance(gap.content, Quote):
            contents[gap.start] = known[gap.content.start : gap.content.start + gap.length]
            continue
        room -= gap.content.tools.width * gap.content.tools.height
        require(room >= 0, "its slices are larger than its picture")
        if gap.content.starts_run or not runs:
            runs.append([])
        runs[-1].append((gap, gap.content, reader.take(gap.content.stream_length)))

    def decode_run(run: list[tuple[Gap, CodedSlice, memoryview]]) -> None:
        learner = Learner(weights)
        for gap, each, coded in run:
            stop_if_interrupted()
            contents[gap.start] = trees.write(learner.decode(coded, guide.given(each)), each.tools, gap.length)

    in_threads(decode_run, runs, threads)
    data = record.filled(described, [contents[gap.start] for gap in described.gaps])
    require(len(data) == size and zlib.crc32(data) == described.checksum, "it doesn't come back")
    return data


def _runs(found: list[Located]) -> list[list[Located]]:
    """Runs of about equal bytes. Each has a thread, but has to learn the camera's habits anew."""
    total = sum(len(each.span) for each in found)
    runs: list[list[Located]] = [[] for _ in range(max(total // _RUN_BYTES, _LEAST_RUNS))]
    done = 0
    for each in found:
        runs[done * len(runs) // total].append(each)
        done += len(each.span)
    return [run for run in runs if run]


def _encode_run(data: bytes, run: list[Located], guide: Guide) -> list[tuple[Gap, bytes]]:
    coded: list[tuple[Gap, bytes]] = []
    learner = Learner(builtin_weights())
    starts_run = True
    for each in run:
        stop_if_interrupted()
        elements = trees.read(data[each.span.start : each.span.stop], each.tools)
        written = trees.write(elements, each.tools, len(each.span))
        if not data.startswith(written, each.span.start):
            continue
        most = 2 * len(written) + _SPARE_BYTES
        stream = learner.encode(elements, guide.given(each), most)
        require(len(stream) <= most, "the model doesn't suit it")
        content = CodedSlice(each.tools, each.scaling, each.place, starts_run, len(stream))
        coded.append((Gap(each.span.start, len(written), content), stream))
        starts_run = False
    return coded


def _quotes(data: bytes, notes: list[range], known: bytes, slices: list[Gap]) -> Iterator[Gap]:
    """Only of notes that overlap nothing else, as a file's items may."""
    taken = [range(gap.start, gap.start + gap.length) for gap in slices]
    for note in notes:
        if all(note.stop <= span.start or span.stop <= note.start for span in taken):
            taken.append(note)
            for start, at, length in quotes_in(data, [(note.start, note.stop)], known):
                yield Gap(start, length, Quote(at))
