"""A plain decoder of the residual coder, written from docs/format/residual.md. It shares no code with the package."""

from collections import defaultdict

import numpy as np
from second_bitplanes import RangeDecoder

AXES, DIAGONALS, FAR = [(0, 1), (1, 0)], [(1, 1), (1, -1)], [(0, 2), (2, 0)]
KNIGHTS = [(1, 2), (2, 1), (1, -2), (2, -1)]
INNER = dict(zip(AXES + DIAGONALS + FAR, [(0, 0), (0, 0), (1, 0), (1, 1), (0, 1), (1, 0)], strict=True))
PHASES = [(0, 0), (1, 1), (0, 1), (1, 0)]
CROSS = [(0, 1), (1, 0), (0, -1), (-1, 0)]
RINGS = [[(-2, 0), (-2, 2), (-2, -2), (-4, 0)], [(1, 1), (1, -1), (-1, -1), (-1, 1)], CROSS, CROSS]
TARGETS = [(0, 32766, 32767, 32768), (0, 1, 32767, 32768), (0, 1, 2, 32768)]
PAD = 4


def wrapped(values, bits=16):
    return (values + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def clip(values, lowest, highest):
    return np.minimum(np.maximum(values, lowest), highest)


def bits_of(values):
    return np.array([int(value).bit_length() for value in values])


def level(values):
    n = bits_of(values)
    return 8 * (n - 1) + (8 * values >> n - 1) - 8


def squares_of(base, height, width):
    """The activity and the three gates. `base` is padded."""
    rows, columns = np.mgrid[PAD : PAD + height : 2, PAD : PAD + width : 2]

    def total(d, centre, behind):
        around = [(rows + y, columns + x) for y in range(-1, 3) for x in range(-1, 3)]
        return sum(
            abs(base[y + d[0], x + d[1]] + centre * base[y, x] + behind * base[y - d[0], x - d[1]]) for y, x in around
        )

    def contrast(u, v):
        return 16 * (u - v) // (u + v + 32)

    a, slopes = total((0, 1), -2, 1) + total((1, 0), -2, 1), [total(d, 0, -1) for d in AXES + DIAGONALS]
    return np.minimum(a >> 3, 32767), contrast(a, a.sum() // a.size), contrast(*slopes[:2]), contrast(*slopes[2:])


class Channel:
    def __init__(self, base, model, role, group):
        self.base, self.role, self.group = base, role, group
        self.e, self.m = base.copy(), np.zeros_like(base)
        self.b = base - group[0].base if role > 1 else base
        self.learned, self.usual = np.zeros((2, 4, 64), int)
        self.stored, self.chances = model["residual.chances"], {}
        group.append(self)

    def context(self, digit, number):
        table = 0 if digit else max(self.role, 1)
        a, b = self.stored[table, number].tolist()
        a = min(max(a, 1), 32766)
        return self.chances.setdefault((table, number), [255, 256 * a, 256 * min(max(b, a + 1), 32767), 2**23])


class Run:
    def __init__(self, channel, phase, row, columns):
        self.channel, self.phase, self.row, self.columns = channel, phase, row, columns

    def at(self, plane, d=(0, 0)):
        return plane[self.row + d[0], self.columns + d[1]]

    def pair(self, plane, d):
        return self.at(plane, d) + self.at(plane, (-d[0], -d[1]))

    def r(self, channel):
        return wrapped(self.at(channel.e) - self.at(channel.base))

    def u(self, channel, d=(0, 0)):
        return self.at(channel.e, d) - (self.at(channel.group[0].e, d) if channel.role > 1 else 0)

    def residuals(self, channels, offsets):
        return [self.pair(c.e, d) - self.pair(c.base, d) for c in channels for d in offsets]

    def bends(self, channels, offsets):
        return [self.pair(c.b, d) - self.pair(c.b, INNER[d]) for c in channels for d in offsets]

    def features(self, activity, step):
        own, ring = self.channel, RINGS[self.phase]
        group, others = own.group, [c for c in own.group if c is not own]
        spread = [(activity * 0 + 32767, 4), (self.at(own.m), 12), (activity, 4), (activity, 24)]
        spread += [(self.pair(own.m, d), 24) for d in AXES + DIAGONALS] + [(self.at(c.m), 12) for c in others]
        spread += [(self.u(own, ring[k]) - self.u(own, ring[(k - 1) % 4]), 3) for k in range(4)]
        spread = [np.minimum(wrapped(abs(wrapped(value))), min(cap * step, 32767)) for value, cap in spread]
        if own.role:
            mean = [self.r(c) for c in others]
            for offsets in AXES, DIAGONALS, FAR:
                mean += self.residuals(group, offsets) + self.bends(group[1:], offsets)
            mean += self.bends(group[:1], AXES + DIAGONALS)
        else:
            mean = self.residuals(group, AXES + DIAGONALS) + self.bends(group, AXES + DIAGONALS + FAR)
            mean += self.residuals(group, FAR + KNIGHTS)
        return np.array(spread), wrapped(np.array(mean))

    def votes(self, sign):
        own, counts = self.channel, {-1: 0, 0: 0, 1: 0}
        for d in RINGS[self.phase]:
            allowed = own.role < 3 or wrapped(self.u(own.group[1], d) - self.u(own.group[1])) == 0
            for v in counts:
                counts[v] += 1 * (allowed & (sign * wrapped(self.u(own, d) - self.u(own)) == v))
        return np.max([3 * counts[-1] - 2, 3 * counts[1] - 1, 3 * counts[0]], 0)


def read_digit(coder, chances):
    bounds = [(coder.range >> 15) * (d >> 8) for d in chances]
    s = (bounds[1] <= coder.offset) + (bounds[2] <= coder.offset)
    coder.narrow(bounds[s], bounds[s + 1] - bounds[s])
    rate = 8 - (chances[0] >> 6)
    chances[:] = [d + (256 * t - d >> rate) for d, t in zip(chances, TARGETS[s], strict=True)]
    return s


def decode_run(coder, model, run, squares, digit, done, learning):
    own, step = run.channel, 3**digit
    half, inverse = step >> 1, 2**22 // step
    activity, *gates = squares
    of_spread, of_mean = run.features(activity, step)

    counts = (12, 16, 8, 8, 8) if not own.role else [(14, 36, 12), (10, 28), (10, 12)][min(digit, 2)]
    starts = [0, *(16 + sum(counts[1:k]) for k in range(1, len(counts)))]
    used = [(slice(starts[k], starts[k] + n), (of_mean if k else of_spread)[:n]) for k, n in enumerate(counts)]
    learned, usual = own.learned[run.phase], own.usual[run.phase]
    weights = wrapped(model["residual.weights"][own.role, min(digit, 2), run.phase] + (learned >> 12))
    sums = [wrapped(weights[place] @ features, 32) for place, features in used]
    mean = wrapped(sums[1] + sum((s >> 4) * gate for s, gate in zip(sums[2:], gates, strict=False)), 32)
    lean = (mean >> 8) - 16 * run.r(own)
    sign, spread = np.where(lean < 0, -1, 1), clip(sums[0] >> 6, -100 * step, 400 * step) * inverse >> 20

    e, v = run.at(own.e), 0 if digit else run.votes(sign)
    above, below = 1 * (e + half >= own.highest), 1 * (e - half <= own.lowest)
    x = np.where(sign > 0, above + 2 * below, below + 2 * above)
    contexts = 320 * np.where((x > 0) & (v < 10), 12 + x, v)
    contexts += 20 * np.minimum(5 * (level(np.maximum(spread, 0) + 8) - 24) >> 4, 15)
    contexts += level((np.minimum(abs(lean), 73 * step) * inverse >> 18) + 256) - 64
    s = np.array([read_digit(coder, own.context(digit, number)) for number in contexts])

    own.e[run.row, run.columns] = new = clip(e + (s - 1) * sign * step, own.lowest, own.highest)
    error = 16 * (new - e) - lean
    own.m[run.row, run.columns] = miss = clip(abs(error) - 6 * (step - 1) >> 2, 0, 16383)
    if not learning:
        return

    def weigh(values):
        d = np.maximum(spread, 0) + 96
        return 8 * clip(values, -3 * d, 3 * d) >> (level(d) >> 2) - 10

    errors = [weigh((np.minimum(miss, 12 * step) * inverse >> 16) - spread)]
    errors += [weigh(clip(error, -120 * step, 120 * step) * inverse >> 18)]
    errors += [errors[1] * gate >> 4 for gate in gates]
    g = np.zeros(64, int)
    for (place, features), each in zip(used, errors, strict=False):
        g[place] = features @ each
    usual += np.minimum(abs(g), 2**23) - usual >> 6
    m = bits_of(usual + (32 << step.bit_length())) - 1
    change = clip(g >> m - 5, -160, 160) * (16 + 6400 // (done + 128)) * np.where(np.arange(64) < 16, 2, 16)
    learned[:] = clip(learned + (change >> np.maximum(3 * (m - step.bit_length() - 9) >> 2, 0)), -(2**26), 2**26)


def decode_passes(coder, model, channels, shape, bits):
    (height, width), flags, flag_contexts = shape, defaultdict(int), {}
    squares = np.array(squares_of(channels[0].base, height, width))
    rows = [(p, y) for p, (top, left) in enumerate(PHASES) for y in range((height + 1 - top) // 2) if left < width]
    for digit in range(5 if bits == 8 else 10, -1, -1):
        for channel in (c for c in channels if c.passes > digit):
            done = 0
            for phase, y in rows if digit >= 2 else sorted(rows, key=lambda r: (r[1] + (0, 1, 1, 2)[r[0]], r[0])):
                row, columns = PAD + 2 * y + PHASES[phase][0], np.arange(PHASES[phase][1], width, 2)
                before = channel.e[row].copy()
                for n, part in enumerate(np.split(columns, range(64, len(columns), 64))):
                    flags[y, n] = coder.adaptive(flag_contexts, flags[y, n - 1] + 2 * flags[y - 1, n] + 4 * flags[y, n])
                    if flags[y, n]:
                        run, learning = Run(channel, phase, row, PAD + part), done < 1024 or (y + n) % 2 == 0
                        decode_run(coder, model, run, squares[:, y, part // 2], digit, done, learning)
                        done += 1
                if coder.position > len(coder.stream):
                    channel.e[row] = before
                    return


def decode(stream, base, model):
    (height, width, count), bits = base.shape, 8 * base.itemsize
    order = [1, 0, *range(2, count)] if count >= 3 else list(range(count))
    coder, channels = RangeDecoder(stream), []
    for n, source in enumerate(order):
        role = n % 3 + 1 if n < count - count % 3 else 0
        plane = np.pad(base[..., source].astype(int), PAD, "edge")
        channels.append(channel := Channel(plane, model, role, channels[-1].group if role > 1 else []))
        channel.lowest, channel.highest = (coder.raw(bits) + int(np.iinfo(base.dtype).min) for _ in range(2))
        channel.passes = coder.raw(4)
    if coder.position > len(stream):
        return base
    inside = slice(PAD, -PAD), slice(PAD, -PAD)
    for channel in channels:
        channel.e[inside] = clip(channel.e[inside], channel.lowest, channel.highest)
    decode_passes(coder, model, channels, (height, width), bits)
    return np.stack([channels[n].e[inside] for n in order], -1).astype(base.dtype)
