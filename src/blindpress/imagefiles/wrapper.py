"""A file's wrapper: all that it holds besides its samples. docs/format/wrapper.md specifies the bytes."""

import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.jpeg.syntax.reconstruction import quotes_in as shared_stretches
from blindpress.codec.samples import Samples
from blindpress.errors import DamagedError, ImageError, LimitError
from blindpress.format.deflate import RAW, inflate
from blindpress.format.wire import Buffer, Reader, counted, varint
from blindpress.imagefiles import formats
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.metadata import pages
from blindpress.imagefiles.picture import Picture, take_apart
from blindpress.imagefiles.runs import SampleMap, SampleRun

MOST_RUNS = 1 << 17
MOST_BYTES = 1 << 30  # of the map and the other bytes, inflated

_BITS, _BIG_ENDIAN, _TIFF_STRIPS = 0x1F, 0x20, 0x40  # in the first byte
_NUMBERS = 14  # in a run
_WINDOW = 1 << 15  # deflate's
_GREYS = b"".join(bytes([level, level, level, 0]) for level in range(256))  # the palette of a grey BMP

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Wrapper:
    data: bytes
    is_exact: bool  # whether it gives the file back byte for byte. If not, only its pixels' encoding differs


def wrapper_of(source: bytes, picture: Picture, *, keep_pixels: bool = False) -> Wrapper | None:
    """What `rewrapped` needs, beside the `picture` that `read` found in `source`, to give that file back.

    None if the file's samples are not uncompressed, unless it is a plain TIFF but for its thumbnails. With
    `keep_pixels`, other compressed TIFFs have one too, and a compressed DICOM has that of its uncompressed twin.
    """
    module = formats.BY_NUMBER[pages.source_of(picture.metadata)].module
    with suppress(DamagedError, ImageError, LimitError):  # The map is wrong: strips overlap, say.
        if hasattr(module, "sample_map") and (found := module.sample_map(source, picture.samples.shape)):
            data = _checked_around_samples(source, picture, found)
            return Wrapper(data, is_exact=True) if data else None
        if hasattr(module, "emptied") and not picture.rebuildable:
            data = _around_strips(source, picture, keep_pixels)
            return Wrapper(data, is_exact=False) if data else None
        if keep_pixels and hasattr(module, "uncompressed") and (twin := module.uncompressed(source, picture.samples)):
            data = _checked_around_samples(twin, picture, module.sample_map(twin, picture.samples.shape))
            return Wrapper(data, is_exact=False) if data else None
    return None


def _checked_around_samples(source: bytes, picture: Picture, found: SampleMap) -> bytes | None:
    data = _around_samples(source, picture, found)
    return data if data and rewrapped(picture.samples, picture.metadata, data) == source else None


def _around_strips(source: bytes, picture: Picture, keep_pixels: bool) -> bytes | None:
    """What only `keep_pixels` allows is tried out, since such files are so varied."""
    tiff = formats.BY_NAME["tiff"].module
    plain = tiff.emptied(source)
    emptied = plain or (tiff.emptied(source, keep_pixels=True) if keep_pixels else None)
    if emptied is None:
        return None
    data = bytes([_TIFF_STRIPS]) + _packed([], emptied, picture.metadata)
    if plain:
        return data
    own = take_apart(picture.samples, pages.decode(picture.metadata, picture.samples.shape).pages)
    restored = tiff.read(rewrapped(picture.samples, picture.metadata, data)).frames
    is_same = len(own) == len(restored) and all(map(_have_same_pixels, own, restored))
    return data if is_same else None


def _have_same_pixels(one: ImageFrame, other: ImageFrame) -> bool:
    return np.array_equal(one.pixels, other.pixels)


def rewrapped(samples: Samples, metadata: bytes, wrapper: Buffer) -> bytes:
    """The file, from its exact samples. Any `wrapper` is safe: one that makes no sense is a DamagedError."""
    reader = Reader(wrapper)
    flags = reader.byte()
    runs, others = _unpacked(reader.counted(), metadata)
    if flags == _TIFF_STRIPS and not runs and not reader.remaining:
        return _refilled(others, samples, metadata)
    if flags & ~(_BITS | _BIG_ENDIAN) or not 1 <= flags & _BITS <= 16:
        raise _malformed("its first byte")
    found = SampleMap(runs, bool(flags & _BIG_ENDIAN), flags & _BITS)
    covered = _covered_bytes(runs, samples)
    file = np.empty(covered + len(others), np.uint8)
    file[_outside(runs, len(file))] = np.frombuffer(others, np.uint8)
    corrections = b"".join(inflate([reader.rest()], covered, "the wrapper's corrections")) if reader.remaining else b""
    if corrections and len(corrections) != covered:
        raise _malformed("its corrections")
    left = np.frombuffer(corrections, np.uint8)
    for run in runs:
        words = _words(file, run, found)
        words[...] = _expected(samples, run, found)
        for byte in range(run.width if corrections else 0):
            words ^= left[: words.size].reshape(words.shape).astype(words.dtype) << 8 * byte
            left = left[words.size :]
    return file.tobytes()


def _around_samples(source: bytes, picture: Picture, found: SampleMap) -> bytes | None:
    if len(found.runs) > MOST_RUNS:
        return None
    file, covered = np.frombuffer(source, np.uint8), _covered_bytes(found.runs, picture.samples)
    others = file[_outside(found.runs, len(file))].tobytes()
    tries = [found._replace(bits=bits) for bits in dict.fromkeys((16, found.bits))]
    wrong = {each.bits: sum(map(np.count_nonzero, _corrections(file, picture.samples, each))) for each in tries}
    found, corrections = min(tries, key=lambda each: wrong[each.bits]), b""
    if wrong[found.bits]:
        corrections = _deflated(_corrections(file, picture.samples, found))
        if len(corrections) > covered // 2:  # The file holds something else than the samples.
            return None
    flags = found.bits | _BIG_ENDIAN * found.big_endian
    return bytes([flags]) + _packed(found.runs, others, picture.metadata) + corrections


