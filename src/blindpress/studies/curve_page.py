"""What `curve` writes: a table for programs, and a page of plots."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from blindpress.jobs.wording import count
from blindpress.sparse.arrays import Array
from blindpress.studies import report
from blindpress.studies.curves import DEFAULT, FOR_PSNR, PEERS, Point, mean_ratio, qualities_at, ratios

MOST_PLOTS = 48  # of single images
_RATES = np.geomspace(1 / 32, 4, 15)  # of the mean curves, in bits per pixel
_STAMP = "Measured and drawn by blindpress"
_USUAL_CODECS = (DEFAULT, FOR_PSNR, *(peer.name for peer in PEERS))  # in the order that gives each its colour
_NO_POINTS = "it is too small or too plain to give blindpress any points"
_METHOD = (
    "Sizes are those of whole files, with their headers and seals. PSNR is measured on the decoded samples, over all "
    "channels. JPEG 2000 is OpenJPEG's 9/7 wavelet, as a bare codestream. AVIF is 4:4:4 at speed 6, tuned for PSNR. "
    f'By default blindpress orders a colour picture\'s bits for the eye, which costs PSNR: compare "{FOR_PSNR}".'
)


@dataclass(frozen=True)
class Measured:
    image: str
    pixels: int
    curves: dict[str, list[Point]]  # by codec

    def curve(self, codec: str) -> list[Point]:
        """A picture that is tuned for PSNR by default has one curve for both."""
        return self.curves.get(codec, self.curves[DEFAULT] if codec == FOR_PSNR else [])


def table_of(measured: Sequence[Measured]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["image", "codec", "bytes", "bpp", "psnr"])
    for each in measured:
        for codec, curve in each.curves.items():
            for size, psnr in curve:
                bpp = 8 * size / each.pixels
                writer.writerow([_as_text(each.image), _as_text(codec), size, f"{bpp:.5f}", f"{psnr:.3f}"])
    return text.getvalue().encode("utf-8", "backslashreplace")  # A file's name need not be Unicode.


def _as_text(path: str) -> str:
    """The same path, which a spreadsheet won't take for a formula."""
    return f"./{path}" if path.startswith(("=", "+", "-", "@", "\t", "\r")) else path


def page_of(measured: Sequence[Measured], refused: Sequence[tuple[str, str]] = ()) -> bytes:
    """`refused` has the name of each file that could not be measured, and the reason."""
    codecs = list(dict.fromkeys([*_USUAL_CODECS, *(codec for each in measured for codec in each.curves)]))
    plotted = [each for each in measured if each.curve(DEFAULT)]
    left_out = [*refused, *((each.image, _NO_POINTS) for each in measured if not each.curve(DEFAULT))]
    blocks: list[report.Block] = [report.Text(_METHOD)]
    for group in _groups(plotted, codecs):
        blocks += _summary(group, codecs)
    if left_out:
        blocks.append(report.Table(["File", "Why it is left out"], left_out))
    figures = [
        report.Figure(_chart([_line(each, codec) for codec in codecs]), each.image) for each in plotted[:MOST_PLOTS]
    ]
    caption = f"The first {MOST_PLOTS} images. curve.csv has them all." if len(plotted) > MOST_PLOTS else ""
    if figures:
        blocks.append(report.Gallery(figures, columns=min(len(figures), 2), caption=caption))
    return report.render("Quality against size", blocks)


def _groups(measured: Sequence[Measured], codecs: list[str]) -> list[list[Measured]]:
    """The images for which the same codecs have points, so that those are compared on the same images."""
    groups: dict[tuple[str, ...], list[Measured]] = {}
    for each in measured:
        groups.setdefault(tuple(filter(each.curve, codecs)), []).append(each)
    return sorted(groups.values(), key=len, reverse=True)


def _summary(group: list[Measured], codecs: list[str]) -> Iterator[report.Block]:
    """A group's table, and the plot of its mean."""
    own = [codec for codec in codecs if any(each.curves.get(codec) for each in group)]
    rows = [[codec, *(_ratio(group, codec, peer.name) for peer in PEERS)] for codec in own]
    caption = (
        f"Bytes at equal PSNR, on {count(len(group), 'image')}: the geometric mean over the points that both reach. "
        "Below 1 is smaller."
    )
    yield report.Table(["Codec", *(f"Over {peer.name}" for peer in PEERS)], rows, caption)
    averaged = _overlapping(group)
    if len(averaged) > 1:
        lines = [_mean_line(averaged, codec) if codec in own else report.Line(codec, [], []) for codec in codecs]
        note = "A codec is drawn at the sizes that it reached for every one of them."
        names = {each.image for each in averaged}
        if others := [each.image for each in group if each.image not in names]:
            note += f" These reach too few of those sizes, and are left out: {', '.join(others)}."
        mean = report.Figure(_chart(lines), f"The mean of {len(averaged)} images", note)
        yield report.Gallery([mean], columns=1)


def _overlapping(group: list[Measured]) -> list[Measured]:
    """The images whose mean has the most points behind it. One with a short curve would cut the mean as short."""
    reached = np.isfinite([_qualities(each, DEFAULT) for each in group])  # (images, rates)
    best: list[Measured] = []
    most_points = 0
    for start, stop in combinations(range(len(_RATES) + 1), 2):
        covering = np.flatnonzero(reached[:, start:stop].all(axis=1))
        points = len(covering) * (stop - start)
        if len(covering) > 1 and points > most_points:
            best = [group[number] for number in covering]
            most_points = points
    return best


def _ratio(group: Sequence[Measured], codec: str, peer: str) -> str:
    """With the number of images behind it, if some have no PSNR that both reach."""
    pairs = [(each.curve(codec), each.curve(peer)) for each in group]
    by_image = [list(filter(math.isfinite, ratios(ours, theirs))) for ours, theirs in pairs if theirs]
    images = sum(map(bool, by_image))
    if not images:
        return "not measured"
    mean = f"{mean_ratio(ratio for found in by_image for ratio in found):.3f}"
    return mean if images == len(group) else f"{mean} ({count(images, 'image')})"


def _line(measured: Measured, codec: str) -> report.Line:
    curve = measured.curves.get(codec, [])
    return report.Line(codec, [8 * size / measured.pixels for size, _ in curve], [psnr for _, psnr in curve])


def _qualities(measured: Measured, codec: str) -> Array:
    """At each of the mean's rates; NaN outside its curve."""
    return qualities_at(measured.curve(codec), _RATES * measured.pixels / 8)


def _mean_line(measured: Sequence[Measured], codec: str) -> report.Line:
    mean = np.mean([_qualities(each, codec) for each in measured], axis=0)
    reached = np.isfinite(mean)
    return report.Line(codec, _RATES[reached].tolist(), mean[reached].tolist())


def _chart(lines: list[report.Line]) -> str:
    labelled = [line._replace(label=_label(line)) for line in lines]
    return report.chart(labelled, "bits per pixel, whole file", "PSNR, dB", stamp=_STAMP, xlim=(0, None))


def _label(line: report.Line) -> str:
    """Matplotlib hides a label that starts with an underscore, and takes dollar signs for a formula."""
    return " " + line.label.encode(errors="replace").decode().replace("$", r"\$") if line.x else "_empty"
