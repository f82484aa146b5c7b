"""The `exact` stage: whatever earlier stages left, predicted from its neighbours in space and in other channels."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import lanes, tiles
from blindpress.codec import rangecoder as rc
from blindpress.codec.colour import Pixels
from blindpress.codec.contexts import level_of
from blindpress.codec.lanes import count_ones, flat
from blindpress.codec.rangecoder import Coder, inlined
from blindpress.codec.stage import Coded, Job, Samples
from blindpress.compiled import kernel, kernel_with
from blindpress.errors import DamagedError
from blindpress.format.wire import Reader, counted
from blindpress.parallel import in_threads

Ints = NDArray[np.int32]

# (channels back, down, across). The first two are the only ones that a decoder must wait for within a row.
_TAPS = np.array(
    [(0, 0, -1), (0, 0, -2), (0, -1, 0), (0, -1, -1), (0, -1, 1), (0, -2, 0)]
    + [(back, *step) for back in (1, 2) for step in ((0, 0), (0, -1), (-1, 0), (0, 1), (1, 0))]
)
_MARGIN = 2
_FRACTION = 7  # bits of a weight, and so of a prediction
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


def encode(job: Job, samples: Samples, peak: float, limit: int | None) -> Coded:
    def encode_tile(tile: tiles.Tile) -> bytes:
        pixels = samples[tile]
        residuals = _room_for(pixels)
        _subtract(pixels, _base(job, tile, pixels), residuals)
        coder = rc.encoder(8 * pixels.size + 2048)
        _code_tile(coder, residuals, pixels.shape[1], True)
        return rc.finish(coder)

    *others, last = in_threads(encode_tile, tiles.tiles_of(job.shape), job.threads)
    return Coded(b"".join([*map(counted, others), last]), [], samples)


def decode(job: Job, stream: memoryview) -> tuple[Samples, int]:
    places, reader = tiles.tiles_of(job.shape), Reader(stream)
    streams = [*(reader.counted() for _ in places[1:]), reader.rest()]
    picture = np.empty(job.shape.dimensions, job.shape.dtype)

    def decode_tile(n: int) -> None:
        pixels, coder = picture[places[n]], rc.decoder(streams[n])
        residuals = _room_for(pixels)
        _code_tile(coder, residuals, pixels.shape[1], False)
        if rc.position(coder) != len(streams[n]):
            raise DamagedError("the last layer does not fit the picture")
        _add(residuals, _base(job, places[n], pixels), pixels)

    in_threads(decode_tile, range(len(places)), job.threads)
    return picture, len(stream)


def _base(job: Job, tile: tiles.Tile, pixels: Pixels) -> Pixels:
    return np.zeros_like(pixels) if job.base is None else job.base[tile]


def _room_for(pixels: Pixels) -> Ints:
    """(channels, rows, columns) of zeros, with margins that every tap and every last vector falls within."""
    height, width, channels = pixels.shape
    return np.zeros((channels, height + 2 * _MARGIN, width + 2 * _MARGIN + 16), np.int32)


def _code_tile(coder: Coder, residuals: Ints, width: int, fitting: bool) -> None:
    chances = rc.even_chances(2, rc.NUMBER_CHANCES)
    for channel in range(len(residuals)):
        taps = _TAPS[_TAPS[:, 0] <= channel]
        offsets = taps @ [-residuals[0].size, residuals.shape[2], 1]
        weights = _fit(residuals, channel, width, offsets) if fitting else np.zeros(len(taps), np.int32)
        _code_channel(coder, residuals, channel, width, offsets, weights, _FIRST_DISTRIBUTIONS.copy(), chances)


def _fit(residuals: Ints, channel: int, width: int, offsets: NDArray[np.int64]) -> Ints:
    """Least-squares weights, from a few thousand places."""
    _, rows, pitch = residuals.shape
    count = (rows - 2 * _MARGIN) * width
    y, x = np.divmod(np.arange(0, count, count // 4000 | 1), width)
    places = (channel * rows + y + _MARGIN) * pitch + x + _MARGIN
    seen = residuals.take(places + np.append(offsets, 0)[:, None]).astype(float)
    products = seen @ seen.T
    ridge = (1 + 10 * products[-1, -1] / len(places)) * np.eye(len(offsets))
    weights = np.linalg.solve(products[:-1, :-1] + ridge, products[:-1, -1])
    return np.rint(weights.clip(-3, 3) * (1 << _FRACTION)).astype(np.int32)


@kernel_with(_nrt=False)
def _subtract(pixels: Pixels, base: Pixels, residuals: Ints) -> None:
    height, width, channels = pixels.shape
    for y in range(height):
        for channel in range(channels):
            for x in range(width):
                residuals[channel, y + _MARGIN, x + _MARGIN] = np.int64(pixels[y, x, channel]) - np.int64(
                    base[y, x, channel]
                )


@kernel_with(_nrt=False)
def _add(residuals: Ints, base: Pixels, pixels: Pixels) -> None:
    height, width, channels = pixels.shape
    for y in range(height):
        for channel in range(channels):
            for x in range(width):
                pixels[y, x, channel] = residuals[channel, y + _MARGIN, x + _MARGIN] + np.int64(base[y, x, channel])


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
    low = (flat(distributions)[start + max(symbol - 1, 0)] >> 8) * (symbol > 0) + symbol
    high = (flat(distributions)[start + symbol] >> 8) + symbol + 1
    rc.narrow(coder, unit * low, unit * (high - low))
    seen = lanes.where(-1 << symbol, lanes.full(np.int32(_SCALE), _SYMBOLS), 0)
    lanes.store(distributions, start, cumulative + (seen - cumulative >> 8))
    return symbol


@kernel
def _code_channel(
    coder: Coder, residuals: Ints, channel: int, width: int, offsets: NDArray[np.int64], weights: Ints,
    distributions: Ints, chances: rc.Chances,
) -> None:  # fmt: skip
    for tap in range(len(weights)):
        weights[tap] = _unfold(rc.code_number(coder, chances[0], _fold(np.int64(weights[tap]))))
    _, rows, pitch = residuals.shape
    # For each column: the prediction from earlier rows, a running mean of its errors, and that with its neighbours'.
    known, above, around = np.zeros(pitch, np.int32), np.zeros(pitch + 16, np.int32), np.zeros(pitch, np.int32)
    escapes = chances[1]
    for y in range(_MARGIN, rows - _MARGIN):
        start = (channel * rows + y) * pitch + _MARGIN
        for x in range(0, width, 16):
            sums = lanes.full(np.int32(0), 16)
            for tap in range(2, len(weights)):
                sums = sums + lanes.load(residuals, start + x + offsets[tap], 16) * weights[tap]
            lanes.store(known, x, sums)
            near = lanes.load(above, x + 1, 16) + lanes.load(above, x + 2, 16) + lanes.load(above, x + 3, 16)
            lanes.store(around, x, near * 2 + lanes.load(above, x, 16) + lanes.load(above, x + 4, 16))
        _code_row(coder, residuals, start, width, weights[0], weights[1], known, above, around, distributions, escapes)
        if rc.exhausted(coder):
            return


@inlined
def _code_row(
    coder: Coder, residuals: Ints, start: int, width: int, first_weight: int, second_weight: int,
    known: Ints, above: Ints, around: Ints, distributions: Ints, escapes: rc.Chances,
) -> None:  # fmt: skip
    last = second_last = 0
    behind = np.int64(flat(around)[0]) >> 3  # a running mean of the errors to the left
    for x in range(width):
        prediction = flat(known)[x] + first_weight * last + second_weight * second_last + (1 << _FRACTION - 1)
        prediction = min(max(prediction, -(1 << 16 + _FRACTION)), 1 << 16 + _FRACTION)
        centre, quarter = prediction >> _FRACTION, prediction >> _FRACTION - 2 & 3
        flip = -(quarter >> 1)  # Errors are counted so that the likelier side comes first.
        level = level_of(5 * flat(around)[x] + 24 * behind >> 6)
        shift = max(level - _PLAIN_LEVELS, 0) >> 2
        context = 2 * (level - 4 * shift) + (quarter + 1 >> 1 & 1)

        number = _fold((flat(residuals)[start + x] - centre ^ flip) - flip)
        high = _code_symbol(coder, distributions, context * _SYMBOLS, min(number >> shift, _SYMBOLS - 1))
        if high == _SYMBOLS - 1:
            high += rc.code_number(coder, escapes, max((number >> shift) - high, 0))
        number = min(high << shift | rc.code_raw(coder, shift, number), 1 << 19)

        last, second_last = centre + ((_unfold(number) ^ flip) - flip), last
        flat(residuals)[start + x] = last
        behind += 8 * number - (behind + 3 >> 2)
        flat(above)[x + 2] += 8 * number - (flat(above)[x + 2] + 3 >> 2)
