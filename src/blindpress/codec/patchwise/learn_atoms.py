"""Learning a dictionary, and what its atoms cost."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from blindpress import sparse
from blindpress.codec.patchwise import atoms, coder, passes, sampling
from blindpress.codec.patchwise.coder import STEPS, Array
from blindpress.codec.patchwise.prices import DECAY, RANK, Prices, for_pursuit
from blindpress.codec.patchwise.transform import Mixing
from blindpress.codec.stages.options import TrainingOptions
from blindpress.errors import UsageError
from blindpress.sparse import updates
from blindpress.sparse.arrays import one_of, whole_number

METHODS = ("rate", "online", "ksvd", "mod")
_VALUES = 90_000_000  # in the sample
_FINE, _COARSE = 12.0, 55.0  # Signals are pursued to thresholds in this range: about 41 to 29 dB on photographs.
_MOST_ATOMS, _SIGNALS_PER_ATOM = 2048, 150  # for a dictionary of the usual size
_STEPS = 24
_BATCH, _ROUNDS, _EPOCHS = 8000, (30, 300), 3.5
_PRICE_UPDATES, _STEPS_PER_UPDATE = 6, 1000  # updates of the prices in a round


def learn(options: TrainingOptions, mixing: type[Mixing]) -> dict[str, Array]:
    """With the method "rate", atoms and prices are learned together, each for the other. Otherwise the dictionary is
    that of `sparse.learn_dictionary`, and the prices follow it."""
    method = one_of(options.method or METHODS[0], "method", METHODS)
    if options.sizes is not None and len(options.sizes) != 1:
        raise UsageError("a dictionary has one size", "give one number of atoms")
    count = whole_number(options.sizes[0], "the number of atoms", 1, coder.MOST_VECTORS) if options.sizes else None
    together = method == METHODS[0]
    if options.sparsity and together:
        raise UsageError("the method rate gives each patch the atoms that pay", "leave sparsity out, or choose ksvd")
    grids = sampling.sample(options, mixing, _VALUES, lambda share: options.progress(0.1 * share))
    rows, random = sampling.rows_of(grids, 1.5 * _FINE), np.random.default_rng(options.seed)
    count = count or min(max(len(rows) // _SIGNALS_PER_ATOM // 64 * 64, 4 * rows.shape[1]), _MOST_ATOMS)
    sparsity = min(8, count)
    if options.sparsity:
        sparsity = whole_number(options.sparsity, "sparsity", 1, min(count, rows.shape[1]))
    first = sparse.learn_dictionary(
        _draw(rows, count * (2 if together else 64), random),
        count,
        sparsity,
        METHODS[1] if together else method,
        options.seed,
        max_error=None if options.sparsity else _FINE,
        iterations=1 if together else options.iterations,
        threads=options.threads,
    )
    learner = _Learner(first, random, options.threads)
    rounds = int(np.clip(_EPOCHS * len(rows) / _BATCH, *_ROUNDS))
    if together and options.iterations:
        rounds = options.iterations
    with threadpool_limits(1, "blas"):  # BLAS's rounding depends on its threads.
        for number in range(rounds):
            learner.improve(_draw(rows, _BATCH, random), number / rounds, together)
            options.progress(0.1 + 0.9 * (number + 1) / rounds)
    tables = _tables(learner.dictionary, learner.prices)
    sampling.learn_guesses(tables.guesses, grids, lambda grid, goal: atoms.code(grid, tables, goal, options.threads)[2])
    return tables.arrays()


def adopt(tables: Sequence[Array]) -> dict[str, Array]:
    """Someone's own atoms, all at one price. Their means are taken out, as those of the signals are."""
    if len(tables) != 1:
        raise UsageError("a model of atoms has one dictionary", "give one array, with an atom in each row")
    dictionary = tables[0]
    whole_number(len(dictionary), "the number of atoms", 1, coder.MOST_VECTORS)
    detail = dictionary - dictionary.mean(1, keepdims=True)
    norms = np.linalg.norm(detail, axis=1, keepdims=True)
    flat = norms <= 1e-6 * np.linalg.norm(dictionary, axis=1, keepdims=True)
    return _tables(detail / np.where(flat, np.inf, norms), _even_prices(len(detail))).arrays()


