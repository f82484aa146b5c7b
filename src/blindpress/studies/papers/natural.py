"""Nakachi and Kiya, section 6.2: Barbara and Mandrill, coded by a provider that has only Q·D and scrambled patches."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from blindpress import sparse
from blindpress.owner.schemes.unitary import SCHEME
from blindpress.sparse.arrays import Array
from blindpress.studies.grey import SIDE, pictures_of, psnr, rows_of
from blindpress.studies.papers.study import Claim, Numbers, Setup, Study, after, cells, non_unitary, same_supports
from blindpress.studies.report import Block, Figure, Gallery, Heading, Line, Table, Text, chart, photo, stretched

EPSILONS = (15, 10, 7, 5, 3)
SHOWN = 10  # the ε of Figures 13 to 15
ATOMS, SPARSITY = 256, 8  # for K-SVD
PAPER: dict[str, Numbers] = {
    "barbara": {
        "table": 2,
        "atoms": (0.85, 1.63, 2.82, 4.80, 9.79),
        "psnr": (28.13, 30.85, 33.12, 35.56, 39.12),
        "wrong_key_psnr": (10.46, 10.39, 10.34, 10.54, 10.40),
    },
    "mandrill": {
        "table": 3,
        "atoms": (1.26, 2.35, 3.73, 5.68, 10.56),
        "psnr": (26.85, 29.73, 32.36, 34.98, 39.12),
        "wrong_key_psnr": (13.27, 13.22, 13.15, 13.19, 13.15),
    },
}
PLAIN, SECURE, CONTROL, DCT = "OMP", "secure OMP", "non-unitary OMP", "overcomplete DCT"
_NEAR_DB, _NEAR_ATOMS = 0.3, 1.25  # what counts as agreeing with a table
_UNREADABLE_DB = 15


@dataclass(frozen=True)
class _Key:
    """Equation 27, and the permutation. A patch's mean is kept aside, and is permuted with it."""

    matrix: Array
    order: Array

    def scramble(self, rows: Array) -> Array:
        return rows[self.order] @ self.matrix.T

    def picture(self, coded: Array, means: Array, shape: tuple[int, ...]) -> Array:
        return pictures_of((coded @ np.linalg.inv(self.matrix).T + means)[self.order.argsort()], shape)


def run(originals: Mapping[str, Array], setup: Setup) -> Study:
    numbers: Numbers = {}
    charts: list[Figure] = []
    blocks: list[Block] = [
        Heading("First paper: natural images"),
        Text(_METHOD),
        Gallery(charts, 2, anchor="natural-charts"),
    ]
    for done, (name, image) in enumerate(originals.items()):
        setup.progress("First paper: natural images", done / len(originals))
        ours, figures = measure(image, setup)
        numbers[name] = {"epsilons": EPSILONS, "paper": PAPER[name], "ours": ours}
        curves = [Line(method, found["atoms"], found["psnr"]) for method, found in ours["methods"].items()]
        curves.append(Line("the paper's table", PAPER[name]["atoms"], PAPER[name]["psnr"]))
        charts.append(Figure(chart(curves, "Mean atoms per patch", "PSNR (dB)"), f"{after(12)}: {name.title()}"))
        blocks += [table(name, numbers), Gallery(figures, 5, anchor=f"{name}-pictures")]
    return Study(numbers, _claims(numbers), blocks)


