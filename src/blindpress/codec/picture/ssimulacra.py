"""SSIMULACRA2, measured tile by tile on the picture that a decoder draws.

    samples -> linear light -> halved five times -> XYB -> SSIM, added edges, lost edges -> 1-norm and 4-norm -> score

The constants are those of the metric's authors (Cloudinary, version 2.1). Three shortcuts make it cheap enough to run
several times in every `encrypt`: terms with a negligible weight are left out, the maps of errors are taken on every
third row, and the two finest scales, which count least, are taken on strips of a large picture.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.picture.postfilter import halved
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.tiles import tiles_of
from blindpress.codec.transform.colour import Pixels
from blindpress.compiled import inlined, kernel_with
from blindpress.parallel import in_threads
from blindpress.simd import lanes
from blindpress.simd.memory import flat

Floats = NDArray[np.float32]
Numbers = NDArray[np.float64]

_SCALES = 6
_FINE_SCALES = 2
_TERMS = 6  # the means of three maps (SSIM's loss, added edges, lost edges), and then of their fourth powers
# The weights above 0.01, by their place in the metric's list: by channel (X, Y, B), then scale, then term.
_WEIGHTS = {
    9: 1.104, 15: 1.842, 16: 11.441, 21: 1.879, 22: 10.949, 25: 0.968, 28: 0.998,
    39: 7.467, 41: 17.446, 45: 6.684, 47: 1.028, 48: 225.205, 51: 19.213, 54: 176.393, 57: 24.433, 58: 0.285,
    63: 34.779, 64: 44.836,
    93: 8.827, 94: 23.192, 96: 95.108, 97: 0.986, 98: 0.983, 100: 171.267, 101: 0.981,
}  # fmt: skip
_OPSIN = np.array([[0.3, 0.622, 0.078], [0.23, 0.692, 0.078], [0.243423, 0.204767, 0.55181]], np.float32)
_OPSIN_BIAS = 0.003793
_SSIM_CONSTANT = 0.0009
_RADIUS = 4
_BELL = np.exp(-(np.arange(-_RADIUS, _RADIUS + 1) ** 2) / (2 * 1.5**2))
_TAPS = (_BELL / _BELL.sum()).astype(np.float32)

_STRIP = 16  # rows
_FINE_PIXELS = 1 << 17  # The strips hold about this many of a frame's pixels,
_SPARSEST = 12  # but at least one row in this many.
_RUN = 16  # samples at a time
_LONG_RUN = 32
_fast = kernel_with(fastmath={"contract"})


@dataclass(frozen=True)
class Viewing:
    """How the tiles of one picture are looked at."""

    black: float  # the sample that is shown as black,
    peak: float  # and how far above it white is
    groups: list[slice]  # of channels, each of which is judged as a picture: colour, and then alpha or any other
    weights: Numbers  # (choices, 3, _SCALES, _TERMS): the harshest choice counts
    strips: int  # one strip in this many is looked at closely

    @classmethod
    def of(cls, samples: Samples, peak: float) -> Self:
        shape = shape_of(samples)
        black = 0.0
        if shape.dtype != "uint8":  # The peak is the range of the samples, without a few outliers.
            some = samples.ravel()[:: 1 + samples.size // 100_000]
            black = max(float(some.min()), float(np.quantile(some, 0.999)) - peak)
        colours = 3 if shape.channels >= 3 else 1
        groups = [slice(0, colours), *(slice(n, n + 1) for n in range(colours, shape.channels))]
        # The metric leaves out scales of under 8 pixels, and deals out the same list of weights to those that are
        # left. For a tiny picture that leaves it nearly blind, so there the usual weights count too.
        scales = sum(-(-min(shape.height, shape.width) >> scale) >= 8 for scale in range(_SCALES))
        weights = np.array([_weights_for(scales)] if scales >= 4 else [_weights_for(scales), _weights_for(_SCALES)])
        strips = min(max(shape.height * shape.width // _FINE_PIXELS, 1), _SPARSEST)
        return cls(black, max(peak, 255), groups, weights, strips)

    def distance(self, terms: Numbers) -> Numbers:
        """The weighted sum for the worst group, from the means of `Reference.terms` over a frame. Any axes may lead."""
        norms = np.concatenate([terms[..., :3], terms[..., 3:] ** 0.25], -1)
        return np.einsum("...gcst,wcst->...gw", norms, self.weights).max((-2, -1))


def score_of(distance: Numbers) -> Numbers:
    """On the metric's scale, where 100 is no error."""
    scaled = 0.956238 * distance
    fitted = scaled * (2.326766 + scaled * (-0.0208845 + scaled * 6.248497e-5))
    return 100 - 10 * fitted**0.627634


