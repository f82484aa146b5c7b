"""A plain decoder of scrambled files, `atoms` and `codewords`, written from docs/format/scrambled.md.

It shares no code with the package.
"""

import contextlib
import hashlib
import hmac
import zlib
from dataclasses import dataclass
from itertools import accumulate
from math import isqrt, prod, sqrt

import numpy as np
import second_reader as second
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from scipy.fft import dctn, idctn
from second_bitplanes import Ended, RangeDecoder
from second_planes import Job, colour_matrix, planes
from second_reader import Cursor

PIECES = [0, *accumulate(range(126), lambda size, _: size + max(size // 8, 12), initial=24)]


def shaken(kind, seed, n, length):
    return hashlib.shake_256(b"blindpress " + kind + b"\0" + n.to_bytes(8, "little") + seed).digest(length)


def permutation(seed, n):
    return np.frombuffer(shaken(b"permutation", seed, n, 8 * n), "<u8").argsort(kind="stable")


def gram_schmidt(seed, n):
    u = (np.frombuffer(shaken(b"gram-schmidt", seed, n, 16 * n * n), "<u8") // 4096 + 0.5) / 2**52
    q, r = np.linalg.qr((np.sqrt(-2 * np.log(u[::2])) * np.cos(2 * np.pi * u[1::2])).reshape(n, n))
    return q * np.sign(r.diagonal())


def flip(values, seed, shape, axes):
    n = prod(shape)
    bits = np.unpackbits(np.frombuffer(shaken(b"signs", seed, n, n), np.uint8), count=n, bitorder="little")
    return idctn(dctn(values, axes=axes, norm="ortho") * (1 - 2.0 * bits).reshape(shape), axes=axes, norm="ortho")


class Flags(RangeDecoder):
    def __init__(self, stream, guesses):
        super().__init__(stream)
        self.guesses, self.states = guesses, {}

    def flag(self, context):
        p, age = self.states.get(context, (int(self.guesses[context]) << 14, 24))
        bit = self.bit(min(max(p >> 15, 1), 32767))
        self.states[context] = p + (2**30 - p) // age if bit else p - p // age, min(age + 1, 400)
        return bit

    def pick(self, shares):
        scale = (32704 << 40) // sum(shares)
        return self.symbol([0, *((total * scale >> 40) + x for x, total in enumerate(accumulate(shares), 1))])

    def passes(self, numbers):
        for number in numbers:
            if not self.bit(30720):
                return
            self.stop_if_exhausted()
            yield number


@dataclass
class Atom:
    signal: int
    number: int  # of its pass
    index: int
    sign: int
    low: int
    width: int


def threshold(level):
    return (32 + level % 32 << level // 32) >> 5


def class_of(k):
    return min(k, 4) + sum(k >= step for step in (6, 9, 14, 24))


def context_for_another(own, before, p, channel):
    if not own:
        return 17 + 9 * min(channel, 2) + (channel and class_of(len(before)))
    earlier = [atom.number for atom in own if atom.number > p]
    x = 3 + min(len(own) - len(earlier), 4) if own[-1].number == p else min(earlier[-1] - p, 4) - 1
    y = 3 if channel else min(earlier.count(earlier[-1]), 2) if earlier else 0
    return 44 + 32 * (class_of(len(own)) - 1) + 4 * x + y


def read_atom(coder, model, own, i, p, level):
    traces = 16 * model["atoms.traces"].astype(int)
    memory = traces[-1]
    for atom in own:
        memory = (7 * memory >> 3) + traces[atom.index]
    prices = model["atoms.base"] + (memory @ model["atoms.weights"] >> 6)
    shares = [(512 - q % 256 << 15) >> q // 256 for q in prices.clip(0, 6143).tolist()]
    start = 64 * coder.pick([sum(shares[start : start + 64]) for start in range(0, len(shares), 64)])
    index, sign, u = start + coder.pick(shares[start : start + 64]), 1 - 2 * coder.raw(1), 0
    while p + u < 79 and coder.flag(1 + 4 * min(u, 3) + 2 * any(atom.number == p for atom in own) + bool(own)):
        u += 1
    coder.stop_if_exhausted()
    low, high = (threshold(level + 16 * n) * isqrt(16 * max(int(prices[index]) + 1280, 1536)) >> 8 for n in (u, u + 1))
    return Atom(i, p, index, sign, low, high - low)


def atoms(stream, model, count, channels):
    coder, sent, taken = Flags(stream, model["atoms.guesses"]), [], [[] for _ in range(count)]
    with contextlib.suppress(Ended):
        for p in coder.passes(range(coder.raw(6) + 16, 15, -1)):
            levels = [16 * p + 15 - 16 * i // count for i in range(count)]
            for atom in sent:
                low, width = atom.low, atom.width
                while width > 5 * threshold(levels[atom.signal]) >> 2:
                    low, width = (low + width // 2, width - width // 2) if coder.flag(0) else (low, width // 2)
                coder.stop_if_exhausted()
                atom.low, atom.width = low, width
            for i, own in enumerate(taken):
                while len(own) < 255 and coder.flag(context_for_another(own, taken[i - 1], p, i % channels)):
                    own.append(read_atom(coder, model, own, i, p, levels[i]))
                    sent.append(own[-1])
    signals = np.zeros((count, model["atoms.vectors"].shape[1]))
    for signal, own in zip(signals, taken, strict=True):
        directions = []
        for atom in own:
            v = model["atoms.vectors"][atom.index].astype(int) << 9
            for e in directions:
                v -= (v @ e + 2**23 >> 24) * e + 2**23 >> 24
            norm = int(sqrt(v @ v))
            directions.append(v * (2**60 // norm) + 2**35 >> 36 if norm >= 4096 else 0 * v)
            signal += (atom.sign * (atom.low + (15 * atom.width >> 5)) * directions[-1] + 2**23 >> 24) / 256
    return signals


def codebook(model, layer):
    """Its codewords, and their cumulative table."""
    sizes, slope = model["codewords.sizes"], float(model["codewords.slopes"][layer])
    words, uses = (model[f"codewords.{name}"][sizes[:layer].sum() :][: sizes[layer]] for name in ("vectors", "uses"))
    uses, n = uses.tolist(), words.shape[1]
    if slope:
        words = np.vstack([words, isqrt(int(18 * slope)) * np.eye(n)])
        words, uses = np.vstack([words, -words]), (uses + [0] * n) * 2
    return words, [0, *accumulate(min(1 + use * (32768 - len(uses)) // max(sum(uses), 1), 16384) for use in uses)]


def codewords(stream, model, count, channels):
    coder, layers, fixed = (
        Flags(stream, model["codewords.guesses"]),
        len(model["codewords.sizes"]),
        not model["codewords.slopes"][0],
    )
    signals, history = np.zeros((count, model["codewords.vectors"].shape[1])), [0] * count
    depth, skipped = coder.raw(4), coder.raw(7)
    with contextlib.suppress(Ended):
        for p in coder.passes((range(layers) if fixed else range(-32, layers + 6))[skipped:]):
            layer = p % 2 if p < 0 else p if p < layers else layers - 2 + (p - layers) % 2
            (words, table), going, past = codebook(model, layer), range(count), history
            history = [2 * h for h in past]
            for r in range(1 if fixed else 64):
                turns, going = going, []
                for i in turns:
                    context = 32 + 2 * (min(r, 3) - 1) + past[i] % 2 if r else past[i] % 16 + 16 * (i % channels > 0)
                    if coder.flag((layer, context)):
                        index = coder.symbol(table)
                        coder.stop_if_exhausted()
                        signals[i] += words[index] * 2.0 ** (depth + (layer - p) // 2) / 16
                        history[i] |= 1
                        going.append(i)
    return signals


class Patches:
    """An image's patches under a model, in the shape (frames, rows, columns, channels, side, side)."""

    def __init__(self, job):
        shape, model = job.shape, job.model
        self.shape, self.kind, self.model, self.built_in = shape, np.iinfo(job.dtype), model, job.built_in
        self.stage = atoms if "atoms.vectors" in model else codewords
        self.side = isqrt(model[f"{self.stage.__name__}.vectors"].shape[1])
        self.grid = (shape[0], -(-shape[1] // self.side), -(-shape[2] // self.side), shape[3])
        self.angles = shape[3] * (shape[3] - 1) // 2

    def read(self, contents, unmask=bytes):
        """The means and the signals. No content is taken after the one that says so."""
        pieces, thumbnail, stream = 0, b"", b""
        for content in map(Cursor, contents):
            last, more = divmod(content.byte(), 128)
            thumbnail += content.take(PIECES[pieces + more] - PIECES[pieces])
            pieces, stream = pieces + more, stream + content.read()
            if last:
                break
        means = np.full(self.grid, (self.kind.min + self.kind.max + 1) / 2)
        if pieces:
            h = (cursor := Cursor(unmask(thumbnail))).varint()
            means = planes(cursor, Job(1, self.grid, "int16", self.built_in[1], self.built_in)) * 2 ** (h % 16) / 16
            means += 1024 * (h >> 5) * (-1 if h & 16 else 1)
        return means, self.stage(stream, self.model, prod(self.grid), self.shape[3])

    def picture(self, means, signals, angles, order, variant=None, mixing=b"", whole=False):
        (frames, rows, columns, channels), b = self.grid, self.side
        stored = signals.reshape(rows * columns, frames, channels, b, b).swapaxes(0, 1)
        places = permutation(order, frames * rows * columns).reshape(-1, frames).argsort(0).argsort(0).T
        patches = stored[np.arange(frames)[:, None], places].reshape(*self.grid, b, b)
        patches = flip(patches, mixing, patches.shape, (4, 5)) if variant == "each" else patches
        patches = np.einsum("ij,frciyx->frcjyx", colour_matrix(angles, channels) / 65536, patches)
        patches += (means - patches.sum((4, 5)) / b**2)[..., None, None]
        dither = np.frombuffer(hashlib.shake_128(b"blindpress dither").digest(patches.size), np.uint8)
        samples, dither = (
            each.reshape(patches.shape).transpose(0, 1, 4, 2, 5, 3).reshape(frames, rows * b, columns * b, channels)
            for each in (patches, dither)
        )
        samples = flip(samples, mixing, (*samples.shape[:3], 1), (1, 2)) if variant == "image" else samples
        samples = np.floor(samples + (0.5 if whole else (dither + 0.5) / 256)).clip(self.kind.min, self.kind.max)
        return samples[:, : self.shape[1], : self.shape[2]].astype(int)


def stage(cursor, job):
    """`atoms` or `codewords`, as the first stage of `sealed`."""
    patches = Patches(job)
    angles, points = cursor.take(patches.angles), second.truncation_points(prod(job.shape[:3]))
    contents = iter(lambda: cursor.read(next(points) - cursor.tell()), b"")
    return patches.picture(*patches.read(contents), angles, b"sealed")


def decode(file, secret, job, variant):
    """A scrambled file's samples, or its source's bytes if it holds them."""
    patches, first = Patches(job), Cursor(file.layers[0])
    own = Cursor(second.layer_cipher(file, secret).decrypt(bytes(11) + b"\1", first.counted(), b"\0"))
    seed, angles, kind, b = own.take(16), own.take(patches.angles), own.byte() & 7, patches.side
    contents = [first.read(), *file.layers[1:]]
    for index, (mark, content) in enumerate(zip(file.marks, contents, strict=True)):
        assert zlib.crc32(bytes([index, mark]) + content[:-4]).to_bytes(4, "little") == content[-4:]

    def key(name):
        return second.derive(seed, b"scrambled/" + name)

    def unmask(data, name=b"thumbnail"):
        return Cipher(algorithms.ChaCha20(key(name), bytes(16)), None).encryptor().update(data)

    if whole := file.marks == [255]:
        cursor = Cursor(contents[0])
        assert hmac.digest(key(b"mac"), contents[0][:-20], "sha256")[:16] == contents[0][-20:-4]
        _, w, k = cursor.take(3)
        cursor.take(8 * (k + 2) + PIECES[k])
        signals = np.frombuffer(cursor.take(w * prod(patches.grid) * b * b), f"<i{w}") / 16
        _, kept = cursor.counted(), unmask(cursor.counted(), b"ending")
        if kind:
            return kept if kind == 1 else zlib.decompress(kept, -15)
        means = np.frombuffer(kept, "<i4").reshape(patches.grid) / 256
    else:
        means, signals = patches.read([content[:-4] for content in contents], unmask)
    signals, turn = signals.reshape(-1, b, b), job.model["secret"].tobytes()
    if file.scheme == 1:
        signals = signals.reshape(-1, b * b) @ gram_schmidt(turn, b * b)
    elif file.scheme == 2:
        signals = gram_schmidt(turn, b).T @ signals @ gram_schmidt(turn, b)
    elif variant == "shared":
        signals = flip(signals, turn, (b, b), (1, 2))
    return patches.picture(means, signals, angles, key(b"order"), variant, key(b"mixing"), whole)