def measure(image: Array, setup: Setup) -> tuple[Numbers, list[Figure]]:
    patches = rows_of(image).astype(np.float64)
    means = patches.mean(1, keepdims=True)
    detail = patches - means
    learned = sparse.learn_dictionary(
        detail, ATOMS, SPARSITY, "ksvd", setup.seed, rule="classic", threads=setup.threads
    )
    key, wrong = (_secret_key(setup.key(name), len(patches)) for name in ("p", "other"))
    no_key = _Key(np.eye(SIDE**2), np.arange(len(patches)))
    methods = {
        PLAIN: (learned, no_key),
        SECURE: (learned, key),
        CONTROL: (learned, _Key(non_unitary(SIDE**2, setup.seed), key.order)),
        DCT: (sparse.overcomplete_dct((SIDE, SIDE), ATOMS), no_key),
    }
    codes, pictures = {}, {}
    for name, (dictionary, used) in methods.items():
        atoms = dictionary @ used.matrix.T
        path = sparse.omp_path(used.scramble(detail), atoms, max_error=SIDE * min(EPSILONS), threads=setup.threads)
        found = [path.codes(max_error=SIDE * epsilon).toarray() for epsilon in EPSILONS]
        readers = {name: used}
        if used is key:
            readers |= {"wrong key": wrong, "wrong Q": _Key(wrong.matrix, key.order)}
        codes[name] = [each[used.order.argsort()] for each in found]
        for label, reader in readers.items():
            pictures[label] = [reader.picture(each @ atoms, means[used.order], image.shape) for each in found]
    quality = {name: [psnr(image, each) for each in found] for name, found in pictures.items()}
    numbers = {
        "methods": {
            name: {"atoms": [np.count_nonzero(each) / len(patches) for each in found], "psnr": quality[name]}
            for name, found in codes.items()
        },
        "wrong_key_psnr": quality["wrong key"],
        "wrong_q_psnr": quality["wrong Q"],
        "patches": len(patches),
        "same_support": list(map(same_supports, codes[PLAIN], codes[SECURE])),
    }
    at = EPSILONS.index(SHOWN)

    def decoded(name: str, title: str) -> Figure:
        return Figure(photo(pictures[name][at]), title, f"ε = {SHOWN}: {quality[name][at]:.2f} dB")

    return numbers, [
        Figure(photo(image), f"{after(9)}: original"),
        Figure(_mosaic(learned), f"{after(10)}: dictionary"),
        Figure(_mosaic(learned @ key.matrix.T), f"{after(10)}: scrambled"),
        Figure(photo(stretched(pictures_of(key.scramble(patches), image.shape))), f"{after(11)}: scrambled image"),
        decoded("wrong key", f"{after(15)}: wrong key"),
        Figure(_support_map(codes[PLAIN][at]), f"{after(13)}: OMP's codes", _SUPPORT_NOTE),
        Figure(_support_map(codes[SECURE][at]), f"{after(13)}: secure OMP's", "In the patches' own order."),
        decoded(PLAIN, f"{after(14)}: OMP"),
        decoded(SECURE, f"{after(14)}: secure OMP"),
        decoded("wrong Q", "Wrong Q, means in place"),
    ]


def _secret_key(seed: bytes, patches: int) -> _Key:
    return _Key(SCHEME.variant(None).turn(seed, SIDE), sparse.keyed_permutation(seed, patches))


def _mosaic(atoms: Array) -> str:
    side = int(np.sqrt(len(atoms))) * SIDE
    tiles = pictures_of(atoms / np.abs(atoms).max(1, keepdims=True), (side, side))
    return photo(128 + 127 * tiles.repeat(4, 0).repeat(4, 1))


def _support_map(codes: Array) -> str:
    """A column for each atom, and a row for each run of patches."""
    runs = np.array_split(codes != 0, ATOMS)
    return photo(np.array([255 * ~run.any(0) for run in runs]).repeat(2, 0).repeat(2, 1))


def table(name: str, numbers: Numbers) -> Table:
    paper, ours = numbers[name]["paper"], numbers[name]["ours"]
    secure = ours["methods"][SECURE]
    rows = {
        "Mean atoms, paper": paper["atoms"],
        "Mean atoms, ours": secure["atoms"],
        "Mean atoms, overcomplete DCT": ours["methods"][DCT]["atoms"],
        "PSNR, paper": paper["psnr"],
        "PSNR, ours": secure["psnr"],
        "PSNR with a wrong key, paper": paper["wrong_key_psnr"],
        "PSNR with a wrong key, ours": ours["wrong_key_psnr"],
    }
    lines = [[label, *cells(values)] for label, values in rows.items()]
    caption = f"Ours beside the paper's Table {paper['table']}: {name.title()}"
    return Table(["ε", *map(str, EPSILONS)], lines, caption, f"{name}-table")