class Reference:
    """A tile of the source. Pictures are given as `Planes.by_rows` lays them out."""

    def __init__(self, rows: Pixels, width: int, viewing: Viewing, number: int) -> None:
        """The tile's `number` shifts its strips, so that they don't line up across the picture."""
        self._width = width
        self._viewing = viewing
        strips = np.arange(len(rows), dtype=np.int64) // _STRIP
        self._all_rows = np.arange(len(rows), dtype=np.int64)
        self._fine_rows = self._all_rows[(strips + 5 * number) % min(viewing.strips, strips[-1] + 1) == 0]
        self._pyramids = [self._pyramid(rows, group) for group in viewing.groups]

    def terms(self, rows: Pixels) -> Numbers:
        """(groups, 3, _SCALES, _TERMS): how another picture of the tile differs."""
        terms = np.zeros((len(self._pyramids), 3, _SCALES, _TERMS))
        for n, group in enumerate(self._viewing.groups):
            for (channel, scale), plane in self._pyramid(rows, group).items():
                in_strips = scale < _FINE_SCALES and self._viewing.strips > 1
                band = _STRIP >> scale if in_strips else len(plane)
                source = self._pyramids[n][channel, scale]
                _compare(source, plane, -(-self._width >> scale), band, terms[n, channel, scale])
        return terms

    def _pyramid(self, rows: Pixels, group: slice) -> dict[tuple[int, int], Floats]:
        """The plane of each channel and scale that counts."""
        viewing = self._viewing
        counts = viewing.weights.sum((0, 3)) > 0
        if group.stop - group.start == 1:  # Grey has only Y.
            counts[[0, 2]] = False
        planes: dict[tuple[int, int], Floats] = {}
        for scale in range(_SCALES):
            if scale in (0, _FINE_SCALES):
                chosen = self._fine_rows if scale == 0 else self._all_rows
                light = _light(rows, chosen, self._width, group.start, group.stop, viewing.black, viewing.peak, scale)
            else:
                light = halved(light)
            if counts[:, scale].any():
                xyb = _opponent(light, bool(counts[2, scale]))
                planes |= {(channel, scale): xyb[channel] for channel in np.flatnonzero(counts[:, scale]).tolist()}
        return planes


def score_between(source: Samples, picture: Samples, peak: float, threads: int = 1) -> float:
    """The score of the worst frame."""
    viewing = Viewing.of(source, peak)
    places = tiles_of(shape_of(source))

    def summed_terms(number: int) -> Numbers:
        pixels = source[places[number]]
        reference = Reference(_by_rows(pixels), pixels.shape[1], viewing, number)
        return reference.terms(_by_rows(picture[places[number]])) * pixels.size

    by_tile = np.array(in_threads(summed_terms, range(len(places)), threads))
    by_frame = by_tile.reshape(len(source), -1, *by_tile.shape[1:]).sum(1) / source[0].size
    return float(score_of(viewing.distance(by_frame).max()))


def _by_rows(pixels: Pixels) -> Pixels:
    height, width, channels = pixels.shape
    rows = np.zeros((height, channels, width + _LONG_RUN), pixels.dtype)
    rows[..., :width] = pixels.swapaxes(1, 2)
    return rows


