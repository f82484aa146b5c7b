"""The audit's measures. Each makes an estimate from what a provider has, and then scores it against the truth."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter

from blindpress.sparse.arrays import Array
from blindpress.studies.audit import estimates, scores
from blindpress.studies.audit.forms import Form, Held
from blindpress.studies.audit.scores import Score
from blindpress.studies.grey import SIDE, pictures_of, rows_of
from blindpress.studies.report import stretched

ALONE, MODEL, IMAGE = "the ciphertext alone", "the plain model", "one known image"


@dataclass(frozen=True)
class Finding:
    score: Score
    picture: Array
    rms_error: float | None = None  # in grey levels, where the estimate is a level


@dataclass(frozen=True)
class Case:
    """A picture and a known image, under the same form."""

    grey: Array
    form: Form
    held: Held
    known: Held

    @cached_property
    def by_model(self) -> Array:
        return estimates.with_known_vectors(self.held.signals, self.form.plain_vectors, self.held.vectors)

    @cached_property
    def means(self) -> Array:
        return self.laid_out(rows_of(self.grey).mean(1))

    def laid_out(self, values: Array) -> Array:
        """From one entry for each patch to (rows, columns, ...)."""
        return values.reshape(len(self.grey) // SIDE, -1, *values.shape[1:])

    def in_place(self, values: Array) -> Array:
        """With the key's help, so that each entry can be compared with its own patch."""
        return self.laid_out(values[self.held.places.argsort()])

    def shown(self, values: Array, score: Score) -> Array:
        """A failed estimate stays as the provider has it: the key's order would add outlines that it didn't earn."""
        return self.laid_out(values) if score.verdict == "chance" else self.in_place(values)

    def picture(self, signals: Array) -> Array:
        return pictures_of(signals[:, 0], self.grey.shape)


@dataclass(frozen=True)
class Measure:
    name: str
    given: str  # ALONE, MODEL or IMAGE
    title: str
    method: str
    gains: tuple[str, str]  # what the provider gets if it is recovered, and if it only leaks
    take: Callable[[Case], Finding]
    about_order: bool = False  # so it means nothing where the order is public


def _look(case: Case) -> Finding:
    picture = case.picture(case.held.signals)
    return Finding(scores.correlation(picture, case.grey), stretched(picture))


def _thumbnail(case: Case) -> Finding:
    norms = case.laid_out(estimates.patch_norms(case.held.signals))
    return Finding(scores.correlation(norms, case.means), _enlarged(stretched(norms)))


def _means(case: Case) -> Finding:
    means = estimates.patch_means(case.held.signals)
    error = np.sqrt(np.square(case.in_place(means) - case.means).mean())
    return replace(_levels(case, means, case.means), rms_error=float(error))


def _contrasts(case: Case) -> Finding:
    """A provider would know whether the scheme leaves the means in."""
    signals, truth = case.held.signals, case.laid_out(rows_of(case.grey).std(1))
    return _best(
        _levels(case, estimate(signals), truth) for estimate in (estimates.patch_contrasts, estimates.patch_norms)
    )


def _levels(case: Case, found: Array, truth: Array) -> Finding:
    score = scores.correlation(case.in_place(found), truth)
    return Finding(score, _enlarged(stretched(case.shown(found, score))))


def _spectrum(case: Case) -> Finding:
    # All pictures have much the same outline of a spectrum. Only what departs from it is this picture's own.
    found, truth = (estimates.spectrum(each) for each in (case.picture(case.held.signals), case.grey))
    return Finding(scores.correlation(*(each - uniform_filter(each, 3) for each in (found, truth))), stretched(found))


def _neighbours(case: Case) -> Finding:
    """Edges fit with no model where the patches were cut from a scrambled picture."""
    return _best(_guessed(case, guess(case.held.signals)) for guess in (estimates.most_alike, estimates.best_fitting))


