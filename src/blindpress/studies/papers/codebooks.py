"""Ferdowsi et al., section 2.1: estimating secret codebooks from known images and their indices."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from blindpress import sparse
from blindpress.sparse.arrays import Array
from blindpress.studies.audit.estimates import with_known_signs
from blindpress.studies.grey import pictures_of, psnr, rows_of
from blindpress.studies.papers.layered import PLAIN, PROJECTION, SHARED, SIZES, WHOLE_IMAGE, Coded, flat
from blindpress.studies.papers.study import Claim, Numbers, Setup, Study, cells
from blindpress.studies.report import Block, Figure, Gallery, Heading, Line, Table, Text, chart, photo

COUNTS = (1, 3, 10, 30, 100, 300)
PROBES = 100
AVERAGING, LEAST_SQUARES = "averaging", "least squares"
_ATTACKED = (PLAIN, PROJECTION, WHOLE_IMAGE, SHARED)
_RIDGE = 1e-2
_NEAR_DB = 0.5


def by_averaging(patches: Array, indices: Array, sizes: Sequence[int]) -> list[Array]:
    """The paper's estimate: layer by layer, the mean of what is left of the patches that have each index."""
    left, codebooks = patches.astype(np.float64), []
    for column, size in zip(indices.T, sizes, strict=True):
        members = _indicators(column[:, None], [size])
        codebooks.append(members.T @ left / np.maximum(members.sum(0), 1)[:, None])
        left -= codebooks[-1][column]
    return codebooks


def by_least_squares(patches: Array, indices: Array, sizes: Sequence[int]) -> list[Array]:
    """Equation 2. It has many solutions, but they differ by shifts between layers that cancel in every sum."""
    members, first = _indicators(indices, sizes), by_averaging(patches, indices, sizes)
    start = np.concatenate(first)  # The ridge pulls towards this, where too few patches are known.
    normal = (members.T @ members).toarray() + _RIDGE * np.eye(len(start))
    change = scipy.linalg.cho_solve(scipy.linalg.cho_factor(normal), members.T @ (patches - members @ start))
    return np.split(start + change, np.cumsum(sizes)[:-1])


def _indicators(indices: Array, sizes: Sequence[int]) -> csr_array:
    """The paper's W, transposed."""
    columns = (indices + np.cumsum([0, *sizes[:-1]])).ravel()
    starts = np.arange(0, len(columns) + 1, len(sizes))
    return csr_array((np.ones(len(columns)), columns, starts), (len(indices), sum(sizes)))


