"""A plain bit-plane decoder, written from docs/format/bitplanes.md. It shares no code with the package."""

from bisect import bisect_right
from collections import defaultdict
from functools import cache
from itertools import accumulate, product

import numpy as np

SPANS = (1, 1, 2, 4, 8, 16)
LINKS = ((0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1), (0, -2), (0, 2), (-2, 0), (2, 0))
SIZES = (2048, 4096, 1024, 3072, 2048, 3072, 768, 4096, 2048, 2592, 512, 2048, 1152, 8192, 384, 192)
FAMILIES = list(accumulate(SIZES, initial=0))
SINGLE, GROUP, HALF, SPLIT, SIGN, REFINEMENT = range(6)


class Ended(Exception):
    pass


def round16(value):
    return value + 32768 >> 16


def level(value):
    shift = int(value + 4).bit_length() - 3
    return 4 * shift + (int(value + 4) >> shift & 3)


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


def frequency(side, cell, position):
    n = SPANS[side]
    return n * position + (n - 1 - cell if position % 2 else cell)


@cache
def true_matrix(side):
    n = 4 << side
    dct = np.cos(np.outer(np.arange(n), np.arange(n) + 0.5) * np.pi / n) * np.sqrt(2 / n)
    dct[0] /= np.sqrt(2)
    if side:
        rows = dct[[frequency(side, cell, position) for cell in range(SPANS[side]) for position in range(8)]]
    else:
        rows = np.array([np.roll(np.r_[dct[f], np.zeros(4)], 4 * half) for f in range(4) for half in range(2)])
        rows[:2] = np.array([rows[0] + rows[1], rows[0] - rows[1]]) / np.sqrt(2)
    return rows


@cache
def matrix(side):
    return np.rint(true_matrix(side) * 65536).astype(np.int64)


