"""What `curve` writes: a table for programs, and a page of plots."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindpress.studies import report
from blindpress.studies.curves import DEFAULT, FOR_PSNR, PEERS, Point, mean_ratio, qualities_at, ratios

MOST_PLOTS = 48  # of single images
_RATES = np.geomspace(1 / 32, 4, 15)  # of the mean curves, in bits per pixel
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


def page_of(measured: Sequence[Measured]) -> bytes:
    codecs = list(dict.fromkeys(codec for each in measured for codec in each.curves))
    blocks: list[report.Block] = [report.Text(_METHOD), _comparison(measured, codecs)]
    if len(measured) > 1:
        note = "A codec is drawn at the sizes that it reached for every image."
        mean = report.Figure(_chart([_mean_line(measured, codec) for codec in codecs]), "The mean of all images", note)
        blocks.append(report.Gallery([mean], columns=1))
    figures = [
        report.Figure(_chart([_line(each, codec) for codec in codecs]), each.image) for each in measured[:MOST_PLOTS]
    ]
    caption = f"The first {MOST_PLOTS} images. curve.csv has them all." if len(measured) > MOST_PLOTS else ""
    blocks.append(report.Gallery(figures, columns=min(len(figures), 2), caption=caption))
    return report.render("Quality against size", blocks)


def _comparison(measured: Sequence[Measured], codecs: list[str]) -> report.Table:
    rows = [[codec, *(_ratio(measured, codec, peer.name) for peer in PEERS)] for codec in codecs]
    caption = "Bytes at equal PSNR: the geometric mean over the points that both reach. Below 1 is smaller."
    return report.Table(["Codec", *(f"Over {peer.name}" for peer in PEERS)], rows, caption)


def _ratio(measured: Sequence[Measured], codec: str, peer: str) -> str:
    pairs = ((each.curve(codec), each.curve(peer)) for each in measured)
    found = [ratio for ours, theirs in pairs if theirs for ratio in ratios(ours, theirs) if math.isfinite(ratio)]
    return f"{mean_ratio(found):.3f}" if found else "not measured"


def _line(measured: Measured, codec: str) -> report.Line:
    curve = measured.curves.get(codec, [])
    return report.Line(codec, [8 * size / measured.pixels for size, _ in curve], [psnr for _, psnr in curve])


def _mean_line(measured: Sequence[Measured], codec: str) -> report.Line:
    if not all(each.curve(codec) for each in measured):
        return report.Line(codec, [], [])
    qualities = [qualities_at(each.curve(codec), _RATES * each.pixels / 8) for each in measured]
    return report.Line(codec, _RATES.tolist(), np.mean(qualities, axis=0).tolist())


def _chart(lines: list[report.Line]) -> str:
    labelled = [line._replace(label=_label(line)) for line in lines]
    return report.chart(labelled, "bits per pixel, whole file", "PSNR, dB", xlim=(0, None))


def _label(line: report.Line) -> str:
    """Matplotlib hides a label that starts with an underscore, and takes dollar signs for a formula."""
    return " " + line.label.encode(errors="replace").decode().replace("$", r"\$") if line.x else "_empty"
