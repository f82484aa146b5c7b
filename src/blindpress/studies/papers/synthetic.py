"""Nakachi and Kiya, section 6.1: recovering known sparse codes, with and without scrambling."""

import numpy as np

from blindpress import sparse
from blindpress.sparse.arrays import Array
from blindpress.studies.papers.study import Claim, Numbers, Setup, Study, after, cells, non_unitary, same_supports
from blindpress.studies.report import Block, Figure, Gallery, Heading, Line, Table, Text, bars, chart

LENGTH, ATOMS, TRIALS, KEYS = 30, 50, 1000, 100
CARDINALITIES = range(1, 11)
MAX_ERROR = 1e-2
SHOWN = 6  # the cardinality of Figures 5 and 8
TABLE_1 = {"right": {"mean": 0.0, "least": 0.0}, "wrong": {"mean": 1.9251, "least": 1.9195}}

PLAIN, SECURE, CONTROL = "OMP", "secure OMP", "non-unitary OMP"
_SIGNALS_FOR_KEYS = 200


def run(setup: Setup) -> Study:
    setup.progress("First paper: synthetic signals", 0)
    numbers = measure(setup)
    return Study(numbers, _claims(numbers), _blocks(numbers))


def measure(setup: Setup) -> Numbers:
    random = np.random.default_rng(setup.seed)
    dictionary = random.standard_normal((ATOMS, LENGTH))
    dictionary /= np.linalg.norm(dictionary, axis=1, keepdims=True)
    truth = np.concatenate([sparse_codes(count, random) for count in CARDINALITIES])
    signals = truth @ dictionary
    shown = slice((SHOWN - 1) * TRIALS, SHOWN * TRIALS)
    secret = sparse.keyed_transform(setup.key("p"), LENGTH).matrix
    methods, found = {}, {}
    for name, matrix in {PLAIN: np.eye(LENGTH), SECURE: secret, CONTROL: non_unitary(LENGTH, setup.seed)}.items():
        path = sparse.omp_path(signals @ matrix.T, dictionary @ matrix.T, max_error=MAX_ERROR, threads=setup.threads)
        codes = found[name] = path.codes().toarray()
        methods[name] = {
            "residual": path.residuals[shown].mean(0).tolist(),
            "l2_error": _by_cardinality(relative_errors(truth, codes)),
            "support_distance": _by_cardinality(support_distances(truth, codes)),
            "sample": codes[shown][0].tolist(),
            "same_support_as_omp": same_supports(found[PLAIN], codes),
            "largest_difference_from_omp": float(np.abs(codes - found[PLAIN]).max()),
        }
    some = slice(None, None, len(signals) // _SIGNALS_FOR_KEYS)
    return {
        "trials": len(signals),
        "methods": methods,
        "sample": truth[shown][0].tolist(),
        "table_1": {"paper": TABLE_1, "ours": _try_keys(signals[some], dictionary, setup)},
    }


def sparse_codes(count: int, random: np.random.Generator) -> Array:
    """Each row has `count` entries in [-2, -1] or [1, 2]."""
    values = random.uniform(1, 2, (TRIALS, ATOMS)) * random.choice((-1, 1), (TRIALS, ATOMS))
    return random.permuted(values * (np.arange(ATOMS) < count), axis=1)


def relative_errors(truth: Array, estimates: Array) -> Array:
    return np.square(estimates - truth).sum(-1) / np.square(truth).sum(-1)


def support_distances(truth: Array, codes: Array) -> Array:
    """Equation 29. An atom that OMP chose counts, even if its coefficient ends as rounding noise."""
    first, second = truth != 0, codes != 0
    return 1 - (first & second).sum(1) / np.maximum(first.sum(1), second.sum(1))


def _by_cardinality(values: Array) -> list[float]:
    return values.reshape(len(CARDINALITIES), TRIALS).mean(1).tolist()


def _try_keys(signals: Array, dictionary: Array, setup: Setup) -> Numbers:
    """Each user's signals are coded under their key, and decrypted with every key."""
    keys = [sparse.keyed_transform(setup.key(user), LENGTH) for user in range(KEYS)]
    errors = np.empty((KEYS, KEYS))
    for user, key in enumerate(keys):
        atoms = key.apply(dictionary)
        coded = sparse.omp(key.apply(signals), atoms, max_error=MAX_ERROR, threads=setup.threads) @ atoms
        errors[user] = [relative_errors(signals, other.invert(coded)).mean() for other in keys]
    own = np.eye(KEYS, dtype=bool)
    groups = {"right": errors[own], "wrong": errors[~own]}
    return {name: {"mean": float(group.mean()), "least": float(group.min())} for name, group in groups.items()}


def _claims(numbers: Numbers) -> list[Claim]:
    methods, keys, trials = numbers["methods"], numbers["table_1"]["ours"], numbers["trials"]
    secure = methods[SECURE]
    plain, control = (np.mean(methods[name]["support_distance"]) for name in (PLAIN, CONTROL))
    plain_l2, control_l2 = (np.mean(methods[name]["l2_error"]) for name in (PLAIN, CONTROL))
    return [
        Claim(
            "First, Figures 5-8",
            "Secure OMP finds the same codes as OMP",
            secure["same_support_as_omp"] == trials,
            f"The same support in {secure['same_support_as_omp']:,} of {trials:,} trials; "
            f"coefficients differ by at most {secure['largest_difference_from_omp']:.0e}",
            "synthetic-charts",
        ),
        Claim(
            "First, Figures 6-7",
            "With a non-unitary transform, OMP does poorly",
            bool(control > plain and control_l2 > plain_l2),
            f"Mean support distance {control:.3f} against {plain:.3f}; "
            f"l2 error {control_l2:.3f} against {plain_l2:.3f}",
            "synthetic-charts",
        ),
        Claim(
            "First, Table 1",
            "A wrong key doesn't decrypt a signal",
            keys["right"]["mean"] < 5e-5 and keys["wrong"]["least"] > 1,
            f"Relative error {keys['right']['mean']:.4f} with the right key, and {keys['wrong']['mean']:.4f} with a "
            f"wrong one (paper: {TABLE_1['wrong']['mean']}; an unrelated signal of the same norm: 2)",
            "table-1",
        ),
    ]


def table_1(numbers: Numbers) -> Table:
    sources = numbers["table_1"]
    rows = [
        [name.capitalize(), *cells((sources[by][name][kind] for kind in ("mean", "least") for by in sources), 4)]
        for name in TABLE_1
    ]
    header = ["Key", "Mean, paper", "Mean, ours", "Least, paper", "Least, ours"]
    caption = f"Ours beside the paper's Table 1: relative squared error after decryption, for all pairs of {KEYS} keys"
    return Table(header, rows, caption, "table-1")


def _blocks(numbers: Numbers) -> list[Block]:
    methods = numbers["methods"]

    def by_cardinality(measure: str, label: str) -> str:
        return chart([Line(name, CARDINALITIES, found[measure]) for name, found in methods.items()], "Atoms", label)

    residuals = [Line(name, range(len(found["residual"])), found["residual"]) for name, found in methods.items()]
    samples = {name: found["sample"] for name, found in methods.items()} | {"true code": numbers["sample"]}
    figures = [
        Figure(chart(residuals, "Iteration", "Mean residual norm"), after(5), f"For {SHOWN} atoms, as OMP sees it."),
        Figure(by_cardinality("l2_error", "Mean relative l2 error"), after(6), "The error of the code."),
        Figure(by_cardinality("support_distance", "Mean support distance"), after(7), "Equation 29."),
        Figure(bars(samples, "Atom", "Coefficient"), after(8), f"The first trial with {SHOWN} atoms."),
    ]
    return [
        Heading("First paper: synthetic signals"),
        Text(
            f"A random {LENGTH}×{ATOMS} dictionary, {TRIALS} trials for each number of atoms, and a stop at a residual "
            f"of {MAX_ERROR}. The curves of OMP and secure OMP lie on top of each other."
        ),
        Gallery(figures, 2, anchor="synthetic-charts"),
        table_1(numbers),
        Text(
            f"Each of our errors is a mean over {_SIGNALS_FOR_KEYS} signals, and the least is that of the closest pair "
            "of keys. The paper doesn't say what its minimum is taken over."
        ),
    ]
