"""Quality against size on Kodak, for `tune="psnr"` and every peer: a table and a plot."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

import blindpress
from benchmarks import peers
from benchmarks.peers import RATES, Point, mean_ratio, ratios
from benchmarks.tables import DOCS, publish
from blindpress.studies.curves import qualities_at

PEERS = (peers.AVIF, peers.JPEG_2000, peers.JPEG_XL, peers.JPEG, peers.JPEG_ETC)
_BETWEEN = (0.15, 0.19, 0.35, 0.7, 1.4, 2.3)  # more rates, for the plot
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # Wang, Simoncelli and Bovik, 2003


def ms_ssim(image: np.ndarray, decoded: np.ndarray) -> float:
    """The mean over the channels of 8-bit RGB images, in dB: -10 log10(1 - MS-SSIM)."""
    x, y = (np.ascontiguousarray(np.moveaxis(each, 2, 0), np.float32) - 128 for each in (image, decoded))
    product = np.ones(3)
    for weight in _SCALE_WEIGHTS:
        blurred = gaussian_filter(np.array([x, y, x * x + y * y, x * y]), 1.5, radius=5, axes=(2, 3))
        mean_x, mean_y, squares, products = blurred[..., 5:-5, 5:-5]
        likeness = (2 * (products - mean_x * mean_y) + 7.65**2) / (squares - mean_x**2 - mean_y**2 + 7.65**2)
        if weight == _SCALE_WEIGHTS[-1]:
            likeness *= 1 - (mean_x - mean_y) ** 2 / ((mean_x + 128) ** 2 + (mean_y + 128) ** 2 + 2.55**2)
        product *= np.maximum(likeness.mean((1, 2), dtype=float), 0) ** weight
        x, y = (
            (each[:, ::2, ::2] + each[:, 1::2, ::2] + each[:, ::2, 1::2] + each[:, 1::2, 1::2]) / 4 for each in (x, y)
        )
    return float(-10 * np.log10(1 - product.mean()))


def compare(images: list[np.ndarray], blobs: list[bytes], key: blindpress.Key) -> None:
    ours, similar = [], []
    for image, blob in zip(images, blobs, strict=True):
        decoded = peers.shrunk(blob, key, RATES + _BETWEEN)
        ours.append([(size, peers.psnr(image, picture)) for size, picture in decoded])
        similar.append([(size, ms_ssim(image, picture)) for size, picture in decoded[: len(RATES)]])
    theirs = {peer.name: [peer.curve(image) for image in images] for peer in PEERS}
    rows = [_row(f"{name}, PSNR", [points[: len(RATES)] for points in ours], curves) for name, curves in theirs.items()]
    rows.append(_row("JPEG 2000, MS-SSIM", similar, [peers.JPEG_2000.curve(image, ms_ssim) for image in images]))
    publish("sealed-size", ["Our bytes against", *(f"{rate} bpp" for rate in RATES), "All"], rows)
    _plot({"blindpress": ours} | theirs, images[0][..., 0].size)


def _row(name: str, ours: list[list[Point]], theirs: list[list[Point]]) -> list[str]:
    table = np.array([ratios(points, curve) for points, curve in zip(ours, theirs, strict=True)])
    return [name, *(f"{mean_ratio(column):.3f}" for column in table.T), f"**{mean_ratio(table):.3f}**"]


def _plot(codecs: dict[str, list[list[Point]]], pixels: int) -> None:
    rates = np.geomspace(0.15, 2, 40)
    figure, axes = plt.subplots(figsize=(7.5, 4.5), layout="constrained")
    for name, curves in codecs.items():
        qualities = [qualities_at(curve, rates * pixels / 8) for curve in curves]
        axes.plot(rates, np.mean(qualities, 0), label=name, linewidth=2.5 if name == "blindpress" else 1.2)
    axes.set(xscale="log", xlabel="bits per pixel, whole file", ylabel="mean PSNR on Kodak, dB")
    axes.set_xticks(RATES, map(str, RATES))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(DOCS / "curves.png", dpi=110)