class Field:
    """Arrays are indexed by a cell, which is (component, row, column), and then by position."""

    def __init__(self, coder, model, grids, name, version):
        """`grids` are each component's rows and columns."""
        count, (rows, columns) = len(grids), np.max(grids, 0).tolist()
        self.coder, self.grids, self.count, self.rows, self.columns = coder, grids, count, rows, columns
        self.influence, self.rates = model[f"{name}.influence"], model[f"{name}.rates"].tolist()
        self.weights, self.passes = model[f"{name}.weights"].astype(int) * 64, model[f"{name}.passes"][:16].tolist()
        self.version, self.links = version, int(model.get(f"{name}.links", [7])[0])
        self.lowest = np.zeros((count, 64), int)
        self.brisk, self.runs, self.run_contexts = False, False, {}
        self.estimate, self.activity, self.coarse = np.zeros((3, count, rows, columns, 64), np.int64)
        self.significant, self.earlier, self.waiting = np.zeros((3, count, rows, columns, 64), bool)
        tall, wide = (1 + ((np.arange(n) | 1) < n) + ((np.arange(n) | 3) < n) for n in (rows, columns))
        self.sizes = 4 * tall[:, None] + wide
        self.boundary_steps, self.trends = defaultdict(int), defaultdict(lambda: np.zeros(8, np.int64))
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
        (rows, columns), live = self.grids[c], self.lowest[c] <= self.plane
        if not live.any():
            return
        if self.step == 0:
            self.activity[c] = np.minimum(26 * self.activity[c] >> 4, 32767)
            self.coarse[c] = 2 * self.coarse[c].clip(-44, 44)
            self.earlier[c], self.waiting[c] = live & self.significant[c], live & ~self.significant[c]
        if grouped > 0 and 16 * self.significant[c].sum() < rows * columns:
            return
        self.dense = self.brisk and self.significant[c].sum() >= 3 * rows * columns
        self.chroma, self.depth = min(c, 1), 16 * min(c, 3) + np.minimum(self.plane - self.lowest[c], 15)
        for y in range(rows):
            if self.coder.bit(1):
                raise Ended
            self.coder.stop_if_exhausted()
            x = 0
            while x < columns:
                known = False
                in_runs = self.runs and grouped == 0 and alone != -1 and x % 8 == 0 and x + 8 <= columns
                if in_runs and (most := self.activity[c, y, x : x + 8].max()) < 25:
                    known = self.coder.adaptive(self.run_contexts, 8 + 2 * min(c, 2) + (most >= 4))
                    if not known:
                        x += 8
                        continue
                    node = 1
                    while node < 8:
                        node = 2 * node + self.coder.adaptive(self.run_contexts, node)
                    x += node - 8
                self.refine((c, y, x)) if alone == -1 else self.search((c, y, x), alone & 65535, grouped & 65535, known)
                self.coder.stop_if_exhausted()
                x += 1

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

    def place(self, cell, position, sign, low, share):
        self.estimate[cell][position] = sign * (
            low + ((2**self.plane - 2 ** self.lowest[cell[0], position]) * share >> 15)
        )

    def refine(self, cell):
        for position in np.flatnonzero(self.earlier[cell]):
            estimate = int(self.estimate[cell][position])
            low = abs(estimate) >> self.plane + 1 << self.plane + 1
            age = min(low.bit_length() - self.plane - 2, 2)
            by_activity = (3 * self.chroma + age) * 64 + level(self.activity[cell][position])
            bit = self.decide(REFINEMENT, by_activity, 3 * self.depth[position] + age)
            self.coder.stop_if_exhausted()
            self.place(cell, position, np.sign(estimate), low + (bit << self.plane), 15300)

    def search(self, cell, alone, grouped, known):
        again = False
        while True:
            found = self.test_alone(cell, alone)
            if not found:
                if (position := self.test_group(cell, grouped, again, known)) is None:
                    return
                found, again = [position], True
            known = False
            for position in found:
                size = self.settle(*cell[1:], position)
                sign = self.read_sign(cell, position, size)
                self.coder.stop_if_exhausted()
                share = min(7500 + 270 * level(self.activity[cell][position]), 15300)
                self.place(cell, position, sign, 2**self.plane, share)
                self.significant[cell][position] = True
                self.spread(cell, position, size)

    def test_alone(self, cell, alone):
        found = []
        for position in np.flatnonzero(self.waiting[cell] & (self.activity[cell] >= alone)).tolist():
            self.waiting[cell][position], a = False, level(self.activity[cell][position])
            by_size = (32 * self.chroma + self.sizes[cell[1:]]) * 64 + position
            if self.decide(
                SINGLE, (16 * self.chroma + self.step) * 64 + a, by_size, 16 * self.depth[position] + (a >> 2)
            ):
                found.append(position)
                if not self.brisk:
                    break
        return found

    def test_group(self, cell, grouped, again, known):
        def mass(positions):
            return len(positions) + 4 * self.activity[cell][positions].sum()

        waiting, size, chroma = self.waiting[cell], self.sizes[cell[1:]], self.chroma
        group = np.flatnonzero(waiting & (self.activity[cell] >= grouped))
        if not len(group):
            return None
        m, count = level(mass(group) >> 2), min(level(self.significant[cell].sum()), 7)
        corner = 0 if group[0] else 2 if cell[1] % 4 == cell[2] % 4 == 0 else 1
        by_size = (32 * chroma + size) * 32 + count + (24 if again else 8 * corner)
        depth = self.depth[group[0]]
        by_depth = 48 * depth + 16 * corner + min(m >> 2, 15)
        if not known and not self.decide(GROUP, (16 * chroma + self.step) * 96 + m, by_size, by_depth):
            waiting[group] = False
            return None
        node = 1
        for halving, mask in enumerate((32, 4, 16, 2, 8, 1)):
            half, rest = group[group & mask == 0], group[group & mask > 0]
            bit = int(len(half) > 0)
            if len(half) and len(rest):
                ratio = min(max(level(mass(half)) - level(mass(rest)) + 32, 0), 63)
                bit = self.decide(HALF, (6 * chroma + halving) * 64 + ratio, 64 * depth + node, 64 * size + node)
                waiting[half], group = bit, half if bit else rest
            node = 2 * node + bit
        waiting[group] = False
        return int(group[0])

    def exists(self, y, x, c=0):
        return 0 <= y < self.grids[c][0] and 0 <= x < self.grids[c][1]

    def partner(self, cell, number):
        c = (cell[0] + (-1, 1)[number]) % self.count
        sides = zip(cell[1:], self.grids[cell[0]], self.grids[c], strict=True)
        return c, *(min(at * ((8 * theirs // ours + 1) // 2) >> 2, theirs - 1) for at, ours, theirs in sides)

    def settle(self, y, x, position):
        while (size := int(self.sizes[y, x])) < 16:
            tall, wide = divmod(size, 4)
            top, left = y - y % SPANS[tall], x - x % SPANS[wide]
            beside = [(top - 1, x), (top + SPANS[tall], x), (y, left - 1), (y, left + SPANS[wide])]
            others = [int(self.sizes[at]) for at in beside if self.exists(*at)]
            narrower = 4 + sum(1 if other % 4 < wide else -(other >= 16) for other in others)
            shorter = 4 + sum(1 if other // 4 % 4 < tall else -(other >= 16) for other in others)
            contexts = [
                (81 * question + 9 * narrower + shorter, 16 * question + min(self.plane, 15), 64 * question + position)
                for question in (size, 16 + size)
            ]
            if size and self.decide(SPLIT, *contexts[0]):
                size -= 4 if (self.decide(SPLIT, *contexts[1]) if tall and wide else tall) else 1
            else:
                size += 16
            self.coder.stop_if_exhausted()
            self.sizes[top : top + SPANS[tall], left : left + SPANS[wide]] = size
        return size - 16

    def spread(self, cell, position, size):
        (c, y, x), (tall, wide) = cell, divmod(size, 4)
        tables = [(cell, size)]
        for k, (down, across) in enumerate(LINKS):
            same = (y + down) // SPANS[tall] == y // SPANS[tall] and (x + across) // SPANS[wide] == x // SPANS[wide]
            if self.links >> k // 4 & 1 and (k < 4 or not self.dense) and self.exists(y + down, x + across, c):
                tables.append(
                    ((c, y + down, x + across), 22 + 6 * k + 3 * same + (tall + wide > 2) + (tall + wide > 4))
                )
        for number in range(0 if self.dense else min(self.count - 1, 2)):
            tables.append((self.partner(cell, number), 16 + 2 * min(c, 2) + number))
        for other, table in tables:
            self.activity[other] = self.activity[other] + self.influence[table, position] & 65535

    def side_of(self, cell, position, size, axis):
        """Along the rows (axis 2) or down the columns (1): two sums of `coarse`, two edges with their e, and a hint."""
        side, own = (size % 4, position % 8) if axis == 2 else (size // 4, position // 8)
        span, stride = SPANS[side], 1 if axis == 2 else 8
        first, inside = cell[axis] - cell[axis] % span, cell[axis] % span

        def moved(to):
            return (*cell[:axis], to, *cell[axis + 1 :])

        coarse = {
            frequency(side, n, s): self.coarse[moved(first + n)][position + (s - own) * stride]
            for n, s in product(range(span), range(8))
        }
        here, one = frequency(side, inside, own), 1 if side else 2
        sums = [coarse.get(here - far, 0) + coarse.get(here + far, 0) for far in (one, 2 * one)]
        edges = [(axis, moved(edge), position - own * stride) for edge in (first, first + span)]
        e = round16(33 * (8 - own) * matrix(side)[8 * inside + own, [0, -1]]).tolist()
        mask, step = 16 + (12 if axis == 2 else 3), 0
        for edge, beyond, factor in zip(edges, (first - 1, first + span), (-e[0], e[1]), strict=True):
            if self.exists(*moved(beyond)[1:], cell[0]) and self.sizes[moved(beyond)[1:]] & mask == size + 16 & mask:
                step += self.boundary_steps[edge] * factor
        return sums, edges, e, step >> self.plane + 1

    def read_sign(self, cell, position, size):
        (c, y, x), across, down = cell, self.side_of(cell, position, size, 2), self.side_of(cell, position, size, 1)
        partners = [self.coarse[self.partner(cell, number)][position] for number in (0, 1)]
        hints = np.clip([across[0][0], down[0][0], across[0][1], down[0][1], *partners, across[3], down[3]], -14, 14)
        block = (c, y - y % SPANS[size // 4], x - x % SPANS[size % 4])
        here, lately = self.trends[block], self.trends[c]
        by_size, by_position = FAMILIES[12] + 24 * (16 * min(c, 2) + size), FAMILIES[13] + 8 * (64 * size + position)
        places = np.add.outer([by_position, by_size, by_size + 8, by_size + 16], range(8))
        inputs = np.array([hints, hints, hints * here + 64 >> 7, hints * lately + 64 >> 7])
        bit, change = self.learn(SIGN, (self.weights[places] * inputs).sum().astype(np.int32) >> 4)
        self.weights[places] += inputs * change + 8 >> 4
        sign = 2 * bit - 1
        here[:], lately[:] = (here + sign * hints).clip(-128, 128), (lately + sign * hints).clip(-64, 64)
        self.coarse[cell][position] = 11 * sign
        t = 11 * sign << self.plane >> 3 if position or cell != block else 0
        for _, edges, e, _ in (across, down):
            self.boundary_steps[edges[0]] -= t * e[0] >> 8
            self.boundary_steps[edges[1]] += t * e[1] >> 8
        return sign
