"""A plain decoder of `planes` and the thumbnail, written from docs/format/planes.md.

It shares no code with the package, and has no post filter for version 2, which binds no reader.
"""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from second_bitplanes import SPANS, Field, RangeDecoder, frequency, matrix, round16, true_matrix
from second_reader import Cursor
from second_version1 import post_filter

LIMIT = 2**30 - 1
TO_YCC = [[19595, 38470, 7471], [-11058, -21710, 32768], [32768, -27439, -5329]]
FROM_YCC = [[65536, 0, 91881], [65536, -22553, -46802], [65536, 116130, 0]]
TAPS = np.array(
    [
        [-16, -8, -1, 4, 6, 7, 6, 2],
        [117, 59, 14, -19, -41, -50, -47, -33],
        [186, 246, 286, 306, 306, 286, 246, 186],
        [-33, -47, -50, -41, -19, 14, 59, 117],
        [2, 6, 7, 6, 4, -1, -8, -16],
    ]
)


@dataclass(frozen=True)
class Job:
    """Models map names to arrays. Pictures are (frames, height, width, channels)."""

    version: int
    shape: tuple
    dtype: str
    model: dict
    built_in: dict  # the models, by their numbers
    shrunk: bool = False  # whether the stream may stop in this stage, and no lossy one follows
    base: np.ndarray | None = None
    thumbnail: np.ndarray | None = None
    steps: str = "visual.steps"