def run(coded: Mapping[str, Coded], train: Array, test: Array, setup: Setup) -> Study:
    random = np.random.default_rng(setup.seed)
    order, probed = random.permutation(len(train)), random.permutation(len(test))[:PROBES]
    counts, probes = [count for count in COUNTS if count <= len(train)], test[probed]
    shown = probes.mean((1, 2)).argsort()[len(probes) * 3 // 4]
    numbers: Numbers = {"known_images": counts, "probes": len(probes), AVERAGING: {}, LEAST_SQUARES: {}}
    figures = [Figure(photo(probes[shown]), "original")]

    def scored(estimates: list[Array], title: str | None) -> list[float]:
        scores = [psnr(probes, estimate) for estimate in estimates]
        if title:
            figures.append(Figure(photo(estimates[-1][shown]), title, f"{scores[-1]:.1f} dB"))
        return scores

    for done, name in enumerate(_ATTACKED):
        setup.progress("Second paper: estimating codebooks", done / len(_ATTACKED))
        codes = coded[name]
        for method, estimate in ((AVERAGING, by_averaging), (LEAST_SQUARES, by_least_squares)):
            books = [estimate(rows_of(train[order[:n]]), flat(codes.known[order[:n]]), SIZES) for n in counts]
            rebuilt = [_decoded(sparse.Quantizer(book), codes.tested[probed], probes) for book in books]
            numbers[method][name] = scored(rebuilt, name if method == LEAST_SQUARES else None)
    flipped = coded[WHOLE_IMAGE]
    known, sent = order[: counts[-1]], _decoded(flipped.quantizer, flipped.tested[probed], probes)
    scrambled = _decoded(flipped.quantizer, flipped.known[known], train)
    rebuilt = [with_known_signs(sent, train[order[:n]], scrambled[:n]) for n in counts]
    numbers["signs"] = scored(rebuilt, f"{WHOLE_IMAGE}, by its signs")
    numbers["chance"] = scored([np.broadcast_to(train[order[:n]].mean(0), probes.shape) for n in counts], None)
    numbers["owner"] = psnr(probes, _decoded(coded[PLAIN].quantizer, coded[PLAIN].tested[probed], probes))
    return Study(numbers, _claims(numbers), _blocks(numbers, figures))


def _decoded(quantizer: sparse.Quantizer, indices: Array, like: Array) -> Array:
    return pictures_of(quantizer.decode(flat(indices)), (len(indices), *like.shape[1:]))


def _claims(numbers: Numbers) -> list[Claim]:
    count, chance, solved = numbers["known_images"][-1], numbers["chance"][-1], numbers[LEAST_SQUARES]
    averaged, plain = numbers[AVERAGING][PLAIN][-1], solved[PLAIN][-1]

    def hides(where: str, claim: str, name: str, more: str = "") -> Claim:
        measured = f"{solved[name][-1]:.1f} dB from {count} known images, against {plain:.1f} dB unscrambled"
        return Claim(where, claim, solved[name][-1] < (chance + plain) / 2, measured + more, "known-table")

    return [
        Claim(
            "Second, section 2.1",
            "Without scrambling, averaging known patches reveals the codebooks",
            averaged > chance + _NEAR_DB,
            f"With {count} known images, other faces are rebuilt from their indices at {averaged:.1f} dB (the mean "
            f"face: {chance:.1f} dB)",
            "known-charts",
        ),
        Claim(
            "Second, section 2.1",
            "Equation 2 can't be solved for the codebooks",
            plain < averaged + _NEAR_DB,
            f"Its solution is not unique, but any will do: least squares rebuilds the faces at {plain:.1f} dB (the "
            f"true codebooks: {numbers['owner']:.1f} dB)",
            "known-table",
        ),
        hides("Second, section 3.1", "After random projection, known images reveal nothing", PROJECTION),
        hides("Second, section 3.2", "With one B for all blocks, an attacker has to guess B", SHARED),
        hides(
            "Second, section 3.2",
            "With a whole-image B, known images don't reveal the codebooks",
            WHOLE_IMAGE,
            f" (the mean face: {chance:.1f} dB)",
        ),
        Claim(
            "Second, section 3.2",
            "With a whole-image B, an attacker can't rebuild the images",
            numbers["signs"][-1] < (chance + plain) / 2,
            f"The server, which has the codebooks, estimates B: {numbers['signs'][0]:.1f} dB from one known image, "
            f"and {numbers['signs'][-1]:.1f} dB from {count}",
            "known-table",
        ),
    ]


def table(numbers: Numbers) -> Table:
    rows = {f"plain, by {AVERAGING}": numbers[AVERAGING][PLAIN], **_curves(numbers, LEAST_SQUARES)}
    header = ["Known images", *map(str, numbers["known_images"])]
    return Table(
        header,
        [[name, *cells(row, 1)] for name, row in rows.items()],
        "Mean PSNR of the rebuilt faces, in dB",
        "known-table",
    )


def _curves(numbers: Numbers, method: str) -> dict[str, list[float]]:
    signs = {f"{WHOLE_IMAGE}, by its signs": numbers["signs"]} if method == LEAST_SQUARES else {}
    return {**numbers[method], "the mean known face": numbers["chance"], **signs}


def _blocks(numbers: Numbers, figures: list[Figure]) -> list[Block]:
    def curves(method: str, note: str) -> Figure:
        lines = [Line(name, numbers["known_images"], row) for name, row in _curves(numbers, method).items()]
        drawn = chart(
            lines,
            "Known images",
            "Mean PSNR (dB)",
            xscale="log",
            ylim=(5, max(numbers["owner"], *numbers["signs"]) + 2),
        )
        return Figure(drawn, f"By {method}", note)

    return [
        Heading("Second paper: known images"),
        Text(
            "An attacker has some plain training faces with their indices, and neither the codebooks nor the key. They "
            f"estimate the codebooks, and rebuild {numbers['probes']} test faces from the indices alone. The true "
            f"codebooks give {numbers['owner']:.1f} dB. The estimate by signs also uses the scrambled codebooks, which "
            "the paper keeps on the server."
        ),
        Gallery(
            [
                curves(AVERAGING, "Our run of the estimate that the paper describes."),
                curves(LEAST_SQUARES, "All layers at once."),
            ],
            2,
            anchor="known-charts",
        ),
        table(numbers),
        Gallery(figures, len(figures), f"One face, rebuilt with {numbers['known_images'][-1]} known images"),
    ]