def _corrections(file: Bytes, samples: Samples, found: SampleMap) -> Iterator[Bytes]:
    """For each run, what its words are to be XORed with: their low bytes, then their high ones."""
    for run in found.runs:
        differences = _words(file, run, found) ^ _expected(samples, run, found)
        for byte in range(run.width):
            yield (differences >> 8 * byte).astype(np.uint8).ravel()


def _expected(samples: Samples, run: SampleRun, found: SampleMap) -> NDArray[Any]:
    box = samples[tuple(slice(first, first + count) for first, count in zip(run.first, run.counts, strict=True))]
    words = box.astype(f"u{run.width}", copy=False)
    return words & (1 << found.bits) - 1 if found.bits < 8 * run.width else words


def _words(file: NDArray[Any], run: SampleRun, found: SampleMap) -> NDArray[Any]:
    """A view of the run's samples in `file`."""
    return np.ndarray(run.counts, f"{'<>'[found.big_endian]}u{run.width}", file.data, run.offset, run.strides)


def _covered_bytes(runs: list[SampleRun], samples: Samples) -> int:
    for run in runs:
        sides = zip(run.first, run.counts, samples.shape, strict=True)
        if run.width not in (1, 2) or not all(0 <= first < first + count <= side for first, count, side in sides):
            raise _malformed("a run outside the samples")
    if sum(math.prod(run.counts) for run in runs) > samples.size:
        raise _malformed("runs that overlap")
    return sum(math.prod(run.counts) * run.width for run in runs)


def _outside(runs: list[SampleRun], size: int) -> NDArray[np.bool_]:
    """Which of a file's bytes belong to no run."""
    outside = np.ones(size, bool)
    for run in runs:
        reaches = [(count - 1) * stride for count, stride in zip(run.counts, run.strides, strict=True)]
        start, end = (run.offset + sum(extreme(reach, 0) for reach in reaches) for extreme in (min, max))
        if not 0 <= start <= end <= size - run.width or max(map(abs, run.strides)) >= 1 << 40:
            raise _malformed("a run outside the file")
        _words(outside, run, SampleMap([]))[...] = 0
    if size - np.count_nonzero(outside) != sum(math.prod(run.counts) * run.width for run in runs):
        raise _malformed("runs that overlap")
    return outside


def _packed(runs: list[SampleRun], others: bytes, metadata: bytes) -> bytes:
    """Each run is stored as its difference from the one before, which deflates to little."""
    known = pages.plain_metadata(metadata)
    table = np.array([(run.offset, run.width, *run.first, *run.counts, *run.strides) for run in runs], np.int64)
    steps = np.diff(table.reshape(-1, _NUMBERS), axis=0, prepend=0)
    fields, done = [varint(len(runs)), *map(varint, (2 * np.abs(steps) - (steps < 0)).ravel().tolist())], 0
    for start, at, length in sorted((b, a, n) for a, b, n in shared_stretches(known, [(0, len(known))], others)):
        if start >= done:
            fields += [counted(others[done:start]), varint(at), varint(length)]
            done = start + length
    fields.append(counted(others[done:]))
    if sum(map(len, fields)) > MOST_BYTES:
        raise LimitError("the wrapper is too large")
    return counted(_deflated(iter(fields), _dictionary(known)))


def _unpacked(packed: Buffer, metadata: bytes) -> tuple[list[SampleRun], bytes]:
    known = pages.plain_metadata(metadata)
    reader = Reader(b"".join(inflate([packed], MOST_BYTES, "the wrapper", dictionary=_dictionary(known))))
    if (count := reader.varint()) > MOST_RUNS:
        raise _malformed("too many runs")
    runs, numbers = [], [0] * _NUMBERS
    for _ in range(count):
        numbers = [number + ((step := reader.varint()) >> 1 ^ -(step & 1)) for number in numbers]
        runs.append(SampleRun(*numbers[:2], *(tuple(numbers[at : at + 4]) for at in (2, 6, 10))))  # type: ignore[arg-type]
    others, quoted = bytearray(reader.counted()), 0
    while reader.remaining:
        at, length = reader.varint(), reader.varint()
        if not length or at + length > len(known) or (quoted := quoted + length) > len(known):
            raise _malformed("a quote")
        others += known[at : at + length] + reader.counted()
    return runs, bytes(others)


def _dictionary(known: bytes) -> bytes:
    return (_GREYS + known)[-_WINDOW:]


def _deflated(pieces: Iterator[Any], dictionary: bytes = b"") -> bytes:
    deflater = zlib.compressobj(wbits=RAW, zdict=dictionary)
    return b"".join([*map(deflater.compress, pieces), deflater.flush()])


def _refilled(emptied: bytes, samples: Samples, metadata: bytes) -> bytes:
    frames = take_apart(samples, pages.decode(metadata, samples.shape).pages)
    try:
        return formats.BY_NAME["tiff"].module.refilled(emptied, frames)
    except (LimitError, MemoryError):
        raise
    except Exception as error:  # Any tag may have any type and value.
        raise _malformed("its TIFF") from error


def _malformed(part: str) -> DamagedError:
    return DamagedError(f"the file's wrapper is malformed ({part})")