def _tables(dictionary: Array, prices: list[Array]) -> atoms.Tables:
    guesses = np.full(passes.CONTEXTS, 1 << 14, np.uint16)
    return atoms.Tables(coder.rounded(dictionary * 2**15, np.int16), Prices.from_bits(*prices), guesses)


def _even_prices(count: int) -> list[Array]:
    return [
        np.full(count, np.log2(count), np.float32),
        *(np.zeros(s, np.float32) for s in ((RANK, count), (count + 1, RANK))),
    ]


def _draw(rows: Array, count: int, random: np.random.Generator) -> Array:
    return rows[random.choice(len(rows), min(count, len(rows)), replace=False)].astype(np.float32) / STEPS


class _Learner:
    def __init__(self, dictionary: Array, random: np.random.Generator, threads: int) -> None:
        self.dictionary, self.prices = dictionary, _even_prices(len(dictionary))
        self._random, self._threads = random, threads
        for factor in self.prices[1:]:
            factor += 0.05 * random.standard_normal(factor.shape, np.float32)
        self._moments = [np.zeros((2, *part.shape), np.float32) for part in self.prices]
        self._outer, self._cross = np.zeros((len(dictionary),) * 2, np.float32), np.zeros_like(dictionary)
        self._rounds = self._price_updates = 0

    def improve(self, signals: Array, done: float, atoms_too: bool) -> None:
        """Code `signals` as a provider would, and move the prices, and perhaps the atoms, towards those codes."""
        bars = _FINE * (_COARSE / _FINE) ** self._random.random(len(signals))
        path = sparse.omp_path(
            signals,
            self.dictionary,
            min(_STEPS, len(self.dictionary)),
            rule="ols",
            prices=for_pursuit(*self.prices),
            min_gain=bars**2 / passes.USUAL_BITS,
            threads=self._threads,
        )
        if atoms_too:
            self._move_atoms(signals, path, bars)
        steps = self._random.permutation(np.argwhere(path.atoms >= 0))[: _PRICE_UPDATES * _STEPS_PER_UPDATE]
        for start in range(0, len(steps), _STEPS_PER_UPDATE):
            rows, depths = steps[start : start + _STEPS_PER_UPDATE].T
            self._move_prices(path.atoms[rows], depths, 0.03 * min(1, 2.05 - 2 * done))

    def _move_atoms(self, signals: Array, path: sparse.Path, bars: Array) -> None:
        """As in online dictionary learning, but a signal counts by what its error is worth in bits."""
        weights = ((path.residuals[:, -1] ** 2 / 8 + bars**2) ** -0.5).astype(np.float32)[:, None]
        coefficients = sparse.path_coefficients(path.dictionary, path.atoms, path.z)
        self._rounds += 1
        memory = (1 - 1 / self._rounds) ** 8
        self._outer *= memory
        self._cross *= memory
        updates.accumulate(signals * weights, path.counts, path.atoms, coefficients * weights, self._outer, self._cross)
        updates.coordinate_sweep(self._outer, self._cross, self.dictionary)

    def _move_prices(self, paths: Array, depths: Array, rate: float) -> None:
        """A step of Adam on the bits of paths[i, depths[i]]. It also keeps the probabilities' sum near 1."""
        base, weights, traces = self.prices
        every, earlier = np.arange(len(paths)), np.c_[np.full(len(paths), len(base)), paths]
        rows, places = np.nonzero(np.arange(earlier.shape[1]) <= depths[:, None])
        faded = (DECAY ** (depths[rows] - places)).astype(np.float32)
        taken = scipy.sparse.csr_array((faded, (rows, earlier[rows, places])), (len(paths), len(traces)))
        memories = taken @ traces
        shares = np.exp2(-(memories @ weights + base))
        totals = shares.sum(1, keepdims=True)
        shares *= (1 + 0.2 * np.log(totals)) / totals
        shares[every, paths[every, depths]] -= 1
        slopes = shares.sum(0), memories.T @ shares - 0.02 * weights, taken.T @ (shares @ weights.T) - 0.02 * traces
        self._price_updates += 1
        for part, slope, (mean, square) in zip(self.prices, slopes, self._moments, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            part += rate * mean / (np.sqrt(square / (1 - 0.99**self._price_updates)) + 1e-3)