def parts_of(length):
    side = 128 * -(-length // (128 * -(-length // 768)))
    return [slice(start, start + side) for start in range(0, length, side)]


def deinterleave(cursor, count):
    streams, going = [b""] * count, list(range(count))
    while going and any(byte < 128 for byte in cursor.getvalue()[cursor.tell() :]):
        tile = going.pop(0)
        if n := cursor.varint():
            streams[tile] += cursor.read(n - 1)
            going.append(tile)
    return streams


def tiles_of(shape):
    """Each tile's place in the frames, and its shape."""
    places = product(range(shape[0]), parts_of(shape[1]), parts_of(shape[2]))
    return [(place, np.broadcast_to(0, shape)[place].shape) for place in places]


def interleaved(cursor, shape):
    """Each tile's place, shape and coder. Once all have been read, the cursor is at the stream's end."""
    start, tiles = cursor.tell(), tiles_of(shape)
    for tile, stream in zip(tiles, deinterleave(cursor, len(tiles)) if tiles[1:] else [cursor.read()], strict=True):
        yield *tile, (coder := RangeDecoder(stream))
    cursor.seek(cursor.tell() if tiles[1:] else start + coder.position)


def read_thumbnail(cursor, job):
    """The means, if a picture of this size has them."""
    frames, height, width, channels = job.shape
    if job.version == 1 or max(height, width) < 2560 or min(height, width) < 256:
        return None
    shape, dtype = (frames, -(-height // 8), -(-width // 8), channels), job.dtype.replace("8", "16")
    means = planes(
        Cursor(cursor.counted()), Job(2, shape, dtype, job.built_in[2], job.built_in, steps="thumbnail.steps")
    )
    return means if dtype != job.dtype else 16 * means


def cells_of(means, top, left, rows, columns):
    """The nearest stand in outside the picture."""
    return means.take(range(top, top + rows), 0, mode="clip").take(range(left, left + columns), 1, mode="clip")


def enlarged(means, place, field, forward):
    frame, top, left = place[0], place[1].start // 8, place[2].start // 8
    values = round16(cells_of(means[frame], top - 2, left - 2, field.rows + 4, field.columns + 4) @ forward.T)
    values = np.moveaxis(values, 2, 0)
    for _ in range(2):
        windows = np.lib.stride_tricks.sliding_window_view(values, 5, axis=2)
        values = ((windows @ TAPS + 128).astype(np.int32) >> 8).reshape(*values.shape[:2], -1).mT
    return values


def masking(means, place, field, forward, bits):
    frame, top, left = place[0], place[1].start // 8, place[2].start // 8
    luma = round16(cells_of(means[frame], top - 1, left - 1, field.rows + 2, field.columns + 2) @ forward[0])
    beside = luma[:-2, 1:-1], luma[2:, 1:-1], luma[1:-1, :-2], luma[1:-1, 2:]
    variations, steps = sum(abs(each - luma[1:-1, 1:-1]) for each in beside), np.empty(field.sizes.shape, np.int64)
    for y, x in product(range(0, field.rows, 4), range(0, field.columns, 4)):
        total = int(cells_of(variations, y, x, 4, 4).sum()) >> bits - 8
        steps[y : y + 4, x : x + 4] = bisect_right(range(4096), 2340 * (3072 + total), key=lambda m: m**3) - 1
    return steps


def luma_matrices(count):
    forward, inverse = np.array([np.eye(count, dtype=np.int64) << 16] * 2)
    if count >= 3:
        forward[:3, :3], inverse[:3, :3] = TO_YCC, FROM_YCC
    return forward, inverse


def colour_matrix(angles, count):
    colour = np.eye(count, dtype=np.int64) << 32
    for (i, j), t in zip(combinations(range(count), 2), [angle - 64 for angle in angles], strict=True):
        turn = np.array([[4096 - t * t, 128 * t], [-128 * t, 4096 - t * t]])
        colour[[i, j]] = turn @ colour[[i, j]] // (4096 + t * t)
    return round16(colour)


def bands(level, cell):
    own = [frequency(level, cell % SPANS[level], n) << 3 - level if level else 4 * n for n in range(8)]
    return [band or (2, 2, 1, 0)[level] for band in own]


def undo_weights(values, sizes, steps, real):
    steps = steps[[c if c < 3 <= len(values) else 0 for c in range(len(values))]]
    for y, x in np.argwhere(values.any((0, 3))).tolist():
        tall, wide = divmod(int(sizes[y, x]), 4)
        scaled = values[:, y, x] * steps[:, *np.ix_(bands(tall, y), bands(wide, x))].reshape(-1, 64)
        values[:, y, x] = scaled / 256 if real else (scaled + 128 >> 8).clip(-LIMIT, LIMIT)


def undo_means(means, sizes, y, x, tall, wide, real):
    (rows, columns), height, width = sizes.shape, SPANS[tall], SPANS[wide]
    if y + height > rows or x + width > columns:
        by_height, inside = y + height > rows, False
    else:
        narrow, short = (sizes[y : y + height, x] % 4 < wide).all(), (sizes[y, x : x + width] // 4 < tall).all()
        if not (narrow or short):
            return
        by_height, inside = short and (not narrow or tall > wide), True
    second = (y + height // 2, x) if by_height else (y, x + width // 2)
    if inside and second != (y, x):
        a, b = means[:, y, x], means[:, *second]
        both = np.array([a + b, a - b])
        a[:], b[:] = both * 0.5**0.5 if real else round16(46341 * both).clip(-LIMIT, LIMIT)
    for start in dict.fromkeys([(y, x), second]):
        if start[0] < rows and start[1] < columns:
            undo_means(means, sizes, *start, tall - by_height, wide - (not by_height), real)


def components(field, steps, masked, real):
    """(component, row, column), in sixteenths of a sample."""
    values, sizes = field.estimate.astype(float if real else np.int64), field.sizes % 16
    if steps is not None:
        undo_weights(values, sizes, steps, real)
    if masked is not None:
        scaled = values[0] * masked[..., None]
        values[0] = scaled / 256 if real else (scaled + 128 >> 8).clip(-LIMIT, LIMIT)
    for y, x in product(range(0, field.rows, 16), range(0, field.columns, 16)):
        undo_means(values[..., 0], sizes, y, x, 5, 5, real)
    values = values.reshape(field.count, field.rows, -1, 8, 8).swapaxes(2, 3).reshape(field.count, 8 * field.rows, -1)
    for (y, x), size in np.ndenumerate(sizes):
        tall, wide = divmod(size, 4)
        if y % SPANS[tall] == x % SPANS[wide] == 0:
            block = values[:, 8 * y : 8 * (y + SPANS[tall]), 8 * x : 8 * (x + SPANS[wide])]
            if real:
                block[:] = true_matrix(tall).T @ block @ true_matrix(wide)
            else:
                block[:] = round16(round16(matrix(tall).T @ block) @ matrix(wide)).clip(-LIMIT, LIMIT)
    return values


def read_tile(coder, job, place, shape):
    """A function that gives the samples, by the integer steps or with real numbers."""
    (height, width, count), limits = shape, np.iinfo(job.dtype)
    visual, base = job.version > 1 and coder.raw(1), 0 if job.base is None else job.base[place]
    if job.base is None and job.thumbnail is None:
        base = [coder.raw(limits.bits) + limits.min for _ in range(count)]
    if visual:
        (forward, inverse), model, name = luma_matrices(count), job.built_in[2], "visual"
    else:
        forward = colour_matrix([coder.raw(7) for _ in combinations(range(count), 2)], count)
        inverse, model, name = forward.T, job.model, "planes"
    filtered = range(coder.raw(5), coder.raw(5)) if job.version == 1 else ()
    field = Field(coder, model, [(-(-height // 8), -(-width // 8))] * count, name, job.version)
    field.runs = job.version >= 3 and job.thumbnail is not None
    progress = field.read()
    masked = (
        masking(job.thumbnail, place, field, forward, limits.bits) if visual and job.thumbnail is not None else None
    )

    def samples(real):
        values = components(field, model[job.steps] if visual else None, masked, real)
        if job.thumbnail is not None:
            values += enlarged(job.thumbnail, place, field, forward)
        if job.shrunk and int(progress) in filtered:
            post_filter(values, field, model, progress)
        sums = np.einsum("ji,iyx->yxj", inverse, values[:, :height, :width])
        return (((sums + 2**19) // 2**20).clip(-LIMIT, LIMIT) + base).clip(limits.min, limits.max)

    return samples


def planes(cursor, job):
    tiles = [(place, read_tile(coder, job, place, shape)) for place, shape, coder in interleaved(cursor, job.shape)]
    picture, real = np.zeros(job.shape, np.int64), job.version > 1 and job.shrunk and cursor.is_done()
    for place, samples in tiles:
        picture[place] = samples(real)
    return picture