def _guessed(case: Case, guesses: Array) -> Finding:
    arguments = guesses, case.held.places, case.means.shape[1]
    right = _enlarged(case.in_place(scores.touching(*arguments)))
    return Finding(scores.neighbours(*arguments), np.where(right, 64 + 0.75 * case.grey, 0))


def _patches(case: Case, found: Array) -> Finding:
    """Scored without the means, which would make any estimate of them look like the whole picture."""
    ours, truth = case.in_place(found[:, 0]), case.laid_out(case.held.plain[:, 0])
    score = scores.correlation(*(each - each.mean(-1, keepdims=True) for each in (ours, truth)))
    picture = pictures_of(case.shown(found[:, 0], score), case.grey.shape)
    negative = np.vdot(picture, case.grey - case.grey.mean()) < 0  # A file's colour axes have no fixed sign.
    return Finding(score, stretched(-picture if negative else picture))


def _known_image(case: Case) -> Finding:
    """The best of three estimates. A provider would know which of them suits the scheme."""
    signals, pair = case.held.signals[:, :1], (case.known.plain, case.known.signals)
    turned = estimates.with_known_patches(signals, *(each[:, 0] for each in pair))
    whole = estimates.with_known_signs(case.picture(signals), *(case.picture(each)[None] for each in pair))
    blocks = estimates.with_known_signs(*(each[:, 0].reshape(1, -1, SIDE, SIDE) for each in (signals, *pair)))
    return _best(_patches(case, each.reshape(signals.shape)) for each in (turned, rows_of(whole), blocks))


def _best(findings: Iterable[Finding]) -> Finding:
    return max(findings, key=lambda finding: finding.score.value)


def _enlarged(thumbnail: Array) -> Array:
    return thumbnail.repeat(SIDE, 0).repeat(SIDE, 1)


MEASURES = (
    Measure(
        "look",
        ALONE,
        "Ciphertext",
        "The ciphertext drawn as a picture, against the original.",
        ("the picture", "a likeness of the picture"),
        _look,
    ),
    Measure(
        "thumbnail",
        ALONE,
        "Thumbnail",
        "The norm of each patch, in the order in which it is stored, against the original's thumbnail.",
        ("a thumbnail", "a rough thumbnail"),
        _thumbnail,
    ),
    Measure(
        "means",
        ALONE,
        "Patch means",
        "Each patch's part along the patches' strongest direction, against its true mean.",
        ("every patch's mean", "a hint of the patch means"),
        _means,
    ),
    Measure(
        "contrasts",
        ALONE,
        "Contrast",
        "The norm of each patch, less its estimated mean if it has one, against its true standard deviation.",
        ("every patch's contrast", "a hint of each patch's contrast"),
        _contrasts,
    ),
    Measure(
        "spectrum",
        ALONE,
        "Spectrum",
        "The fine structure of the DCT's magnitudes, against the original's. It identifies a picture, unseen.",
        ("the spectrum", "a trace of the spectrum"),
        _spectrum,
    ),
    Measure(
        "neighbours",
        ALONE,
        "Neighbours",
        "The share of patches whose most similar patch, or else whose best fit along an edge, is a true neighbour. "
        "Those patches are lit in the picture.",
        ("most patches' neighbours", "some patches' neighbours"),
        _neighbours,
        about_order=True,
    ),
    Measure(
        "model",
        MODEL,
        "Known model",
        "The secret transform is solved from the plain and the scrambled atoms or codewords, and undone.",
        ("every patch", "a trace of the patches"),
        lambda case: _patches(case, case.by_model),
    ),
    Measure(
        "jigsaw",
        MODEL,
        "Jigsaw",
        "The share of those patches whose clearest fit along an edge is a true neighbour.",
        ("most of the patches' order", "part of the patches' order"),
        lambda case: _guessed(case, estimates.best_fitting(case.by_model)),
        about_order=True,
    ),
    Measure(
        "known_image",
        IMAGE,
        "Known image",
        "The secret transform or signs are solved from another picture and its ciphertext, and undone.",
        ("every patch", "a trace of the patches"),
        _known_image,
    ),
)
