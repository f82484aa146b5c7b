"""A file with HEVC pictures in it, as one stream: a record of its other bytes, then each slice through the model."""

import zlib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from blindpress.codec.hevc import record
from blindpress.codec.hevc.guide import Place, given_for
from blindpress.codec.hevc.model.slices import Given, Learner
from blindpress.codec.hevc.model.weights import NEWEST, builtin_weights
from blindpress.codec.hevc.record import CodedSlice, Gap, Quote, Record
from blindpress.codec.hevc.syntax import trees
from blindpress.codec.hevc.syntax.tools import Tools, require
from blindpress.codec.jpeg.syntax.reconstruction import quotes_in
from blindpress.codec.samples import Samples
from blindpress.format.wire import Buffer, Reader
from blindpress.parallel import in_threads, stop_if_interrupted

_LEAST_RUNS = 4
_RUN_BYTES = 1 << 19
_SPARE_BYTES = 64  # by which a slice may grow


class Located(NamedTuple):
    """A slice of the file."""

    span: range  # of its data
    tools: Tools
    scaling: bytes
    place: Place


def given(each: Located | CodedSlice, guide: Samples) -> Given:
    require(each.place.frame < len(guide), "a slice is of no frame")
    return given_for(each.tools, each.scaling, each.place, guide)


def most_samples(pixels: int) -> int:
    """Of luma in all of a file's slices. It bounds the work that a stream can ask for, by the size of its picture."""
    return 2 * pixels + (1 << 21)


def encode(data: bytes, found: list[Located], guide: Samples, known: bytes, notes: list[range], threads: int) -> bytes:
    """The `notes` are parts of the file that may be in `known`, which a decoder is given too.

    `found` is in order, and none overlap. A slice that wouldn't come back, or would grow, keeps its bytes.
    """
    require(len(data) <= record.MOST_BYTES, "it is too large")

    runs = in_threads(lambda run: _encode_run(data, run, guide), _runs(found), threads)
    coded = [each for run in runs for each in run]
    gaps = [gap for gap, _ in coded]
    gaps = sorted(
        [*gaps, *islice(_quotes(data, notes, known, gaps), record.MOST_GAPS - len(gaps))], key=lambda gap: gap.start
    )
    described = Record(NEWEST, zlib.crc32(data), gaps, record.without(data, gaps))
    stream = b"".join([described.to_bytes(), *(stream for _, stream in coded)])
    require(decode(stream, guide, known, len(data), threads) == data, "it doesn't come back")
    return stream


def decode(stream: Buffer, guide: Samples, known: bytes, size: int, threads: int) -> bytes:
    """The file, which has this `size`."""
    reader = Reader(stream)
    described = Record.read(reader, size)
    weights = builtin_weights(described.model)
    contents = {}
    runs: list[list[tuple[Gap, CodedSlice, memoryview]]] = []
    room = most_samples(guide[..., 0].size)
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
            contents[gap.start] = trees.write(learner.decode(coded, given(each, guide)), each.tools, gap.length)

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


def _encode_run(data: bytes, run: list[Located], guide: Samples) -> list[tuple[Gap, bytes]]:
    coded: list[tuple[Gap, bytes]] = []
    learner = Learner(builtin_weights())
    starts_run = True
    for each in run:
        stop_if_interrupted()
        elements = trees.read(data[each.span.start : each.span.stop], each.tools)
        written = trees.write(elements, each.tools, len(each.span))
        if not data.startswith(written, each.span.start):
            continue
        most = len(written) + _SPARE_BYTES
        stream = learner.encode(elements, given(each, guide), most)
        if len(stream) > most:  # It keeps its bytes, and so a decoder won't learn from it.
            learner = Learner(builtin_weights())
            starts_run = True
            continue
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