def _weights_for(scales: int) -> Numbers:
    listed = np.zeros(3 * _SCALES * _TERMS)
    listed[list(_WEIGHTS)] = list(_WEIGHTS.values())
    weights = np.zeros((3, _SCALES, _TERMS))
    weights[:, :scales] = listed[: 3 * scales * _TERMS].reshape(3, scales, _TERMS)
    return weights


@inlined
def _linear(levels: Any) -> Any:
    """sRGB's curve from 0 to 1, within 2%. Source and picture share the error, so it nearly cancels."""
    above = lanes.maximum(levels - 0.04045, 0)  # the straight part's end
    return (above * 0.389062 + 0.643671) * above * above + levels * (1 / 12.92)


@_fast
def _light(
    rows: Pixels, chosen: NDArray[np.int64], width: int, first: int, stop: int, black: float, peak: float, scale: int
) -> Floats:
    """(channels, height, width): the linear light of the `chosen` rows, at scale 0 or 2."""
    side = 1 << scale
    _, channels, pitch = rows.shape
    light = np.empty((stop - first, -(-len(chosen) >> scale), -(-width >> scale)), np.float32)
    line = np.empty(pitch + side, np.float32)
    for y in range(light.shape[1]):
        for channel in range(first, stop):
            for x in range(0, width, _LONG_RUN):
                sums = lanes.full(np.float32(0), _LONG_RUN)
                for k in range(side):
                    row = flat(chosen)[min(side * y + k, len(chosen) - 1)]
                    samples = lanes.convert(
                        lanes.load(rows, (row * channels + channel) * pitch + x, _LONG_RUN), np.int32
                    )
                    levels = lanes.convert(samples, np.float32) * (1 / peak) - black / peak
                    sums = sums + _linear(lanes.clip(levels, 0, 2))
                lanes.store(line, x, sums * (1 / side**2))
            line[width : width + side] = line[width - 1]
            given, out = flat(line), light[channel - first, y]
            if side == 1:
                for x in range(len(out)):
                    out[x] = given[x]
            else:
                for x in range(len(out)):
                    out[x] = given[4 * x] + given[4 * x + 1] + given[4 * x + 2] + given[4 * x + 3]
    return light


@inlined
def _response(red: float, green: float, blue: float, cone: int) -> float:
    """A cone's, to linear light. The cube root is a polynomial of the fourth root, which vectorises."""
    mixed = _OPSIN[cone, 0] * red + _OPSIN[cone, 1] * green + _OPSIN[cone, 2] * blue + np.float32(_OPSIN_BIAS)
    root = np.sqrt(np.sqrt(mixed))
    return ((np.float32(-0.131983) * root + np.float32(0.560864)) * root + np.float32(0.595001)) * root


