"""`curve` gives measured quality against size, and `train` takes its methods' own parameters."""

import base64
import csv
import os
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from image_files import noise, png, tiff
from pictures import photograph

import blindpress
from blindpress import sparse
from blindpress.errors import UsageError
from blindpress.studies import curve_page, report

with mock.patch.dict(os.environ):  # The benchmarks hold Numba to AVX2, which other tests must not inherit.
    from benchmarks import peers

RGB = photograph(96, 128)


def points(image=None):
    """By codec."""
    found = {}
    with Path("out/curve.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            assert list(row) == ["image", "codec", "bytes", "bpp", "psnr"]
            if image in (None, row["image"]):
                found.setdefault(row["codec"], {})[int(row["bytes"])] = float(row["bpp"]), float(row["psnr"])
    return found


def test_each_point_is_what_a_user_would_measure(command, key):
    Path("=a.png").write_bytes(png(RGB))
    Path("grey.png").write_bytes(png(RGB[..., 1]))
    assert command("curve =a.png grey.png -o out").status == 0
    found = points("./=a.png")
    assert list(found) == ["blindpress", "blindpress --tune psnr", "JPEG 2000", "AVIF"]
    assert list(points("grey.png")) == ["blindpress", "JPEG 2000", "AVIF"]
    small = blindpress.compress(blindpress.encrypt(RGB, key), bpp=1)
    error = np.mean((blindpress.decrypt(small, key) - RGB.astype(float)) ** 2)
    expected = 8 * len(small) / (96 * 128), 10 * np.log10(255**2 / error)
    assert found["blindpress"][len(small)] == pytest.approx(expected, abs=1e-3)
    assert Path("out/curve.html").read_text("utf-8").count("data:image/svg") == 3
    assert "already exists" in command("curve grey.png -o out").err


@pytest.mark.slow
def test_it_agrees_with_the_benchmarks_on_a_kodak_image(command, key, data):
    path = sorted(data.glob("kodak/*.png"))[2]
    image = peers.read(path)
    assert command(f"curve {path} -o out").status == 0
    ours = peers.shrunk(blindpress.encrypt(image, key, tune="psnr"), key)
    expected = {"blindpress --tune psnr": [(size, peers.psnr(image, decoded)) for size, decoded in ours]}
    expected |= {peer.name: peer.curve(image) for peer in (peers.JPEG_2000, peers.AVIF)}
    for codec, curve in expected.items():
        assert [points()[codec][size][1] for size, _ in curve] == pytest.approx([psnr for _, psnr in curve], abs=1e-3)


def test_each_model_has_a_curve(command):
    Path("a.png").write_bytes(png(RGB[..., 1]))
    options = "--atoms 16 --patch 4 --method ksvd --sparsity 2 --iterations 2"
    assert command(f"train a.png -k key -o $k$svd --stages atoms {options}").status == 0
    assert command(f"train a.png -k key -o unitary --scheme unitary {options}").status == 0
    assert "give that with -k" in command("curve a.png -o out --model unitary").err
    assert command("curve a.png -o out --model $k$svd --model unitary -k key").status == 0
    for model in ("$k$svd", "unitary"):
        qualities = [psnr for _, psnr in points()[model].values()]
        assert len(qualities) > 2 and qualities == sorted(qualities)


def test_what_cannot_be_measured_is_named_and_the_rest_is(command):
    Path("deep.png").write_bytes(png(RGB[..., 1].astype(np.uint16) * 16))
    Path("dot.png").write_bytes(png(RGB[:1, :1]))
    Path("stack.tif").write_bytes(tiff(noise(2, 9, 9), photometric="minisblack"))
    Path("notes.txt").write_text("no picture")
    result = command("curve deep.png dot.png stack.tif notes.txt -o out")
    assert result.status == 1 and list(points("deep.png")) == ["blindpress", "JPEG 2000"]
    assert all(words in result.err for words in ("AVIF is left out", "too small", "2 frames", "notes.txt"))
    assert all(name in Path("out/curve.html").read_text("utf-8") for name in ("dot.png", "stack.tif", "notes.txt"))


def test_the_papers_methods_get_their_own_parameters(monkeypatch):
    calls = []
    for name in ("learn_dictionary", "train_quantizer"):

        def noting(*arguments, real=getattr(sparse, name), **options):  # noqa: B008
            calls.append((arguments[2], options["iterations"], options.get("max_error")))
            return real(*arguments, **options)

        monkeypatch.setattr(sparse, name, noting)
    blindpress.train(RGB, stages="atoms", atoms=16, patch=4, method="ksvd", sparsity=3, iterations=2)
    blindpress.train(RGB, stages="codewords", codewords=[8, 4], iterations=5)
    assert calls == [(3, 2, None), (0, 5, None), (1, 5, None)]
    for options in ({"sparsity": 3}, {"stages": "atoms", "sparsity": 3}, {"stages": "atoms", "iterations": 0}):
        with pytest.raises(UsageError):
            blindpress.train(RGB, **options)


def straight(name, codecs, rates=(0.03, 3), offset=0):
    """Each codec gains 10 dB for ten times the bytes, and has 40 + `offset` at 1 bpp."""
    curve = [(round(rate * 100_000), 40 + offset + 10 * np.log10(rate)) for rate in rates]
    return curve_page.Measured(name, 800_000, dict.fromkeys(codecs, curve if rates else []))


def test_the_mean_is_of_the_images_that_have_curves_and_the_page_names_the_others(monkeypatch):
    charts = []
    monkeypatch.setattr(report, "chart", lambda lines, *_, **options: charts.append(lines) or "")
    grey = ["blindpress", "JPEG 2000", "AVIF"]
    colour = [*grey, "blindpress --tune psnr"]
    measured = [
        straight("flat.png", grey, rates=()),
        straight("grey.png", grey),
        straight("colour.png", colour, offset=2),
        straight("tiny.png", colour, rates=(2.5, 3)),
        straight("deep.png", grey[:2], offset=30),
    ]
    page = curve_page.page_of(measured, [("stack.tif", "it has 2 frames")]).decode()
    assert len(charts[0]) == 4
    for line in charts[0]:
        assert len(line.x) == 14 and line.y == pytest.approx(41 + 10 * np.log10(line.x))
    for words in (
        "mean of 2 images",
        "left out: tiny.png",
        "on 3 images",
        "on 1 image:",
        "flat.png",
        "it has 2 frames",
    ):
        assert words in page


def test_a_codec_keeps_its_colour_and_no_plot_speaks_of_a_paper():
    def last_colour(codecs):
        page = curve_page.page_of([straight("a.png", codecs)]).decode()
        svg = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", page)[1]).decode()
        assert "paper" not in svg
        return re.findall(r"stroke: (#\w+); stroke-width: 1.2", svg)[-1]

    assert last_colour(["blindpress", "AVIF"]) == last_colour(["blindpress", "blindpress --tune psnr", "AVIF"])
