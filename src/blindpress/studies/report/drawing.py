"""Pictures and charts, as data URLs."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from blindpress import extras
from blindpress.sparse.arrays import Array

# Okabe and Ito's colours, which colour-blind readers can tell apart. Lines that coincide differ in their markers too.
_COLOURS = ("#0072b2", "#e69f00", "#cc79a7", "#009e73", "#555555", "#d55e00", "#56b4e9")
_PAPERS_STAMP = "Measured and drawn by blindpress, not copied from the paper"
_MARKERS = "ox+s^Dv"
_DASHES = ("-", "--", ":")  # once the colours are used up
_STYLE = {"font.size": 10, "axes.spines.top": False, "axes.spines.right": False, "svg.hashsalt": "blindpress"}


class Line(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float]


def photo(pixels: Array, *, reduced_to: int | None = None) -> str:
    """Values from 0 to 255, without loss; or as a JPEG whose longer side is at most `reduced_to`."""
    image = Image.fromarray(np.rint(pixels).clip(0, 255).astype(np.uint8))
    if reduced_to:
        image.thumbnail((reduced_to, reduced_to))
    kind = "jpeg" if reduced_to else "png"
    image.save(file := io.BytesIO(), kind, quality=80)
    return _url(kind, file.getvalue())


def stretched(values: Array) -> Array:
    """All but the extreme values spread over 0 to 255."""
    low, high = np.percentile(values, (0.5, 99.5))
    return 127.5 + (values - (low + high) / 2) * 255 / max(high - low, 1e-9)


def chart(lines: Sequence[Line], x: str, y: str, *, stamp: str = _PAPERS_STAMP, **axis_options: Any) -> str:
    """`x` and `y` label the axes, and `stamp` stays with a chart that is saved. A line's place gives its colour.

    The options are those of matplotlib's `Axes.set`.
    """
    with _axes(svg := io.BytesIO(), stamp, xlabel=x, ylabel=y, **axis_options) as axes:
        for line, (dashes, (colour, marker)) in zip(
            lines, cycle(product(_DASHES, zip(_COLOURS, _MARKERS, strict=True)))
        ):
            look = {"color": colour, "marker": marker, "linestyle": dashes, "fillstyle": "none", "linewidth": 1.2}
            axes.plot(line.x, line.y, label=line.label, **look)
    return _url("svg+xml", svg.getvalue())


def bars(series: Mapping[str, ArrayLike], x: str, y: str) -> str:
    """For each position, a bar of each series."""
    width = 0.9 / len(series)
    with _axes(svg := io.BytesIO(), _PAPERS_STAMP, xlabel=x, ylabel=y) as axes:
        for number, ((label, heights), colour) in enumerate(zip(series.items(), _COLOURS, strict=False)):
            axes.bar(np.arange(np.size(heights)) + number * width - 0.45, heights, width, label=label, color=colour)
    return _url("svg+xml", svg.getvalue())


@contextmanager
def _axes(svg: io.BytesIO, stamp: str, **options: Any) -> Iterator[Any]:
    with extras.require("matplotlib", "studies").rc_context(_STYLE):
        figure = extras.require("matplotlib.figure", "studies").Figure((6, 4), layout="constrained")
        axes = figure.subplots()
        yield axes
        axes.set(**options)
        axes.grid(color="#e6e9ee")
        axes.set_axisbelow(True)
        figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
        figure.supxlabel(stamp, fontsize=8, color="#566173")
        figure.savefig(svg, format="svg", metadata={"Date": None})


def _url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
