"""A plain decoder of a stored JPEG, written from docs/format/jpeg.md and T.81. It shares no code with the package."""

import math
import re
import zlib
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
from second_bitplanes import Field, round16
from second_planes import cells_of, interleaved, luma_matrices, read_thumbnail
from second_reader import Cursor
from second_wrapper import known

USUAL = bytes.fromhex((Path(__file__).parents[1] / "docs/format/jpeg.md").read_text("utf-8").split("```")[-2])
ZIGZAG = sorted(range(64), key=lambda n: (n // 8 + n % 8, n // 8 if (n // 8 + n % 8) % 2 else n % 8))
MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
PHASES = (16, 19, 23, 27, 32, 38, 45, 54)
IDCT = np.cos(np.outer(np.arange(8) + 0.5, np.arange(8)) * np.pi / 8) / [8**0.5, *[2] * 7]


@dataclass
class Layout:
    colour: int = 0
    sampling: list = field(default_factory=list)  # V and H
    steps: list = field(default_factory=list)  # by position

    @classmethod
    def read(cls, cursor, channels):
        layout = cls(cursor.byte())
        for _ in range(channels):
            byte = cursor.byte()
            layout.sampling.append((byte % 4 + 1, byte // 4 % 4 + 1))
            layout.steps.append(layout.steps[-1] if byte & 16 else by_position([cursor.varint() for _ in range(64)]))
        return layout

    def stretch(self, c):
        return (np.max(self.sampling, 0) // self.sampling[c]).tolist()

    def mcus(self, size):
        return -(-np.array(size) // (8 * np.max(self.sampling, 0)))


@dataclass
class Order:
    version: int
    model: dict  # the built-in one of that number
    visual: bool = False
    phase: int = 0

    @classmethod
    def read(cls, cursor, job):
        return cls(job.version, job.built_in[min(job.version, 2)], *divmod(cursor.byte() if job.version > 1 else 0, 8))

    def gains(self, layout, c):
        stretch = layout.stretch(c)
        if self.visual:
            table = self.model["jpeg_visual.steps"][c % 3 if layout.colour else 0].astype(int)
            return (
                2**38
                * math.prod(stretch)
                // table[np.ix_(*(np.maximum(4 * np.arange(8), 2) // s for s in stretch))] ** 2
            )
        smooth = 2 * np.array([64, 62, 57, 49, 40, 31, 23, 18])
        g = [smooth if s == 2 and 4 not in stretch else np.full(8, 64 * s) for s in stretch]
        return ((48, 52, 40, 16)[c] if layout.colour else 16) * np.outer(*g)

    def lowest(self, layout, c):
        pairs = zip(self.gains(layout, c).ravel().tolist(), layout.steps[c].tolist(), strict=True)
        return [max((g * step**2 * PHASES[self.phase] >> 4).bit_length() >> 1, 5) - 4 for g, step in pairs]


def by_position(zigzag):
    return np.maximum(zigzag, 1)[np.argsort(ZIGZAG)]


def differences(values, axis):
    """From the one before to each, and from each to the one after. The nearest stands in beyond an edge."""
    padded = np.concatenate([values.take([0], axis), values, values.take([-1], axis)], axis)
    falls = -np.diff(padded, axis=axis)
    return np.delete(falls, -1, axis), np.delete(falls, 0, axis)


def predictions(thumbnail, place, layout, grids):
    """Of each component's DC coefficients."""
    if thumbnail is None:
        return [0] * len(grids)
    levels = cells_of(thumbnail[place[0]], place[1].start // 8, place[2].start // 8, *np.max(grids, 0)) - 2048
    if len(grids) == 4:
        levels[..., 3 * layout.colour :] = -16 - levels[..., 3 * layout.colour :]
    if layout.colour:
        levels = round16(levels @ luma_matrices(len(grids))[0].T)
    found = []
    for c, (rows, columns) in enumerate(grids):
        down, across = layout.stretch(c)
        d = 2 * layout.steps[c][0] * down * across
        found.append((levels[..., c].reshape(rows, down, columns, across).sum((1, 3)) + d // 2) // d)
    return found


def undo_means(cells, steps, prediction):
    """The pyramid, the prediction and the slopes, in place."""
    m = np.floor(cells[..., 0] + 0.5).astype(int)
    for s in (s for s in (8, 4, 2, 1) if min(m.shape) >= 2 * s):
        rows, columns = (n - n % (2 * s) for n in m.shape)
        a, b, c, d = (m[y : rows : 2 * s, x : columns : 2 * s] for y in (0, s) for x in (0, s))
        b += sum(differences(a, 0)) + 4 >> 3
        c += sum(differences(a, 1)) + 4 >> 3
        a += d
        b -= c
        c[:], d[:] = (a - b >> 1) - d, (a - b >> 1) - c
        a -= d
        b += c
    m += prediction
    cells[..., 0] = m
    for position, axis in ((1, 1), (8, 0)):
        p, q = differences(m, axis)
        three = np.array([p + q, 4 * p, 4 * q])
        fall = np.maximum(three.min(0), 0) + np.minimum(three.max(0), 0)
        cells[..., position] += fall * (9216 * steps[0] // steps[position]) + 32768 >> 16
    return cells


def read_tile(coder, order, layout, size, thumbnail, place, whole):
    """Each component's cells."""
    grids = (layout.mcus(size) * layout.sampling).tolist()
    planes = Field(coder, order.model, grids, "jpeg_visual" if order.visual else "jpeg", order.version)
    planes.brisk, planes.runs = order.version >= 3, order.version >= 3 and thumbnail is not None
    planes.sizes[:], planes.lowest[:] = 21, [order.lowest(layout, c) for c in range(len(grids))]
    planes.read()
    predicted = predictions(thumbnail, place, layout, grids)
    scale = np.right_shift if whole else lambda values, lowest: values / 2**lowest
    return [
        undo_means(scale(planes.estimate[c, :rows, :columns], planes.lowest[c]), layout.steps[c], predicted[c])
        for c, (rows, columns) in enumerate(grids)
    ]


def draw(tile, layout, components):
    for c, cells in enumerate(components):
        blocks = IDCT @ (cells * layout.steps[c]).reshape(*cells.shape[:2], 8, 8) @ IDCT.T
        samples = (np.block([list(row) for row in blocks]) + 128).clip(0, 255)
        stretch = layout.stretch(c)
        repeated = 4 in stretch or (stretch[1] == 2 and tile.shape[1] <= 4)
        for axis, s in enumerate(stretch):
            nearest = np.arange(tile.shape[axis]) // s
            other = (nearest + (-1) ** np.arange(1, len(nearest) + 1) * (s == 2 and not repeated)).clip(0, nearest[-1])
            samples = 0.75 * samples.take(nearest, axis) + 0.25 * samples.take(other, axis)
        tile[..., c] = samples
    if layout.colour:
        tile[..., :3] = (tile[..., :3] - [0, 128, 128]) @ [[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]]
    tile[:] = np.rint(tile.clip(0, 255))
    if len(components) == 4:
        tile[..., 3 * layout.colour :] = 255 - tile[..., 3 * layout.colour :]


def decode(stream, job):
    """A shrunk picture: (frames, height, width, channels)."""
    cursor, picture = Cursor(stream), np.zeros(job.shape)
    order = Order.read(cursor, job)
    layouts = [Layout.read(cursor, job.shape[3]) for _ in range(job.shape[0])]
    thumbnail = read_thumbnail(cursor, job)
    for place, size, coder in interleaved(cursor, job.shape[:3]):
        layout = layouts[place[0]]
        draw(picture[place], layout, read_tile(coder, order, layout, size, thumbnail, place, whole=False))
    return picture.astype(np.uint8)


@dataclass
class Scan:
    end: int  # of its header, in the skeleton
    parts: list  # for each component: its number, its DC codes and its AC codes
    interval: int
    band: tuple  # T.81's Ss, Se, Ah and Al


class Image:
    """What the skeleton says of the image that starts at `at`."""

    def __init__(self, skeleton, at):
        self.scans, self.codes, self.tables, self.steps, self.interval = [], {}, {}, {}, 0
        at, jfif, adobe = at + 2, False, None
        while (found := MARKER.search(skeleton, at)) and (marker := found[0][1]) != 0xD9:
            at = found.end() + max(int.from_bytes(skeleton[found.end() : found.end() + 2]), 2)
            body = skeleton[found.end() + 2 : at]
            if marker <= 0xC2:
                self.progressive, self.names = marker == 0xC2, body[6::3]
                self.size, self.table_of = (int.from_bytes(body[1:3]), int.from_bytes(body[3:5])), body[8::3]
                sampling = [(n % 16, n // 16) for n in body[7::3]] if body[5] > 1 else [(1, 1)]
            elif marker in (0xC4, 0xDB):
                self.read_tables(marker, Cursor(body))
            elif marker == 0xDD:
                self.interval = int.from_bytes(body)
            elif marker == 0xDA:
                self.read_scan(body, at)
            jfif |= marker == 0xE0 and body.startswith(b"JFIF")
            adobe = body[11] if marker == 0xEE and body.startswith(b"Adobe") and body[11:] else adobe
        self.end = found.end() if found else len(skeleton)
        colour = {3: jfif or (self.names != b"RGB" if adobe is None else adobe), 4: adobe}.get(len(self.names))
        self.layout = Layout(bool(colour), sampling, [self.steps[c] for c in range(len(self.names))])

    def read_tables(self, marker, cursor):
        for name in iter(lambda: cursor.read(1), b""):
            if marker == 0xDB:
                self.tables[name[0] % 16] = by_position(
                    [int.from_bytes(cursor.take(1 + name[0] // 16)) for _ in ZIGZAG]
                )
                continue
            codes, code = {}, 0
            for length, count in enumerate(cursor.take(16), 1):
                for symbol in cursor.take(count):
                    codes.setdefault(symbol, f"{code:0{length}b}")
                    code += 1
                code *= 2
            self.codes[name[0]] = codes

    def read_scan(self, body, end):
        parts = []
        for name, tables in zip(body[1:-3:2], body[2:-3:2], strict=True):
            c = self.names.index(name)
            self.steps.setdefault(c, self.tables[self.table_of[c]])
            parts.append((c, self.codes.get(tables // 16), self.codes.get(16 + tables % 16)))
        band = (body[-3], body[-2], *divmod(body[-1], 16)) if self.progressive else (0, 63, 0, 0)
        self.scans.append(Scan(end, parts, self.interval, band))

    def units(self, scan, components):
        """The scan's MCUs, each a list of (part, coefficients in zigzag order)."""
        sampling, counts = self.layout.sampling, self.layout.mcus(self.size)
        if len(scan.parts) == 1:
            sampling = [(1, 1)] * 4
            counts = -(-np.array(self.size) // (8 * np.array(self.layout.stretch(scan.parts[0][0]))))
        for y, x in np.ndindex(*counts):
            yield [
                (part, components[part[0]][v * y + down, h * x + across, ZIGZAG].astype(np.int16).tolist())
                for part in scan.parts
                for v, h in [sampling[part[0]]]
                for down, across in np.ndindex(v, h)
            ]


def coded(codes, zeros, value):
    """A symbol, and the bits of its value (T.81 F.1.2)."""
    size = abs(value).bit_length()
    return codes[16 * zeros + size] + (f"{value - (value < 0) & 2**size - 1:0{size}b}" if size else "")


def band_bits(codes, values, refining):
    """A block's bits up to its last new coefficient; whether more of the band follows; and the corrections there."""
    bits, zeros, corrections = "", 0, ""
    news = [k for k, value in enumerate(values, 1) if (abs(value) == 1 if refining else value)]
    end = max(news, default=0)
    for k, value in enumerate(values, 1):
        while value and k <= end and zeros > 15:
            bits, zeros, corrections = bits + codes[0xF0] + corrections, zeros - 16, ""
        if k in news:
            bits, zeros, corrections = bits + coded(codes, zeros, value) + corrections, 0, ""
        elif value:
            corrections += str(value & 1)
        else:
            zeros += 1
    return bits, end < len(values), corrections


def interval_bits(blocks, scan, longest, breaks):
    (first, last, refining, shift), bits, means, run = scan.band, [], {}, []

    def end_run():
        if run:
            size = len(run).bit_length() - 1
            bits.extend([run_codes[16 * size], f"{len(run):b}"[1:], *run])
            run.clear()

    for (c, dc, ac), block in blocks:
        values = [int(value / 2**shift) for value in block[max(first, 1) : last + 1]]
        own, unfinished, corrections = band_bits(ac, values, refining)
        if next(breaks) or own or len(run) == longest:
            end_run()
        if not first:
            mean = block[0] >> shift
            bits.append(str(mean & 1) if refining else coded(dc, 0, mean - means.get(c, 0)))
            means[c] = mean
        bits.append(own)
        run, run_codes = run + [corrections] * unfinished, ac
    end_run()
    return "".join(bits)


def scan_bytes(image, scan, components, size, longest, breaks, padding):
    units, data = list(image.units(scan, components)), b""
    breaks, interval = (
        iter(np.unpackbits(np.frombuffer(breaks + bytes(2 * len(units)), np.uint8))),
        scan.interval or len(units),
    )
    for n, start in enumerate(range(0, len(units), interval)):
        bits = interval_bits(chain(*units[start : start + interval]), scan, min(max(longest, 1), 32767), breaks)
        bits += f"{255 - sum(padding[n : n + 1]):08b}"[8 - -len(bits) % 8 :]
        data += bytes([255, 0xD0 + (n - 1) % 8] if n else []) + int(bits, 2).to_bytes(len(bits) // 8).replace(
            b"\xff", b"\xff\0"
        )
    assert len(data) == size
    return data


def whole_frames(cursor, order, layouts, size, thumbnail=None):
    """For each frame, each component's cells."""
    frames = [[np.zeros((*each.mcus(size) * sampling, 64), int) for sampling in each.sampling] for each in layouts]
    for place, tile, coder in interleaved(cursor, (len(layouts), *size)):
        frame, rows, columns = place
        for c, cells in enumerate(read_tile(coder, order, layouts[frame], tile, thumbnail, place, whole=True)):
            y, x = np.array([rows.start, columns.start]) // 8 // layouts[frame].stretch(c)
            frames[frame][c][y : y + cells.shape[0], x : x + cells.shape[1]] = cells
    return frames


def rebuild(stream, job, metadata):
    """The source's bytes."""
    cursor, shape = Cursor(stream), job.shape
    order, start = Order.read(cursor, job), cursor.tell()
    layouts = [Layout.read(cursor, shape[3])]
    dictionary = stream[start : cursor.tell()] + USUAL
    layouts += [Layout.read(cursor, shape[3]) for _ in range(1, shape[0])]
    frames = whole_frames(cursor, order, layouts, shape[1:3], read_thumbnail(cursor, job))

    reconstruction = Cursor(zlib.decompressobj(-15, dictionary).decompress(cursor.counted()))
    count, edits = reconstruction.varint(), []
    if count == 0:
        edits = [
            (reconstruction.varint(), reconstruction.varint(), reconstruction.counted())
            for _ in range(reconstruction.varint())
        ]
        count = reconstruction.varint()
    choices = iter(
        [
            (reconstruction.varint(), reconstruction.varint(), reconstruction.counted(), reconstruction.counted())
            for _ in range(reconstruction.varint())
        ]
    )
    skeleton, quoted = reconstruction.counted(), known(metadata)
    while not reconstruction.is_done():
        skeleton += quoted[reconstruction.varint() :][: reconstruction.varint()] + reconstruction.counted()

    source, copied, end = b"", 0, 0
    for number in range(count):
        image = Image(skeleton, skeleton.index(b"\xff\xd8\xff", end) if number else 0)
        if number == len(frames):
            frames += whole_frames(cursor, order, [image.layout], image.size)
        for scan in image.scans:
            source += skeleton[copied : scan.end] + scan_bytes(image, scan, frames[number], *next(choices))
            copied = scan.end
        end = image.end
    assert not cursor.read()
    regular = Cursor(source + skeleton[copied:])
    return b"".join(regular.take(kept + dropped)[:kept] + new for kept, dropped, new in edits) + regular.read()
