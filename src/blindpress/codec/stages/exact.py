"""The last stage in format 1: the residual, by linear prediction from its neighbours in space and in other channels.

Frozen, and only read: format 2 ends with `bounded`.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import tiles
from blindpress.codec.bitplane.contexts import level_of
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import REGISTERS, Coder
from blindpress.codec.samples import Samples
from blindpress.codec.stages.stage import Job
from blindpress.codec.transform.colour import Pixels
from blindpress.compiled import bare_kernel, inlined, kernel
from blindpress.errors import DamagedError
from blindpress.format.wire import Reader
from blindpress.parallel import in_threads
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_copy, flat, on_stack
from blindpress.simd.words import as_int, count_ones

Ints = NDArray[np.int32]

_EARLIER = ((0, -1), (0, -2), (-1, 0), (-1, -1), (-1, 1), (-2, 0))  # Only the first two are in the row being coded.
_AROUND = (*_EARLIER, (0, 1), (1, 0))
_MARGIN = 2
_RUN = 64  # samples that are predicted at a time
_FRACTION = 9  # bits of a weight, and so of a prediction
_SYMBOLS = 32  # The last one says that a number follows.
_PLAIN_LEVELS = 24  # Above this, the low bits of an error are not modelled.
_LEVELS = _PLAIN_LEVELS + 4
_SCALE = (rc.CERTAIN - _SYMBOLS) << 8  # of a cumulative distribution
_ORDINALS = np.arange(_SYMBOLS, dtype=np.int32)


def _first_distributions() -> Ints:
    """(levels, 2, _SYMBOLS): for each context, the chance of a symbol up to each; geometric at first."""
    rows = []
    for level in range(_LEVELS):
        mean = (4 + level % 4 << level // 4) - 3  # in 32nds
        beyond = [_SCALE]
        for _ in range(_SYMBOLS - 1):
            beyond.append(beyond[-1] * mean // (mean + 32))
        rows.append([[_SCALE - chance for chance in beyond[1:]] + [_SCALE]] * 2)
    return np.array(rows, np.int32)


_FIRST_DISTRIBUTIONS = _first_distributions()


def decode(job: Job, stream: memoryview) -> tuple[Samples, int]:
    places, reader = tiles.tiles_of(job.shape), Reader(stream)
    streams = [*(reader.counted() for _ in places[1:]), reader.rest()]
    picture = np.empty(job.shape.dimensions, job.shape.dtype)

    def decode_tile(n: int) -> None:
        pixels, coder = picture[places[n]], rc.decoder(streams[n])
        planes = _planes_of(job, places[n], pixels)
        _code_tile(coder, planes, pixels.shape[1])
        if rc.tell(coder) != len(streams[n]):
            raise DamagedError("the last layer does not fit the picture")
        _collect(planes, pixels)

    in_threads(decode_tile, tiles.numbers_in(job.shape, job.view.window), job.threads)
    return picture, len(stream)


def _planes_of(job: Job, tile: tiles.Tile, pixels: Pixels) -> Ints:
    """(2 * channels, rows, columns): zeros for the residuals, then the base. Every tap falls within the margins."""
    height, width, channels = pixels.shape
    planes = np.zeros((2 * channels, height + 2 * _MARGIN, width + 2 * _MARGIN + _RUN), np.int32)
    assert job.base is not None
    _spread(job.base[tile], planes[channels:])
    return planes


@lru_cache(maxsize=256)
def _taps(channel: int, channels: int) -> tuple[NDArray[np.int64], int]:
    """The plane, down and across of each sample that predicts a residual; and how many planes of the base take part.

    Those planes' centres come last. They have no weights of their own, but cancel their neighbours'.
    """
    before = range(max(channel - 2, 0), channel)
    bases = range(channels + before.start, channels + min(before.start + 3, channels))
    taps = [(channel, *step) for step in _EARLIER]
    taps += [(plane, *step) for plane in before for step in ((0, 0), *_AROUND)]
    taps += [(plane, *step) for plane in bases for step in _AROUND]
    return np.array(taps + [(plane, 0, 0) for plane in bases], np.int64), len(bases)


def _code_tile(coder: Coder, planes: Ints, width: int) -> None:
    chances, channels = rc.even_chances(2, rc.NUMBER_CHANCES), len(planes) // 2
    for channel in range(channels):
        taps, bases = _taps(channel, channels)
        offsets = (taps - [channel, 0, 0]) @ [planes[0].size, planes.shape[2], 1]
        weights = np.zeros(len(taps) - bases, np.int32)
        _code_weights(coder, chances[0], weights)
        weights = np.append(weights, -weights[-bases * len(_AROUND) :].reshape(bases, -1).sum(1, np.int32))
        _code_channel(coder, planes, channel, width, offsets, weights, aligned_copy(_FIRST_DISTRIBUTIONS), chances[1])


@bare_kernel
def _spread(pixels: Pixels, planes: Ints) -> None:
    """Copy each channel to a plane, repeating its edges over the margins."""
    height, width, channels = pixels.shape
    for y in range(height + 2 * _MARGIN):
        for channel in range(channels):
            given, row = pixels[min(max(y - _MARGIN, 0), height - 1), :, channel], planes[channel, y]
            for x in range(width):
                row[x + _MARGIN] = given[x]
            for x in range(_MARGIN):
                row[x], row[width + _MARGIN + x] = given[0], given[width - 1]


@bare_kernel
def _collect(planes: Ints, pixels: Pixels) -> None:
    height, width, channels = pixels.shape
    for y in range(height):
        for channel in range(channels):
            residuals, base = planes[channel, y + _MARGIN], planes[channels + channel, y + _MARGIN]
            for x in range(width):
                pixels[y, x, channel] = residuals[x + _MARGIN] + base[x + _MARGIN]


@inlined
def _fold(value: int) -> int:
    """0, -1, 1, -2, ... become 0, 1, 2, 3, ..."""
    return value << 1 ^ value >> 63


@inlined
def _unfold(number: int) -> int:
    return number >> 1 ^ -(number & 1)


@inlined
def _code_symbol(coder: Coder, distributions: Ints, start: int, symbol: int) -> int:
    """By an adaptive distribution that is searched and updated as one vector."""
    cumulative, unit = lanes.load(distributions, start, _SYMBOLS), rc.unit(coder)
    if rc.decoding(coder):
        target = min(np.uint32(rc.offset(coder)) // np.uint32(unit), rc.CERTAIN - 1)
        symbol = _SYMBOLS - count_ones(lanes.at_least((cumulative >> 8) + lanes.load(_ORDINALS, 0, _SYMBOLS), target))
    low = (flat(distributions)[start + (symbol - 1 & _SYMBOLS - 1)] >> 8) + symbol & -symbol >> 63
    high = (flat(distributions)[start + symbol] >> 8) + symbol + 1
    rc.narrow(coder, unit * low, unit * (high - low))
    seen = lanes.where(-1 << symbol, lanes.full(np.int32(_SCALE), _SYMBOLS), 0)
    lanes.store(distributions, start, cumulative + (seen - cumulative >> 8))
    return symbol


@bare_kernel
def _code_weights(coder: Coder, chances: rc.Chances, weights: Ints) -> None:
    for tap in range(len(weights)):
        weights[tap] = _unfold(rc.code_number(coder, chances, _fold(as_int(weights[tap]))))


@kernel
def _code_channel(
    coder: Coder, planes: Ints, channel: int, width: int, offsets: NDArray[np.int64], weights: Ints,
    distributions: Ints, escapes: rc.Chances,
) -> None:  # fmt: skip
    _, rows, pitch = planes.shape
    # For each column: the prediction from earlier rows, a running mean of its errors, and that with its neighbours'.
    columns = np.zeros((3, pitch), np.int32)
    for y in range(_MARGIN, rows - _MARGIN):
        start = (channel * rows + y) * pitch + _MARGIN
        for x in range(0, width, _RUN):
            sums = lanes.full(np.int32(1 << _FRACTION - 1), _RUN)
            for tap in range(2, len(weights)):
                sums = sums + lanes.load(planes, start + x + flat(offsets)[tap], _RUN) * flat(weights)[tap]
            lanes.store(columns, x, sums)
            near = lanes.load(columns, pitch + x + 1, _RUN) + lanes.load(columns, pitch + x + 2, _RUN)
            near = near + lanes.load(columns, pitch + x + 3, _RUN)
            far = lanes.load(columns, pitch + x, _RUN) + lanes.load(columns, pitch + x + 4, _RUN)
            lanes.store(columns, 2 * pitch + x, (near * 2 + far) * 5 >> 3)
        _code_row(coder, planes[channel, y, _MARGIN : _MARGIN + width], weights, columns, distributions, escapes)
        if rc.exhausted(coder):
            return


@bare_kernel
def _code_row(given: Coder, row: Ints, weights: Ints, columns: Ints, distributions: Ints, escapes: rc.Chances) -> None:
    coder = on_stack(given[0], REGISTERS), given[1]
    rc.hand_over(given, coder)
    if rc.decoding(coder):  # It always is, and the compiler can then drop the range coder's other direction.
        _code_samples(coder, given, row, weights, columns, distributions, escapes)
    rc.hand_over(coder, given)


@inlined
def _code_samples(
    coder: Coder, given: Coder, row: Ints, weights: Ints, columns: Ints, distributions: Ints, escapes: rc.Chances
) -> None:
    known, above, around = flat(columns[0]), flat(columns[1]), flat(columns[2])
    first_weight, second_weight, last, second_last = as_int(weights[0]), as_int(weights[1]), 0, 0
    behind = as_int(around[0]) // 5  # a running mean of the errors to the left
    level = level_of(as_int(around[0]) // 5)
    for x in range(len(row)):
        # Cutting it to 27 bits keeps any stream's numbers small, and is quicker than a clamp.
        prediction = known[x] + second_weight * second_last + first_weight * last << 37 >> 37
        centre, flip = prediction >> _FRACTION, prediction << 64 - _FRACTION >> 63  # The likelier side comes first.
        shift = max(level - _PLAIN_LEVELS, 0) >> 2
        context = _SYMBOLS * (2 * (level - 4 * shift) + ((prediction ^ prediction << 1) >> _FRACTION - 1 & 1))
        level = level_of(around[x + 1] + 3 * behind >> 3)  # It lags by a sample, so that a decoder needn't wait for it.

        number = _fold((flat(row)[x] - centre ^ flip) - flip)
        symbol = _code_symbol(coder, distributions, context, min(number >> shift, _SYMBOLS - 1))
        if symbol == _SYMBOLS - 1:
            rc.hand_over(coder, given)
            symbol = symbol + rc.code_number(given, escapes, max((number >> shift) - symbol, 0))
            rc.hand_over(given, coder)
        number = (symbol << shift | rc.code_raw(coder, shift, number) if shift else symbol) & 0xFFFFF

        last, second_last = centre + ((_unfold(number) ^ flip) - flip), last
        flat(row)[x] = last
        behind += 8 * number - (behind + 3 >> 2)
        above[x + 2] += 8 * number - (above[x + 2] + 3 >> 2)