def _claims(numbers: Numbers) -> list[Claim]:
    ours = [each["ours"] for each in numbers.values()]

    def gathered(method: str, measure: str) -> Array:
        return np.array([each["methods"][method][measure] for each in ours])

    same, total = sum(sum(each["same_support"]) for each in ours), len(EPSILONS) * sum(each["patches"] for each in ours)
    gap = np.abs(gathered(SECURE, "psnr") - gathered(PLAIN, "psnr")).max()
    lost = np.array([_psnr_lost(each["methods"][SECURE], each["methods"][CONTROL]) for each in ours])
    wrong, wrong_q = (np.array([each[name] for each in ours]) for name in ("wrong_key_psnr", "wrong_q_psnr"))
    return [
        Claim(
            "First, Figures 12-14",
            "Scrambling changes neither the codes of an image nor its quality",
            bool(gap < 0.005),
            f"The same support for {same:,} of {total:,} patches; PSNR differs by at most {gap:.3f} dB",
            "natural-charts",
        ),
        *(_agreement(name, each) for name, each in numbers.items()),
        *(_against_dct(name, each["ours"]["methods"]) for name, each in numbers.items()),
        Claim(
            "First, Figure 12",
            "With a non-unitary transform, images are coded poorly",
            bool(lost.min() > 0),
            f"{lost.min():.1f} to {lost.max():.1f} dB less for as many atoms",
            "natural-charts",
        ),
        Claim(
            "First, Figure 15",
            "Decrypting with a wrong key gives no picture",
            bool(wrong.max() < _UNREADABLE_DB),
            f"At most {wrong.max():.1f} dB. With a wrong Q and the patch means in place, up to {wrong_q.max():.1f} dB. "
            "An attacker has better ways than to try a key: see blindpress audit",
            f"{next(iter(numbers))}-pictures",
        ),
    ]


def _against_dct(name: str, methods: Numbers) -> Claim:
    shares = np.divide(methods[SECURE]["atoms"], methods[DCT]["atoms"])
    return Claim(
        "First, Figure 12",
        f"For {name.title()}, a learned dictionary needs fewer atoms than the overcomplete DCT",
        bool(shares.max() < 1),
        f"Fewer at {(shares < 1).sum()} of {len(EPSILONS)} values of ε: {', '.join(cells(shares))} times as many. "
        f"It was learned for {SPARSITY} atoms a patch, and is used for up to {max(methods[SECURE]['atoms']):.0f}",
        f"{name}-table",
    )


def _psnr_lost(reference: Numbers, other: Numbers) -> Array:
    """At the other's numbers of atoms. Past its ends, the reference counts as level."""
    return np.interp(other["atoms"], reference["atoms"], reference["psnr"]) - other["psnr"]


def _agreement(name: str, numbers: Numbers) -> Claim:
    paper, secure = numbers["paper"], numbers["ours"]["methods"][SECURE]
    gaps, ratios = np.subtract(secure["psnr"], paper["psnr"]), np.divide(secure["atoms"], paper["atoms"])
    return Claim(
        f"First, Table {paper['table']}",
        f"The atoms and PSNR given for {name.title()}",
        bool(np.abs(gaps).max() <= _NEAR_DB and np.abs(np.log(ratios)).max() <= np.log(_NEAR_ATOMS)),
        f"PSNR {gaps.min():+.2f} to {gaps.max():+.2f} dB from the paper's, with {ratios.min():.2f} to "
        f"{ratios.max():.2f} times its atoms",
        f"{name}-table",
    )


_SUPPORT_NOTE = "A column for each atom; patches from top to bottom."
_METHOD = (
    f"The paper leaves some choices open. Here K-SVD learns {ATOMS} atoms from the patches of the image itself, at "
    f"{SPARSITY} atoms a patch, and the dictionary's own size is not counted. ε is the RMS error per pixel, and a "
    "patch may take no atom. Its mean is kept aside and permuted with it, so a wrong key misplaces the means. "
    f"A table holds if every PSNR is within {_NEAR_DB} dB, and every number of atoms within a factor of {_NEAR_ATOMS}. "
    "Copies of Mandrill differ, and the paper's may have been smoother: a verdict here is on the copy that was given."
)
