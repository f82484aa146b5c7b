"""Learning codebooks: the paper's fixed layers, or layers whose number and sizes the rate decides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindpress import sparse
from blindpress.codec.patchwise import coder, codewords, sampling
from blindpress.codec.patchwise.coder import STEPS, Array
from blindpress.codec.patchwise.codewords import Layer
from blindpress.codec.patchwise.transform import Mixing
from blindpress.codec.stages.options import TrainingOptions
from blindpress.errors import UsageError
from blindpress.sparse import nearest
from blindpress.sparse.arrays import for_kernel, one_of, whole_number
from blindpress.sparse.quantizer import USUAL_ITERATIONS

METHODS = ("rate", "paper")
PAPER_SIZES = (256,) * 5 + (128,) * 5 + (32,) * 5 + (16,) * 5
_PAPER_SIDE = 8
_VALUES = 50_000_000  # in the sample
_USUAL_SIZE = 512
_SIGNALS_PER_CODEWORD, _FEWEST_USES = 200, 12
_FINEST_SLOPE = 2.0 * STEPS**2
_ITERATIONS, _GENTLEST = 10, 0.01


def learn(options: TrainingOptions, mixing: type[Mixing]) -> dict[str, Array]:
    """The method "rate" takes one size, which no layer exceeds. "paper" takes the size of each layer."""
    sizes = [whole_number(size, "the number of codewords", 1, coder.MOST_VECTORS) for size in options.sizes or ()]
    method = one_of(options.method or METHODS[len(sizes) > 1], "method", METHODS)
    fixed = method == "paper"
    if len(sizes) > (codewords.MOST_LAYERS if fixed else 1):
        hint = f"give one size for the method rate, or up to {codewords.MOST_LAYERS} for the method paper"
        raise UsageError(f"{len(sizes)} sizes are too many", hint)
    options = replace(options, patch=_PAPER_SIDE) if fixed and options.patch is None else options
    grids = sampling.sample(options, mixing, _VALUES, lambda share: options.progress(0.2 * share))
    rows = sampling.rows_of(grids, 0).astype(np.float32)
    learned = []
    for layer, done in (_fixed_layers if fixed else _rated_layers)(rows, sizes, options):
        learned.append(layer)
        options.progress(0.2 + 0.8 * done)
    tables = _tables(learned)
    sampling.learn_guesses(tables.guesses, grids, lambda grid, goal: codewords.code(grid, tables, goal, 1)[1])
    return tables.arrays()


def adopt(codebooks: Sequence[Array]) -> dict[str, Array]:
    """Someone's own fixed layers, in samples. Their means are taken out, as those of the signals are."""
    whole_number(len(codebooks), "the number of codebooks", 1, codewords.MOST_LAYERS)
    whole_number(max(map(len, codebooks)), "the size of a codebook", 1, coder.MOST_VECTORS)
    details = (STEPS * (book - book.mean(1, keepdims=True)) for book in codebooks)
    return _tables([Layer.of(book, np.ones(len(book)), 0) for book in details]).arrays()


def _tables(layers: Sequence[Layer]) -> codewords.Tables:
    return codewords.Tables(
        coder.rounded(np.concatenate([layer.codewords[: layer.size] for layer in layers]), np.int16),
        np.array([layer.size for layer in layers], np.int32),
        np.concatenate([np.diff(layer.cumulative)[: layer.size] for layer in layers]).astype(np.uint16),
        np.array([layer.slope for layer in layers], np.float32),
        np.full((len(layers), codewords.CONTEXTS), 1 << 13 if layers[0].slope else 65535, np.uint16),
    )


def _fixed_layers(rows: Array, sizes: Sequence[int], options: TrainingOptions) -> Iterator[tuple[Layer, float]]:
    """k-means on what the earlier layers leave."""
    sizes = sizes or PAPER_SIZES
    iterations = options.iterations or USUAL_ITERATIONS
    for number, size in enumerate(sizes):
        quantizer = sparse.train_quantizer(
            rows, [size], options.seed + number, iterations=iterations, threads=options.threads
        )
        codes = quantizer.encode(rows, threads=options.threads)
        rows -= quantizer.decode(codes)
        yield Layer.of(quantizer.codebooks[0], np.bincount(codes[:, 0], minlength=size), 0), (number + 1) / len(sizes)


def _rated_layers(rows: Array, sizes: Sequence[int], options: TrainingOptions) -> Iterator[tuple[Layer, float]]:
    """A layer for each slope, from the steepest that one signal in 200 can afford."""
    random = np.random.default_rng(options.seed)
    steepest = np.quantile(coder.squared_norms(rows), 0.995) / 12
    count = max(round(np.log2(max(steepest / _FINEST_SLOPE, 1))) + 1, 2)
    for number in range(count):
        slope = _FINEST_SLOPE * 2 ** (count - 1 - number)
        layer = _fit(rows, slope, sizes[0] if sizes else _USUAL_SIZE, random, options)
        offered = np.flatnonzero(coder.squared_norms(rows) > slope)
        for _ in range(codewords.ROUNDS):
            choices = layer.choose(rows, offered, options.threads)
            offered = offered[choices >= 0]
            layer.subtract(rows, offered, choices[choices >= 0])
        yield layer, (number + 1) / count


def _fit(rows: Array, slope: float, size: int, random: np.random.Generator, options: TrainingOptions) -> Layer:
    """Entropy-constrained k-means. A codeword that few signals find worth its bits is dropped."""
    energies = coder.squared_norms(rows)
    able = np.flatnonzero(energies >= min(8 * slope, energies.max()))
    some = rows[random.permutation(able)[: size * _SIGNALS_PER_CODEWORD]]
    first = some[: min(size, 1 + len(some) // (2 * _FEWEST_USES))]
    layer = Layer.of(first, np.ones(len(first)), slope * _GENTLEST)
    iterations = options.iterations or _ITERATIONS
    for iteration in range(iterations):
        choices = layer.choose(some, np.arange(len(some)), options.threads)
        took = np.flatnonzero(choices >= 0)
        if not len(took):
            break
        uses, sums = np.zeros(len(layer.codewords)), np.zeros(layer.codewords.shape)
        nearest.add_to_cells(for_kernel(some[took], some.dtype), choices[took], sums, uses)
        uses, sums = uses[: layer.size] + uses[layer.size :], sums[: layer.size] - sums[layer.size :]
        # The slope comes in gradually, or the first codewords to do well would starve the rest.
        eased = min(_GENTLEST + iteration / max(iterations // 2, 1), 1)
        kept = uses >= min(1 + eased * _FEWEST_USES, uses.max())
        layer = Layer.of(sums[kept] / uses[kept, None], uses[kept], slope * eased)
    return replace(layer, slope=slope)
