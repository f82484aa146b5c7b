"""Ferdowsi et al., section 4: quality against rate on faces."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

import blindpress
from blindpress.errors import TargetError
from blindpress.parallel import in_threads
from blindpress.sparse.arrays import Array
from blindpress.studies import peers
from blindpress.studies.grey import SIDE, psnr
from blindpress.studies.papers.layered import LARGE, LARGE_SIDE, PLAIN, PROJECTION, SIZES, WHOLE_IMAGE, Coded, Scrambler
from blindpress.studies.papers.study import Claim, Numbers, Setup, Study, after
from blindpress.studies.report import Block, Figure, Gallery, Heading, Line, Table, Text, chart, photo

JPEG, JPEG_2000, FAMILY = "JPEG", "JPEG 2000", "our family model"
RATES = (0.05, 0.08, 0.125, 0.18, 0.25, 0.35, 0.5, 0.75, 1.05, 1.6)  # bpp
QUALITIES = (1, 5, 10, 20, 35, 50, 70, 85, 93)
TABLE_RATES = (0.06, 0.125, 0.25, 0.5, 1.0)
SHOWN_RATES = (0.125, 0.25)
_LAYERED = (PLAIN, PROJECTION, WHOLE_IMAGE, LARGE)
_SHOWN_LAYERS = 2  # where blocking is measured
_NOTICEABLE_DB = 0.1
_START_OF_DATA = b"\xff\x93"  # the marker that ends JPEG 2000's headers


@dataclass
class _Curve:
    """A method's points, with one face at each."""

    test: Array
    points: list[dict[str, float]] = field(default_factory=list)
    samples: list[Array] = field(default_factory=list)

    def add(self, bpp: float, decoded: Array) -> None:
        errors = decoded.astype(np.float32) - self.test
        distortion = float(np.square(errors).mean(dtype=np.float64) / self.test.var())
        point = {"bpp": bpp, "psnr": psnr(self.test, decoded), "distortion": distortion, "blocking": blocking(errors)}
        self.points.append(point)
        self.samples.append(decoded[self.test.mean((1, 2)).argsort()[len(self.test) * 3 // 4]].copy())

    def add_files(self, code: Callable[[Array], Sequence[tuple[int, Array]]], threads: int | None) -> None:
        """`code` gives a face's size and picture at each point."""
        for point in zip(*in_threads(code, self.test, threads), strict=True):
            sizes, pictures = zip(*point, strict=True)
            self.add(8 * sum(sizes) / self.test.size, np.stack(pictures))

    def figure(self, name: str, bpp: float) -> Figure:
        at = int(np.argmin([abs(np.log(point["bpp"] / bpp)) for point in self.points]))
        point = self.points[at]
        return Figure(photo(self.samples[at]), name, f"{point['bpp']:.3f} bpp, {point['psnr']:.1f} dB")


def run(coded: Mapping[str, Coded], train: Array, test: Array, setup: Setup) -> Study:
    curves = {name: _Curve(test) for name in (*_LAYERED, JPEG, JPEG_2000, FAMILY)}
    for done, name in enumerate(_LAYERED):
        setup.progress("Second paper: decoding", done / len(_LAYERED))
        for layers, bpp in enumerate(coded[name].bpp().tolist(), 1):
            curves[name].add(bpp, coded[name].decoded(layers, test.shape))
    setup.progress("Second paper: JPEG and JPEG 2000", 0)
    curves[JPEG].add_files(lambda face: [_peer(peers.jpeg(face, quality)) for quality in QUALITIES], setup.threads)
    curves[JPEG_2000].add_files(lambda face: [_peer(peers.jpeg2000(face, bpp)) for bpp in RATES], setup.threads)
    curves[FAMILY].add_files(_family(train, setup), setup.threads)
    numbers = {
        "training_images": len(train),
        "test_images": len(test),
        "curves": {name: curve.points for name, curve in curves.items()},
        "jpeg_2000_header_bpp": 8 * peers.jpeg2000(test[0], RATES[0]).index(_START_OF_DATA) / test[0].size,
        "projection_with_plain_codebooks_psnr": _mismatched(coded[PLAIN], coded[PROJECTION].scrambler, test, setup),
    }
    return Study(numbers, _claims(numbers), _blocks(numbers, curves))


def blocking(errors: Array) -> float:
    """How much more the error steps between two columns at a patch's edge than inside it; 1 is no blocking."""
    steps = np.square(np.diff(errors)).mean((0, 1), np.float64)
    edges = np.arange(1, len(steps) + 1) % SIDE == 0
    return float(np.sqrt((steps[edges].mean() + 1e-9) / (steps[~edges].mean() + 1e-9)))


def _peer(data: bytes) -> tuple[int, Array]:
    return len(data), peers.decoded(data)


def _family(train: Array, setup: Setup) -> Callable[[Array], list[tuple[int, Array]]]:
    setup.progress("Second paper: training our family model", 0)
    key, model = blindpress.Key.generate(), blindpress.train(list(train), seed=setup.seed, threads=setup.threads)
    setup.progress("Second paper: coding with our family model", 0)

    def code(face: Array) -> list[tuple[int, Array]]:
        whole = blindpress.encrypt(face, key, model, threads=1)
        files = [_shrunk(whole, bpp) for bpp in RATES]
        return [(len(file), blindpress.decrypt(file, key, model, threads=1)) for file in files]

    return code


def _shrunk(file: bytes, bpp: float) -> bytes:
    try:
        return blindpress.compress(file, bpp=bpp)
    except TargetError as error:
        return error.nearest or file


def _mismatched(plain: Coded, scrambler: Scrambler, test: Array, setup: Setup) -> float:
    """The PSNR after all layers if the patches are scrambled, but the codebooks were learned without that."""
    indices = plain.quantizer.encode(scrambler.apply(test), threads=setup.threads)
    return psnr(test, scrambler.invert(plain.quantizer.decode(indices), test.shape))


def _column(numbers: Numbers, method: str, measure: str) -> list[float]:
    return [point[measure] for point in numbers["curves"][method]]


def _psnr_at(numbers: Numbers, method: str, bpp: Sequence[float]) -> Array:
    """NaN at a rate that the method didn't reach."""
    return np.interp(bpp, _column(numbers, method, "bpp"), _column(numbers, method, "psnr"), np.nan, np.nan)


def _gains(numbers: Numbers, method: str, reference: str) -> Array:
    """In dB, at each of the method's rates that the reference reaches too."""
    gains = _column(numbers, method, "psnr") - _psnr_at(numbers, reference, _column(numbers, method, "bpp"))
    return gains[np.isfinite(gains)]


def _against_jpeg_2000(numbers: Numbers) -> Claim:
    """The paper's coder is charged for no header, so the verdict charges JPEG 2000 for none."""

    def lead(name: str, header: float) -> tuple[bool, str]:
        rates = np.array(_column(numbers, name, "bpp"))
        gains = _column(numbers, name, "psnr") - _psnr_at(numbers, JPEG_2000, (rates + header).tolist())
        ahead = rates[gains > _NOTICEABLE_DB]
        words = f"ahead up to {ahead.max():.3f} bpp" if len(ahead) else "never ahead"
        return len(ahead) > 0, f"{words} ({np.nanmin(gains):+.1f} to {np.nanmax(gains):+.1f} dB)"

    large, small = (lead(name, numbers["jpeg_2000_header_bpp"]) for name in (LARGE, PLAIN))
    return Claim(
        "Second, abstract",
        "At very low rates, the multi-layer coder beats JPEG 2000",
        large[0] or small[0],
        f"With no header on either side: {LARGE_SIDE}×{LARGE_SIDE} patches are {large[1]}, and {SIDE}×{SIDE} "
        f"{small[1]}. If JPEG 2000 pays for its header, {LARGE_SIDE}×{LARGE_SIDE} are {lead(LARGE, 0)[1]}",
        "faces-charts",
    )


def _claims(numbers: Numbers) -> list[Claim]:
    turned, flipped = (_gains(numbers, name, PLAIN) for name in (PROJECTION, WHOLE_IMAGE))
    last = numbers["curves"][PLAIN][-1]["psnr"]
    blocky, smooth = (numbers["curves"][name][_SHOWN_LAYERS - 1]["blocking"] for name in (PLAIN, WHOLE_IMAGE))
    return [
        _against_jpeg_2000(numbers),
        Claim(
            "Second, section 3.1",
            "Random projection lowers the quality",
            bool(turned.mean() < -_NOTICEABLE_DB),
            f"{turned.min():+.2f} to {turned.max():+.2f} dB against plain: k-means is blind to a rotation. Only "
            f"codebooks that were learned unscrambled lose ({numbers['projection_with_plain_codebooks_psnr']:.1f} "
            f"against {last:.1f} dB after {len(SIZES)} layers)",
            "faces-table",
        ),
        Claim(
            "Second, Figures 6 and 8",
            "Scrambling in the DCT domain doesn't lower the quality",
            bool(flipped.min() > -_NOTICEABLE_DB),
            f"{flipped.min():+.2f} to {flipped.max():+.2f} dB against plain at the same rate, and "
            f"{flipped.mean():+.2f} dB on average. After {len(SIZES)} layers, "
            f"{numbers['curves'][WHOLE_IMAGE][-1]['psnr'] - last:+.1f} dB, but its indices cost more",
            "faces-table",
        ),
        Claim(
            "Second, Figure 7",
            "Scrambling in the DCT domain removes blocking",
            smooth < 1.1 < blocky,
            f"After {_SHOWN_LAYERS} layers, the error steps {smooth:.2f} times as much at patch edges as inside; "
            f"plain: {blocky:.2f}",
            "faces-pictures",
        ),
    ]


def table(numbers: Numbers) -> Table:
    rows = [
        [name, *("-" if np.isnan(value) else f"{value:.2f}" for value in _psnr_at(numbers, name, TABLE_RATES))]
        for name in numbers["curves"]
    ]
    header = ["Method", *(f"{bpp:g} bpp" for bpp in TABLE_RATES)]
    return Table(header, rows, "Mean PSNR in dB, read off our curves", "faces-table")


def _blocks(numbers: Numbers, curves: Mapping[str, _Curve]) -> list[Block]:
    def lines(measure: str) -> list[Line]:
        return [Line(name, _column(numbers, name, "bpp"), _column(numbers, name, measure)) for name in curves]

    charts = [
        Figure(chart(lines("psnr"), "Bits per pixel", "Mean PSNR (dB)"), after(6), "Plain and projection coincide."),
        Figure(
            chart(lines("distortion"), "Bits per pixel", "Distortion", yscale="log"),
            after(8),
            "The mean squared error, over the variance of the test images.",
        ),
    ]
    samples = [curve.figure(name, bpp) for bpp in SHOWN_RATES for name, curve in curves.items()]
    return [
        Heading("Second paper: faces"),
        Text(
            f"Trained on {numbers['training_images']:,} faces and tested on {numbers['test_images']:,}, with the "
            f"paper's {len(SIZES)} layers. It gives only curves, and no patch size: ours is {SIDE}×{SIDE} unless "
            "stated. Its methods are charged only for the entropy of their indices. JPEG, JPEG 2000 and our family "
            "model (the sealed scheme, after blindpress train) are charged for whole files."
        ),
        Gallery(charts, 2, anchor="faces-charts"),
        table(numbers),
        Gallery(
            samples,
            len(curves),
            f"{after(7)}: one face at two points of each curve, with the means over all faces",
            "faces-pictures",
        ),
    ]
