"""The post filter and `exact`, written from docs/format/version-1.md. It shares no code with the package."""

from itertools import accumulate, product

import numpy as np
from second_bitplanes import level


def unfolded(number):
    return -(number + 1) // 2 if number & 1 else number // 2


def post_filter(planes, field, model, progress):
    unit, (count, height, width) = 0.2 * 2**progress, planes[:3].shape
    y, x = np.mgrid[: height // 2, : width // 2]
    values, sizes = np.zeros((16, *y.shape)), field.sizes[y // 4, x // 4]
    for c, down, across in product(range(count), range(2), range(2)):
        values[4 * c + 2 * down + across] = planes[c, down::2, across::2] / unit
    values[12], values[13] = x % (2 << sizes % 4) == 0, y % (2 << sizes // 4 % 4) == 0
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
