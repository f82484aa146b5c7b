"""A plain decoder of `planes` and `exact`, written from docs/format/planes.md. It shares no code with the package."""

from bisect import bisect_right
from collections import defaultdict
from functools import cache
from itertools import accumulate, combinations, product

import numpy as np

SPANS = (1, 1, 2, 4, 8, 16)
LINKS = ((0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1), (0, -2), (0, 2), (-2, 0), (2, 0))
SIZES = (2048, 4096, 1024, 3072, 2048, 3072, 768, 4096, 2048, 2592, 512, 2048, 1152, 8192, 384, 192)
FAMILIES = list(accumulate(SIZES, initial=0))
SINGLE, GROUP, HALF, SPLIT, SIGN, REFINEMENT = range(6)
LIMIT = 2**30 - 1


class Ended(Exception):
    pass


def round16(value):
    return value + 32768 >> 16


def level(value):
    shift = int(value + 4).bit_length() - 3
    return 4 * shift + (int(value + 4) >> shift & 3)


def unfolded(number):
    return -(number + 1) // 2 if number & 1 else number // 2


ODDS = list(accumulate(range(1024), lambda odds, _: 127 * odds // 129, initial=2**60))
FALLING = [max(65536 * odds // (odds + 2**60) + 1 >> 1, 1) for odds in ODDS]


def logistic(z):
    k = min(max(int(z) >> 10, -1024), 1023)
    return FALLING[-k] if k < 0 else 32768 - FALLING[k]


class RangeDecoder:
    def __init__(self, stream):
        self.stream, self.range, self.position = stream, 2**32 - 1, 4
        self.offset = int.from_bytes(stream[:4].ljust(4, b"\0"))

    def narrow(self, start, width):
        self.offset, self.range = self.offset - start, width
        while self.range < 2**24:
            self.offset = (self.offset << 8) + sum(self.stream[self.position : self.position + 1]) & 0xFFFFFFFF
            self.range, self.position = self.range << 8, self.position + 1

    def stop_if_exhausted(self):
        if self.position > len(self.stream):
            raise Ended

    def bit(self, p):
        s = (self.range >> 15) * p
        one = self.offset < s
        self.narrow(*((0, s) if one else (s, self.range - s)))
        return int(one)

    def raw(self, bits):
        value = 0
        while k := min(bits, 12):
            width = self.range >> k
            part = min(self.offset // width, 2**k - 1)
            self.narrow(part * width, width)
            value, bits = value << k | part, bits - k
        return value

    def symbol(self, cumulative):
        unit = self.range >> 15
        s = min(bisect_right(cumulative, self.offset // unit), len(cumulative) - 1) - 1
        self.narrow(unit * cumulative[s], unit * (cumulative[s + 1] - cumulative[s]))
        return s

    def adaptive(self, contexts, index):
        q, age = contexts.get(index, (4096, 0))
        bit, rate = self.bit(4 * q + 2), (2, 2, 3, 3, 4, 4, 5, 6)[age]
        q += 8191 - q >> rate if bit else -(q >> rate)
        contexts[index] = q, age + (age < 4 or (age < 7 and q % 8 == 0))
        return bit

    def number(self, contexts):
        n = 0
        while n < 31 and self.adaptive(contexts, n):
            n += 1
        return n and (2 + self.adaptive(contexts, 32 + n) << n - 1) + self.raw(n - 1) - 1


def frequency(side, cell, slot):
    n = SPANS[side]
    return n * slot + (n - 1 - cell if slot % 2 else cell)


@cache
def matrix(side):
    n = 4 << side
    dct = np.cos(np.outer(np.arange(n), np.arange(n) + 0.5) * np.pi / n) * np.sqrt(2 / n)
    dct[0] /= np.sqrt(2)
    if side:
        rows = dct[[frequency(side, cell, slot) for cell in range(SPANS[side]) for slot in range(8)]]
    else:
        rows = np.array([np.roll(np.r_[dct[f], np.zeros(4)], 4 * half) for f in range(4) for half in range(2)])
        rows[:2] = np.array([rows[0] + rows[1], rows[0] - rows[1]]) / np.sqrt(2)
    return np.rint(rows * 65536).astype(np.int64)


class Field:
    """Arrays are indexed by a cell, which is (component, row, column), and then by slot."""

    def __init__(self, coder, model, sizes, name, version):
        """`sizes` are each component's rows and columns."""
        count, (rows, columns) = len(sizes), np.max(sizes, 0).tolist()
        self.coder, self.sizes, self.count, self.rows, self.columns = coder, sizes, count, rows, columns
        self.influence, self.rates = model[f"{name}.influence"], model[f"{name}.rates"].tolist()
        self.weights, self.passes = model[f"{name}.weights"].astype(int) * 64, model[f"{name}.passes"][:16].tolist()
        self.version, self.links = version, int(model.get(f"{name}.links", [7])[0])
        self.lowest = np.zeros((count, 64), int)
        self.estimate, self.activity, self.rough = np.zeros((3, count, rows, columns, 64), np.int64)
        self.significant, self.earlier, self.waiting = np.zeros((3, count, rows, columns, 64), bool)
        tall, wide = (1 + ((np.arange(n) | 1) < n) + ((np.arange(n) | 3) < n) for n in (rows, columns))
        self.kinds = 4 * tall[:, None] + wide
        self.seams, self.trends = defaultdict(int), defaultdict(lambda: np.zeros(8, np.int64))
        self.plane, self.step = 0, len(self.passes) - 1

    def read(self):
        """Returns the progress."""
        try:
            planes, own = min(self.coder.raw(5), 30), self.version > 1 and self.count > 1
            tops = [planes - (self.coder.raw(3) if own else 0) for _ in range(self.count)]
            for plane, step, component in product(range(planes)[::-1], range(len(self.passes)), range(self.count)):
                self.plane, self.step = plane, step
                if plane < tops[component]:
                    self.run_pass(component, *self.passes[step])
        except Ended:
            pass
        return self.plane + (len(self.passes) - self.step - 0.5) / len(self.passes)

    def run_pass(self, c, alone, grouped):
        (rows, columns), live = self.sizes[c], self.lowest[c] <= self.plane
        if not live.any():
            return
        if self.step == 0:
            self.activity[c] = np.minimum(26 * self.activity[c] >> 4, 32767)
            self.rough[c] = 2 * self.rough[c].clip(-44, 44)
            self.earlier[c], self.waiting[c] = live & self.significant[c], live & ~self.significant[c]
        if grouped > 0 and 16 * self.significant[c].sum() < rows * columns:
            return
        self.chroma, self.depth = min(c, 1), 16 * min(c, 3) + np.minimum(self.plane - self.lowest[c], 15)
        for y in range(rows):
            if self.coder.bit(1):
                raise Ended
            self.coder.stop_if_exhausted()
            for x in range(columns):
                self.refine((c, y, x)) if alone == -1 else self.search((c, y, x), alone & 65535, grouped & 65535)
                self.coder.stop_if_exhausted()

    def learn(self, decision, z):
        p = logistic(z)
        bit = self.coder.bit(p)
        return bit, (32768 * bit - p) * self.rates[decision] + 2048 >> 12

    def decide(self, decision, *contexts):
        first = 14 if decision == REFINEMENT else 3 * decision
        places = [FAMILIES[first + n] + context for n, context in enumerate(contexts)]
        bit, change = self.learn(decision, self.weights[places].sum())
        self.weights[places] += change
        return bit

    def place(self, cell, slot, sign, low, share):
        self.estimate[cell][slot] = sign * (low + ((2**self.plane - 2 ** self.lowest[cell[0], slot]) * share >> 15))

    def refine(self, cell):
        for slot in np.flatnonzero(self.earlier[cell]):
            estimate = int(self.estimate[cell][slot])
            low = abs(estimate) >> self.plane + 1 << self.plane + 1
            age = min(low.bit_length() - self.plane - 2, 2)
            by_activity = (3 * self.chroma + age) * 64 + level(self.activity[cell][slot])
            bit = self.decide(REFINEMENT, by_activity, 3 * self.depth[slot] + age)
            self.coder.stop_if_exhausted()
            self.place(cell, slot, np.sign(estimate), low + (bit << self.plane), 15300)

    def search(self, cell, alone, grouped):
        again = False
        while True:
            if (slot := self.find_alone(cell, alone)) is None:
                if (slot := self.find_in_group(cell, grouped, again)) is None:
                    return
                again = True
            kind = self.settle(*cell[1:], slot)
            sign = self.read_sign(cell, slot, kind)
            self.coder.stop_if_exhausted()
            self.place(cell, slot, sign, 2**self.plane, min(7500 + 270 * level(self.activity[cell][slot]), 15300))
            self.significant[cell][slot] = True
            self.spread(cell, slot, kind)

    def find_alone(self, cell, alone):
        for slot in np.flatnonzero(self.waiting[cell] & (self.activity[cell] >= alone)).tolist():
            self.waiting[cell][slot], a = False, level(self.activity[cell][slot])
            by_kind = (32 * self.chroma + self.kinds[cell[1:]]) * 64 + slot
            if self.decide(SINGLE, (16 * self.chroma + self.step) * 64 + a, by_kind, 16 * self.depth[slot] + (a >> 2)):
                return slot
        return None

    def find_in_group(self, cell, grouped, again):
        def mass(slots):
            return len(slots) + 4 * self.activity[cell][slots].sum()

        waiting, kind, chroma = self.waiting[cell], self.kinds[cell[1:]], self.chroma
        group = np.flatnonzero(waiting & (self.activity[cell] >= grouped))
        if not len(group):
            return None
        m, count = level(mass(group) >> 2), min(level(self.significant[cell].sum()), 7)
        corner = 0 if group[0] else 2 if cell[1] % 4 == cell[2] % 4 == 0 else 1
        by_kind = (32 * chroma + kind) * 32 + count + (24 if again else 8 * corner)
        depth = self.depth[group[0]]
        by_depth = 48 * depth + 16 * corner + min(m >> 2, 15)
        if not self.decide(GROUP, (16 * chroma + self.step) * 96 + m, by_kind, by_depth):
            waiting[group] = False
            return None
        node = 1
        for cut, mask in enumerate((32, 4, 16, 2, 8, 1)):
            half, rest = group[group & mask == 0], group[group & mask > 0]
            bit = int(len(half) > 0)
            if len(half) and len(rest):
                ratio = min(max(level(mass(half)) - level(mass(rest)) + 32, 0), 63)
                bit = self.decide(HALF, (6 * chroma + cut) * 64 + ratio, 64 * depth + node, 64 * kind + node)
                waiting[half], group = bit, half if bit else rest
            node = 2 * node + bit
        waiting[group] = False
        return int(group[0])

    def exists(self, y, x, c=0):
        return 0 <= y < self.sizes[c][0] and 0 <= x < self.sizes[c][1]

    def partner(self, cell, number):
        c = (cell[0] + (-1, 1)[number]) % self.count
        sides = zip(cell[1:], self.sizes[cell[0]], self.sizes[c], strict=True)
        return c, *(min(at * ((8 * theirs // ours + 1) // 2) >> 2, theirs - 1) for at, ours, theirs in sides)

    def settle(self, y, x, slot):
        while (kind := int(self.kinds[y, x])) < 16:
            tall, wide = divmod(kind, 4)
            top, left = y - y % SPANS[tall], x - x % SPANS[wide]
            beside = [(top - 1, x), (top + SPANS[tall], x), (y, left - 1), (y, left + SPANS[wide])]
            others = [int(self.kinds[at]) for at in beside if self.exists(*at)]
            narrower = 4 + sum(1 if other % 4 < wide else -(other >= 16) for other in others)
            shorter = 4 + sum(1 if other // 4 % 4 < tall else -(other >= 16) for other in others)
            contexts = [
                (81 * question + 9 * narrower + shorter, 16 * question + min(self.plane, 15), 64 * question + slot)
                for question in (kind, 16 + kind)
            ]
            if kind and self.decide(SPLIT, *contexts[0]):
                kind -= 4 if (self.decide(SPLIT, *contexts[1]) if tall and wide else tall) else 1
            else:
                kind += 16
            self.coder.stop_if_exhausted()
            self.kinds[top : top + SPANS[tall], left : left + SPANS[wide]] = kind
        return kind - 16

    def spread(self, cell, slot, kind):
        (c, y, x), (tall, wide) = cell, divmod(kind, 4)
        tables = [(cell, kind)]
        for k, (down, across) in enumerate(LINKS):
            same = (y + down) // SPANS[tall] == y // SPANS[tall] and (x + across) // SPANS[wide] == x // SPANS[wide]
            if self.links >> k // 4 & 1 and self.exists(y + down, x + across, c):
                tables.append(
                    ((c, y + down, x + across), 22 + 6 * k + 3 * same + (tall + wide > 2) + (tall + wide > 4))
                )
        for number in range(min(self.count - 1, 2)):
            tables.append((self.partner(cell, number), 16 + 2 * min(c, 2) + number))
        for other, table in tables:
            self.activity[other] = self.activity[other] + self.influence[table, slot] & 65535

    def side_of(self, cell, slot, kind, axis):
        """Along the rows (axis 2) or down the columns (1): two sums of `rough`, two seams with their e, and a hint."""
        side, own = (kind % 4, slot % 8) if axis == 2 else (kind // 4, slot // 8)
        span, stride = SPANS[side], 1 if axis == 2 else 8
        first, inside = cell[axis] - cell[axis] % span, cell[axis] % span

        def moved(to):
            return (*cell[:axis], to, *cell[axis + 1 :])

        rough = {
            frequency(side, n, s): self.rough[moved(first + n)][slot + (s - own) * stride]
            for n, s in product(range(span), range(8))
        }
        here, one = frequency(side, inside, own), 1 if side else 2
        sums = [rough.get(here - far, 0) + rough.get(here + far, 0) for far in (one, 2 * one)]
        seams = [(axis, moved(edge), slot - own * stride) for edge in (first, first + span)]
        e = round16(33 * (8 - own) * matrix(side)[8 * inside + own, [0, -1]]).tolist()
        mask, step = 16 + (12 if axis == 2 else 3), 0
        for seam, beyond, factor in zip(seams, (first - 1, first + span), (-e[0], e[1]), strict=True):
            if self.exists(*moved(beyond)[1:], cell[0]) and self.kinds[moved(beyond)[1:]] & mask == kind + 16 & mask:
                step += self.seams[seam] * factor
        return sums, seams, e, step >> self.plane + 1

    def read_sign(self, cell, slot, kind):
        (c, y, x), across, down = cell, self.side_of(cell, slot, kind, 2), self.side_of(cell, slot, kind, 1)
        partners = [self.rough[self.partner(cell, number)][slot] for number in (0, 1)]
        hints = np.clip([across[0][0], down[0][0], across[0][1], down[0][1], *partners, across[3], down[3]], -14, 14)
        block = (c, y - y % SPANS[kind // 4], x - x % SPANS[kind % 4])
        here, lately = self.trends[block], self.trends[c]
        by_kind, by_slot = FAMILIES[12] + 24 * (16 * min(c, 2) + kind), FAMILIES[13] + 8 * (64 * kind + slot)
        places = np.add.outer([by_slot, by_kind, by_kind + 8, by_kind + 16], range(8))
        inputs = np.array([hints, hints, hints * here + 64 >> 7, hints * lately + 64 >> 7])
        bit, change = self.learn(SIGN, (self.weights[places] * inputs).sum().astype(np.int32) >> 4)
        self.weights[places] += inputs * change + 8 >> 4
        sign = 2 * bit - 1
        here[:], lately[:] = (here + sign * hints).clip(-128, 128), (lately + sign * hints).clip(-64, 64)
        self.rough[cell][slot] = 11 * sign
        t = 11 * sign << self.plane >> 3 if slot or cell != block else 0
        for _, seams, e, _ in (across, down):
            self.seams[seams[0]] -= t * e[0] >> 8
            self.seams[seams[1]] += t * e[1] >> 8
        return sign

    def undo_means(self, y, x, tall, wide):
        height, width, kinds = SPANS[tall], SPANS[wide], self.kinds
        if y + height > self.rows or x + width > self.columns:
            by_height, inside = y + height > self.rows, False
        else:
            narrow, short = (kinds[y : y + height, x] % 4 < wide).all(), (kinds[y, x : x + width] // 4 % 4 < tall).all()
            if not (narrow or short):
                return
            by_height, inside = short and (not narrow or tall > wide), True
        second = (y + height // 2, x) if by_height else (y, x + width // 2)
        if inside and second != (y, x):
            a, b = self.estimate[:, y, x, 0], self.estimate[:, *second, 0]
            a[:], b[:] = round16(46341 * np.array([a + b, a - b])).clip(-LIMIT, LIMIT)
        for start in dict.fromkeys([(y, x), second]):
            if self.exists(*start):
                self.undo_means(*start, tall - by_height, wide - (not by_height))

    def components(self):
        """(component, row, column), in samples."""
        for y, x in product(range(0, self.rows, 16), range(0, self.columns, 16)):
            self.undo_means(y, x, 5, 5)
        planes = (
            self.estimate.reshape(self.count, self.rows, -1, 8, 8).swapaxes(2, 3).reshape(self.count, 8 * self.rows, -1)
        )
        for (y, x), kind in np.ndenumerate(self.kinds % 16):
            tall, wide = divmod(kind, 4)
            if y % SPANS[tall] == x % SPANS[wide] == 0:
                block = planes[:, 8 * y : 8 * (y + SPANS[tall]), 8 * x : 8 * (x + SPANS[wide])]
                block[:] = round16(round16(matrix(tall).T @ block) @ matrix(wide)).clip(-LIMIT, LIMIT)
        return planes


def post_filter(planes, field, model, progress):
    unit, (count, height, width) = 0.2 * 2**progress, planes[:3].shape
    y, x = np.mgrid[: height // 2, : width // 2]
    values, kinds = np.zeros((16, *y.shape)), field.kinds[y // 4, x // 4]
    for c, down, across in product(range(count), range(2), range(2)):
        values[4 * c + 2 * down + across] = planes[c, down::2, across::2] / unit
    values[12], values[13] = x % (2 << kinds % 4) == 0, y % (2 << kinds // 4 % 4) == 0
    values[14 : 14 + min(count, 2)] = np.sqrt(field.significant[:2].sum(-1))[:, y // 4, x // 4] / 2
    layers = sum(f"filter.{n}.taps" in model for n in range(12))
    values = np.pad(values, [(0, 0), (layers, layers), (layers, layers)], "edge")
    for n in range(layers):
        taps, weights, biases = (model[f"filter.{n}.{name}"] for name in ("taps", "weights", "biases"))
        rows, columns = values.shape[1] - 2, values.shape[2] - 2
        seen = np.array([values[8 * e : 8 * e + 8, y : y + rows, x : x + columns] for y, x, e in taps.tolist()])
        values = np.einsum("btko,tkyx->boyx", weights, seen) + biases[..., None, None]
        values = values.reshape(-1, rows, columns).clip(-30 if n == layers - 1 else -1, 30)
    for c, down, across in product(range(count), range(2), range(2)):
        planes[c, down::2, across::2] += np.rint(values[4 * c + 2 * down + across] * unit).astype(int)


def colour_matrix(angles, count):
    colour = np.eye(count, dtype=np.int64) << 32
    for (i, j), t in zip(combinations(range(count), 2), [angle - 64 for angle in angles], strict=True):
        turn = np.array([[4096 - t * t, 128 * t], [-128 * t, 4096 - t * t]])
        colour[[i, j]] = turn @ colour[[i, j]] // (4096 + t * t)
    return round16(colour)


def planes_tile(coder, model, shape, dtype, base, whole):
    (height, width, count), kind = shape, np.iinfo(dtype)
    base = [coder.raw(kind.bits) + kind.min for _ in range(count)] if base is None else base
    colour = colour_matrix([coder.raw(7) for _ in combinations(range(count), 2)], count)
    filtered = range(coder.raw(5), coder.raw(5))
    field = Field(coder, model, [(-(-height // 8), -(-width // 8))] * count, "planes", 1)
    progress, planes = field.read(), field.components()
    if not whole and int(progress) in filtered:
        post_filter(planes, field, model, progress)
    channels = np.einsum("ij,iyx->yxj", colour, planes[:, :height, :width]) + 2**19 >> 20
    return (channels.clip(-LIMIT, LIMIT) + base).clip(kind.min, kind.max)


def exact_tile(coder, base):
    (height, width, count), scale = base.shape, 32736 * 256
    base = np.pad(base, [(2, 2), (2, 2), (0, 0)], "edge")
    residuals, for_weights, for_escapes = np.zeros_like(base), {}, {}
    near = [(0, -1), (0, -2), (-1, 0), (-1, -1), (-1, 1), (-2, 0)]
    around = [*near, (0, 1), (1, 0)]
    for c in range(count):
        first = max(c - 2, 0)
        own = [(*step, c) for step in near] + [(*step, k) for k in range(first, c) for step in [(0, 0), *around]]
        own, of_base = (
            np.array(own),
            np.array([(*step, k) for k in range(first, min(first + 3, count)) for step in around]),
        )
        weights = [unfolded(coder.number(for_weights)) for _ in range(len(own) + len(of_base))]
        distributions, above = {}, np.zeros(width + 4, np.int64)
        for y in range(2, height + 2):
            spread = 5 * np.convolve(above, [1, 2, 2, 2, 1], "same") >> 3
            behind = spread[2] // 5
            context = level(behind)
            for x in range(2, width + 2):
                slopes = base[*np.add(of_base, (y, x, 0)).T] - base[y, x, of_base[:, 2]]
                p = (256 + int(np.r_[residuals[*np.add(own, (y, x, 0)).T], slopes] @ weights) + 2**26) % 2**27 - 2**26
                shift, flip = max(context - 24, 0) >> 2, p >> 8 & 1
                plain = context - 4 * shift
                m = (4 + plain % 4 << plain // 4) - 3
                beyond = list(accumulate(range(31), lambda g, _, m=m: g * m // (m + 32), initial=scale))
                d = distributions.setdefault((plain, flip ^ p >> 7 & 1), scale - np.array([*beyond[1:], 0]))
                symbol = coder.symbol([0, *((d >> 8) + np.arange(1, 33)).tolist()])
                d += scale * (np.arange(32) >= symbol) - d >> 8
                symbol += coder.number(for_escapes) if symbol == 31 else 0
                n = (symbol << shift) + coder.raw(shift) & 2**20 - 1
                residuals[y, x, c] = (p >> 9) + (-1) ** flip * unfolded(n)
                context = level(spread[x + 1] + 3 * behind >> 3)
                behind += 8 * n - (behind + 3 >> 2)
                above[x] += 8 * n - (above[x] + 3 >> 2)
    assert coder.position == len(coder.stream)
    return (base + residuals)[2:-2, 2:-2]


def parts_of(length):
    side = 128 * -(-length // (128 * -(-length // 768)))
    return [slice(start, start + side) for start in range(0, length, side)]


def unweave(cursor, count):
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


def woven(cursor, shape):
    """Each tile's place, shape and coder. Once all have been read, the cursor is at the stream's end."""
    start, tiles = cursor.tell(), tiles_of(shape)
    for tile, stream in zip(tiles, unweave(cursor, len(tiles)) if tiles[1:] else [cursor.read()], strict=True):
        yield *tile, (coder := RangeDecoder(stream))
    cursor.seek(cursor.tell() if tiles[1:] else start + coder.position)


def planes(cursor, shape, dtype, model, base, whole):
    """A stage gives (frames, height, width, channels), as its `base` is unless None. `model` maps names to arrays."""
    picture = np.zeros(shape, np.int64)
    for place, size, coder in woven(cursor, shape):
        picture[place] = planes_tile(coder, model, size, dtype, base if base is None else base[place], whole)
    return picture


def exact(cursor, shape, dtype, model, base, whole):
    picture, tiles = np.zeros(shape, np.int64) if base is None else base, tiles_of(shape)
    for tile, _ in tiles if whole else ():
        stream = cursor.read() if tile is tiles[-1][0] else cursor.counted()
        picture[tile] = exact_tile(RangeDecoder(stream), picture[tile])
    return picture
