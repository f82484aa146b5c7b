"""Taking every measure on one image."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from PIL import Image

from blindpress import imagefiles
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Readers
from blindpress.errors import ImageError
from blindpress.format.container import split
from blindpress.format.marks import psnr_of
from blindpress.owner.encrypt import encrypt_file
from blindpress.owner.preamble import Preamble
from blindpress.owner.settings import Settings
from blindpress.parallel import thread_count
from blindpress.provider.info import facts
from blindpress.sparse.arrays import Array
from blindpress.studies.audit.forms import Form, forms_of
from blindpress.studies.audit.measures import MEASURES, Case, Measure
from blindpress.studies.audit.scores import Score
from blindpress.studies.grey import SIDE, grey_of
from blindpress.studies.report import photo

LONGEST_SIDE = 768  # Comparing all pairs of patches takes time in the square of the pixels.
SHORTEST_SIDE = 96  # A known image has to have more patches than a patch has pixels.
_SHOWN_SIDE = 384


@dataclass(frozen=True)
class Result:
    measure: Measure
    score: Score
    rms_error: float | None
    picture: str  # a data URL


@dataclass(frozen=True)
class Audit:
    path: str
    size: tuple[int, int]  # the width and height at which it was measured
    original: str  # a data URL
    results: list[tuple[Form, list[Result]]]
    public: dict[str, Any]  # what a `sealed` file of it shows

    def to_json(self) -> dict[str, Any]:
        findings = [
            {"scheme": form.scheme, "variant": form.variant, "form": form.used}
            | {"measure": result.measure.name, "given": result.measure.given, **asdict(result.score)}
            | {"verdict": result.score.verdict, "rms_error": result.rms_error}
            for form, results in self.results
            for result in results
        ]
        return {"path": self.path, "measured_at": self.size, "findings": findings, "sealed_makes_public": self.public}


def examine(path: str, data: bytes, photograph: bytes, schemes: Sequence[str], threads: int | None = None) -> Audit:
    """Audit the image file `data`. The provider is taken to know another, `photograph`, and its ciphertext."""
    picture = _fitted(_eight_bits(data))
    if np.ptp(grey := grey_of(picture)) == 0:
        raise ImageError("the image is flat, so no estimate of it can be scored", "give an image with some detail")
    size = picture.shape[1], picture.shape[0]
    known = np.asarray(_eight_bits(photograph).convert("RGB" if picture.ndim == 3 else "L").resize(size))
    results = []
    for form in (form for scheme in schemes for form in forms_of(scheme, known, threads)):
        case = Case(grey, form, form.apply(picture), form.apply(known))
        results.append((form, [_result(each, case) for each in MEASURES if form.hides_order or not each.about_order]))
    return Audit(path, size, photo(picture, reduced_to=_SHOWN_SIDE), results, _public(data, threads))


def _result(measure: Measure, case: Case) -> Result:
    finding = measure.take(case)
    return Result(measure, finding.score, finding.rms_error, photo(finding.picture, reduced_to=_SHOWN_SIDE))


def _eight_bits(data: bytes) -> Image.Image:
    """The first frame as a screen shows it: upright, in grey or RGB."""
    read = imagefiles.read(data)
    shown = Image.open(io.BytesIO(imagefiles.for_screen(read.samples, read.metadata, whole=True))).convert("RGB")
    return shown if np.ptp(np.asarray(shown), axis=2).any() else shown.getchannel(0)


def _fitted(image: Image.Image) -> Array:
    """Reduced if it is large, and cut to whole patches."""
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if min(image.size) < SHORTEST_SIDE:
        raise ImageError(
            f"at {image.width}×{image.height}, the image has too few patches to tell a leak from chance",
            f"give one of at least {SHORTEST_SIDE} pixels a side, and at most {LONGEST_SIDE // SHORTEST_SIDE} times as "
            "long as it is wide",
        )
    return np.asarray(image.crop((0, 0, image.width // SIDE * SIDE, image.height // SIDE * SIDE)))


def _public(data: bytes, threads: int | None) -> dict[str, Any]:
    """From the file itself, at its own size and with its metadata."""
    settings = Settings(Readers.of(Key.generate(), ()))
    index = split(
        b"".join(encrypt_file(io.BytesIO(data), settings, Preamble(time=0), threads=thread_count(threads))[0])
    )[0]
    return facts(index) | {"layer_bytes": index.lengths, "layer_psnr": list(map(psnr_of, index.marks))}