@_fast
def _opponent(light: Floats, with_blue: bool) -> Floats:
    """X, Y and perhaps B, less constants. Each row has its ends repeated: by _RADIUS before it, and enough after it."""
    channels, height, width = light.shape
    planes = np.empty((3, height, width + 2 * _RADIUS + 2 * _RUN), np.float32)
    for y in range(height):
        red, green, blue = light[0, y], light[channels // 2, y], light[channels - 1, y]
        x_row, y_row, b_row = planes[0, y, _RADIUS:], planes[1, y, _RADIUS:], planes[2, y, _RADIUS:]
        for x in range(width):
            long = _response(red[x], green[x], blue[x], 0)
            medium = _response(red[x], green[x], blue[x], 1)
            x_row[x] = np.float32(7) * (long - medium)
            y_row[x] = np.float32(0.5) * (long + medium)
        if with_blue:
            for x in range(width):
                b_row[x] = _response(red[x], green[x], blue[x], 2) - y_row[x]
        for channel in range(2 + with_blue):
            row = planes[channel, y]
            row[:_RADIUS] = row[_RADIUS]
            row[_RADIUS + width :] = row[_RADIUS + width - 1]
    return planes


@inlined
def _blurred_across(lines: Floats, line: int, x: int) -> Any:
    sums = lanes.full(np.float32(0), _RUN)
    for k in range(2 * _RADIUS + 1):
        sums = sums + lanes.load(lines, line * lines.shape[1] + x + k, _RUN) * _TAPS[k]
    return sums


@_fast
def _compare(source: Floats, plane: Floats, width: int, band: int, terms: Numbers) -> None:
    """Fill in the `terms` of two planes from `_opponent`. The blur stays inside each `band` of rows."""
    height, pitch = source.shape
    lines = np.empty((5, pitch), np.float32)
    sampled = range(1, height, 3) if height >= 24 else range(0, height, 1)
    for y in sampled:
        top = y - y % band
        bottom = min(top + band, height) - 1
        for x in range(0, width + 2 * _RADIUS + _RUN - 1 & -_RUN, _RUN):
            mean = square = shift = error_square = product = lanes.full(np.float32(0), _RUN)
            for k in range(2 * _RADIUS + 1):
                at = min(max(y + k - _RADIUS, top), bottom) * pitch + x
                value = lanes.load(source, at, _RUN)
                error = lanes.load(plane, at, _RUN) - value
                mean = mean + value * _TAPS[k]
                square = square + value * _TAPS[k] * value
                shift = shift + error * _TAPS[k]
                error_square = error_square + error * _TAPS[k] * error
                product = product + error * _TAPS[k] * value
            for n, sums in enumerate((mean, square, shift, error_square, product)):
                lanes.store(lines, n * pitch + x, sums)
        _add_row(source, plane, lines, y * pitch + _RADIUS, width, terms)
    terms /= width * len(sampled)


@inlined
def _add_row(source: Floats, plane: Floats, lines: Floats, start: int, width: int, terms: Numbers) -> None:
    """`lines` has the moments, blurred downwards: of the source and its square, the error and its square, and both."""
    loss_1 = added_1 = lost_1 = loss_4 = added_4 = lost_4 = zero = lanes.full(np.float32(0), _RUN)
    for x in range(0, width, _RUN):
        mean = _blurred_across(lines, 0, x)
        shift = _blurred_across(lines, 2, x)
        variance = _blurred_across(lines, 1, x) - mean * mean
        error_variance = _blurred_across(lines, 3, x) - shift * shift
        covariance = _blurred_across(lines, 4, x) - mean * shift
        both_variances = lanes.maximum((variance + covariance) * 2 + error_variance, 0)
        structure = error_variance / (both_variances + _SSIM_CONSTANT)
        loss = lanes.maximum(shift * shift + structure - shift * shift * structure, 0)
        source_edge = abs(lanes.load(source, start + x, _RUN) - mean)
        edge = abs(lanes.load(plane, start + x, _RUN) - mean - shift)
        change = (edge - source_edge) / (source_edge + 1)
        if x + _RUN > width:
            inside = (1 << width - x) - 1
            loss = lanes.where(inside, loss, 0)
            change = lanes.where(inside, change, 0)
        added = lanes.maximum(change, 0)
        lost = lanes.maximum(zero - change, 0)
        loss_1 = loss_1 + loss
        added_1 = added_1 + added
        lost_1 = lost_1 + lost
        loss_4 = loss_4 + _fourth_power(loss)
        added_4 = added_4 + _fourth_power(added)
        lost_4 = lost_4 + _fourth_power(lost)
    for n, sums in enumerate((loss_1, added_1, lost_1, loss_4, added_4, lost_4)):
        terms[n] += lanes.total(sums)


@inlined
def _fourth_power(values: Any) -> Any:
    """Of numbers that are not negative. The least ones are raised, since denormal floats are slow."""
    raised = lanes.maximum(values, 1e-8)
    squares = raised * raised
    return squares * squares
