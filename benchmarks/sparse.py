"""`blindpress.sparse` beside SPAMS, scikit-learn, dictlearn and faiss. docs/sparse.md gives the method."""

import functools
import importlib
import os
import time
import tracemalloc

import numba
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import DATA
from benchmarks.tables import publish
from blindpress import sparse
from blindpress.simd.lanes import load, store
from blindpress.simd.wide import add_scaled, filled, width_of

PRECISIONS = (np.float32, np.float64)
HEADER = ("Work", "Peer", "Ours", "Theirs", "Times faster", "Target", "Residual, ours over theirs")


def import_peers():
    """SPAMS brings an old OpenBLAS, which takes new processors for old ones. Give it the kernels that NumPy chose."""
    for library in threadpool_info():
        if library["internal_api"] == "openblas" and "numpy" in library["filepath"]:
            os.environ["OPENBLAS_CORETYPE"] = library["architecture"]
    return [importlib.import_module(name) for name in ("spams", "faiss", "dictlearn", "sklearn.linear_model")]


spams, faiss, dictlearn, linear_model = import_peers()


@functools.cache
def photographs():
    return [np.asarray(Image.open(path).convert("L"), np.float32) for path in sorted((DATA / "kodak").glob("*.png"))]


def patches(side, count, seed=0):
    """Random grey patches with their means removed, in random order."""
    random, each, found = np.random.default_rng(seed), -(-count // len(photographs())), []
    for picture in photographs():
        windows = np.lib.stride_tricks.sliding_window_view(picture, (side, side))
        found.append(windows[tuple(random.integers(length, size=each) for length in windows.shape[:2])])
    rows = random.permutation(np.concatenate(found).reshape(-1, side * side))[:count]
    return rows - rows.mean(axis=1, keepdims=True)


def gaussian(length, n_atoms, count):
    random = np.random.default_rng(0)
    atoms = random.normal(size=(n_atoms, length))
    return random.normal(size=(count, length)), atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


@functools.cache
def learned(side):
    """Four times overcomplete, and a little learning away from the DCT, on which SPAMS diverges in float32."""
    start, iterations = sparse.overcomplete_dct((side, side), 4 * side * side), 4 if side == 8 else 1
    return sparse.learn_dictionary(patches(side, 20_000, 1), len(start), iterations=iterations, initial=start)


def race(*runners, rounds=3):
    """Each runner's best time and its result. They take turns, so that a busy spell hits all of them."""
    times, results = np.full(len(runners), np.inf), [None] * len(runners)
    for _ in range(rounds):
        for number, runner in enumerate(runners):
            start = time.perf_counter()
            results[number] = runner()
            times[number] = min(times[number], time.perf_counter() - start)
    return times, results


def residual(signals, codes, atoms):
    return np.linalg.norm(signals - codes @ atoms.astype(np.float64))


def row(work, peer, ours, theirs, target, residuals):
    def shown(seconds):
        return f"{seconds * 1e6:.3g} µs" if seconds < 1e-3 else f"{seconds * 1e3:.4g} ms"

    verdict = f"{target}" if theirs >= target * ours else f"{target}, missed"
    return work, peer, shown(ours), shown(theirs), f"{theirs / ours:.1f}", verdict, f"{residuals:.4f}"


def spams_omp(signals, atoms, count, error=None):
    return spams.omp(signals.T, atoms.T, L=count, eps=(error or 0.0) ** 2, lambda1=0.0, numThreads=1)


def scikit_omp(signals, atoms, count):
    return linear_model.orthogonal_mp_gram(atoms @ atoms.T, atoms @ signals.T, n_nonzero_coefs=count).T


def omp_rows(signals, atoms, count, target, error=None, classic=False, rounds=3):
    """Times are for each signal, and include the Gram matrix. The classic rule's residual is held to scikit-learn's."""
    for dtype in PRECISIONS:
        y, d = signals.astype(dtype), atoms.astype(dtype)
        rules = ("ols", "classic") if classic else ("ols",)
        runners = [functools.partial(sparse.omp, y, d, count, error, rule, threads=1) for rule in rules]
        times, codes = race(functools.partial(spams_omp, y, d, count, error), *runners, rounds=rounds)
        times /= len(y)
        limit = f"{count} atoms" if error is None else f"to error {error}"
        work = f"{d.shape[1]}×{len(d)}, {limit}, {dtype.__name__}"
        yield row(
            f"{work}, OLS", "SPAMS", times[1], times[0], target, residual(y, codes[1], d) / residual(y, codes[0].T, d)
        )
        if classic:
            few = y[:1000]
            (slow,), (theirs,) = race(functools.partial(scikit_omp, few, d, count), rounds=2)
            ratio = residual(few, codes[2][:1000], d) / residual(few, theirs, d)
            yield row(f"{work}, classic", "SPAMS", times[2], times[0], target, ratio)
            yield row(f"{work}, classic", "scikit-learn", times[2], slow / len(few), 100, ratio)


def one_signal_row():
    signals, atoms = patches(8, 2000)[:, None], learned(8)
    prepared = sparse.Dictionary(atoms)

    def each(solve):
        for signal in signals:
            solve(signal)

    times, _ = race(
        lambda: each(lambda signal: sparse.omp(signal, prepared, 8, rule="ols")),
        lambda: each(lambda signal: spams_omp(signal, atoms, 8)),
        rounds=5,
    )
    ours = np.linalg.norm([residual(y, sparse.omp(y, prepared, 8, rule="ols"), atoms) for y in signals])
    theirs = np.linalg.norm([residual(y, spams_omp(y, atoms, 8).T, atoms) for y in signals])
    return row("One signal a call, 64×256, 8 atoms, float32", "SPAMS", *times / len(signals), 2, ours / theirs)


def threads_row():
    signals, atoms = patches(8, 400_000), learned(8)
    times, codes = race(*(functools.partial(sparse.omp, signals, atoms, 8, threads=n) for n in (2, 1)), rounds=5)
    ratio = residual(signals, codes[0], atoms) / residual(signals, codes[1], atoms)
    return row("Two threads, 64×256, 8 atoms, float32", "one thread", *times / len(signals), 1.7, ratio)


def learning_rows():
    signals = patches(8, 50_000)

    def left(atoms):
        return residual(signals, sparse.omp(signals, atoms, 8, rule="ols"), atoms)

    columns = np.asfortranarray(signals.T / 255)
    settings = {"K": 256, "lambda1": 0.1, "iter": 500, "batchsize": 512, "numThreads": 1, "verbose": False}
    (theirs,), (goal,) = race(lambda: spams.trainDL(columns, **settings).T, rounds=2)
    for passes in range(1, 21):
        (ours,), (atoms,) = race(functools.partial(sparse.learn_dictionary, signals, iterations=passes, threads=1))
        if left(atoms) <= left(goal):
            break
    yield row("Online learning, to the peer's error", "SPAMS `trainDL`", ours, theirs, 3, left(atoms) / left(goal))

    double, start = signals[:20_000].astype(np.float64), sparse.overcomplete_dct((8, 8), 256)
    options = {"n_nonzero_coefs": 8, "max_iter": 1, "dict_init": start, "random_state": 0}
    for method in ("ksvd", "aksvd"):
        peer = dictlearn.DictionaryLearning(256, fit_algorithm=method, **options)
        times, (atoms, _) = race(
            lambda: sparse.learn_dictionary(
                double, method="ksvd", rule="classic", iterations=1, initial=start, threads=1
            ),
            functools.partial(peer.fit, double),
            rounds=2,
        )
        yield row("One K-SVD iteration", f"dictlearn `{method}`", *times, 5, left(atoms) / left(peer.components_))


def quantizer_rows():
    signals, unseen = patches(8, 50_000), patches(8, 20_000, seed=2)

    def train_peer():
        peer = faiss.ResidualQuantizer(64, 5, 8)
        peer.train_type, peer.max_beam_size = faiss.ResidualQuantizer.Train_default, 1
        peer.train(signals)
        return peer

    def encode_by_peer(tables):
        peer.use_beam_LUT = tables
        return np.concatenate([peer.compute_codes(chunk) for chunk in np.split(unseen, 20)])

    def ratio(quantizer, ours, theirs):
        return np.linalg.norm(unseen - quantizer.decode(ours)) / np.linalg.norm(unseen - peer.decode(theirs))

    times, (trained, peer) = race(lambda: sparse.train_quantizer(signals, threads=1), train_peer)
    yield row("VQ training", "faiss", *times, 2.5, ratio(trained, trained.encode(unseen), encode_by_peer(0)))
    same = sparse.Quantizer(faiss.vector_to_array(peer.codebooks).reshape(5, 256, 64))
    peer.compute_codebook_tables()
    for beam in (1, 5):
        peer.max_beam_size = beam
        encoders = [functools.partial(encode_by_peer, tables) for tables in (0, 1)]
        times, codes = race(functools.partial(same.encode, unseen, beam, threads=1), *encoders)
        times /= len(unseen)
        yield row(f"VQ encoding, beam {beam}", "faiss", times[0], times[1:].min(), 1.5, ratio(same, *codes[:2]))


@numba.njit
def multiply_add(values, rounds):
    """Nothing but independent multiply-adds, in registers. Returns how many."""
    width, scale, term = width_of(values), values[0], filled(values, 1.0)
    a, b, c = load(values, 0), load(values, width), load(values, 2 * width)
    d, e, f = load(values, 3 * width), load(values, 4 * width), load(values, 5 * width)
    for _ in range(rounds):
        a, b, c = add_scaled(a, scale, term), add_scaled(b, scale, term), add_scaled(c, scale, term)
        d, e, f = add_scaled(d, scale, term), add_scaled(e, scale, term), add_scaled(f, scale, term)
    store(values, width, a + b + c + d + e + f)
    return 6 * width * rounds


def peak_rows():
    for side, count, total in ((8, 8, 50_000), (16, 16, 5000)):
        signals, prepared = patches(side, total), sparse.Dictionary(learned(side))
        n_atoms, length = prepared.atoms.shape
        useful = total * n_atoms * (length + sum(k + 2 for k in range(count - 1)))
        for dtype in PRECISIONS:
            (spin, ours), (done, _) = race(
                functools.partial(multiply_add, np.ones(512, dtype), 3_000_000),
                functools.partial(sparse.omp, signals.astype(dtype), prepared, count, threads=1),
            )
            rate, peak = 2e-9 * useful / ours, 2e-9 * done / spin
            yield (
                f"{length}×{n_atoms}, {count} atoms, {dtype.__name__}",
                f"{rate:.0f}",
                f"{peak:.0f}",
                f"{rate / peak:.0%}",
            )


def memory_rows():
    signals = np.tile(patches(8, 50_000), (20, 1))
    for limit in ({"max_atoms": 8}, {"max_error": 24}):
        tracemalloc.start()
        codes = sparse.omp(signals, learned(8), **limit)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        held = codes.data.nbytes + codes.indices.nbytes + codes.indptr.nbytes
        ((name, value),) = limit.items()
        yield f"`{name}={value}`", f"{held / 1e6:.0f}", f"{(peak - held) / 1e6:.0f}", 300


def main():
    with threadpool_limits(1):
        omp = [
            *omp_rows(patches(8, 30_000), learned(8), 8, 3, classic=True),
            *omp_rows(*gaussian(30, 50, 50_000), 5, 3, classic=True),
            *omp_rows(patches(16, 3000), learned(16), 16, 2),
            *omp_rows(patches(16, 3000), learned(16), 128, 1.5, error=100),
            *omp_rows(*gaussian(1024, 4096, 1000), 32, 1.2, rounds=2),
            one_signal_row(),
            threads_row(),
        ]
        publish("sparse-omp", HEADER, omp)
        shapes = [
            (8, 16, 2, 50_000),
            (20, 2000, 4, 3000),
            (100, 300, 40, 1000),
            (700, 90, 10, 3000),
            (200, 600, 12, 30),
            (64, 256, 8, 4),
        ]
        others = [omp_rows(*gaussian(length, atoms, total), count, 1) for length, atoms, count, total in shapes]
        publish("sparse-shapes", HEADER, [line for rows in others for line in rows])
        publish("sparse-training", HEADER, [*learning_rows(), *quantizer_rows()])
        publish("sparse-peak", ("Work", "GFLOP/s", "Peak", "Share"), list(peak_rows()))
        publish("sparse-memory", ("Limit", "Codes, MB", "Beyond input and codes, MB", "Target"), list(memory_rows()))


if __name__ == "__main__":
    main()
