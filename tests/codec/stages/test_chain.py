"""The built-in chain: what it promises at every cut, and when whole."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from pictures import photograph, psnr
from PIL import Image, ImageDraw

import blindpress
from blindpress.codec import tiles
from blindpress.codec.layering import Request
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import chain
from blindpress.codec.stages.stage import Job
from blindpress.codec.view import View
from blindpress.errors import DamagedError, ModelError
from blindpress.format.container import Index, truncate
from blindpress.studies import peers

MODEL = builtin_model()


def noise(shape, low=0, high=256, dtype=np.uint8):
    return np.random.default_rng(0).integers(low, high, shape).astype(dtype)


def text(mode, paper, ink):
    page = Image.new(mode, (200, 130), paper)
    for line in range(9):
        ImageDraw.Draw(page).text((4, 14 * line), "Sphinx of black quartz, judge my vow"[line:], ink)
    return np.asarray(page)


def beside_photograph(drawing, width):
    return np.hstack([drawing[:, :width].astype(np.uint8), photograph(len(drawing), 160, grey=True)])


def with_strip(side, width, pitch, grey):
    """A smooth photograph, whose small error a little harm to the strip would outweigh."""
    picture = np.array(Image.fromarray(photograph(32, 40, grey=grey)).resize((160, 128), Image.Resampling.BICUBIC))
    strip = {"top": np.s_[:width], "bottom": np.s_[-width:], "left": np.s_[:, :width], "right": np.s_[:, -width:]}[side]
    np.atleast_3d(picture)[strip] = (40 + 190 * ((X // pitch + Y // pitch) % 2))[strip][..., None]
    return picture


STRIPS = {"top": (4, 1, False), "bottom": (8, 2, True), "left": (12, 4, False), "right": (3, 1, True)}
Y, X = np.mgrid[:128, :160]
IMAGES = {
    "photograph": lambda: photograph(150, 203),
    "grey": lambda: photograph(97, 130, grey=True),
    "one pixel": lambda: photograph(1, 1),
    "one row": lambda: photograph(1, 500),
    "one column": lambda: photograph(500, 1, grey=True),
    "two tiles": lambda: photograph(40, 900),
    "flat": lambda: np.full((70, 90, 3), (3, 200, 255), np.uint8),
    "ramp": lambda: (X + Y // 2).astype(np.uint8),
    "faint chequers": lambda: (100 + 7 * ((X // 8 + Y // 8) % 2)).astype(np.uint8),
    "fine chequers": lambda: (60 + 121 * ((X + Y) % 2)).astype(np.uint8),
    "wallpaper": lambda: np.tile(noise((8, 8), 90, 130), (16, 16)),
    "noise": lambda: noise((96, 128, 3)),
    "faint noise": lambda: noise((128, 128), 120, 126),
    "faint grain": lambda: np.rint(np.random.default_rng(0).normal(120.47, 0.6, (160, 224))).astype(np.uint8),
    "half noise": lambda: np.hstack([noise((128, 64, 3)), photograph(128, 128)]),
    "scan lines": lambda: (photograph(128, 160) * (1 - 0.3 * (Y % 2))[..., None]).astype(np.uint8),
    "pixel art": lambda: photograph(16, 20).repeat(8, 0).repeat(8, 1),
    "chequers beside a photograph": lambda: beside_photograph(174 + 76 * ((X // 8 + Y // 8) % 2), 40),
    "pixel art beside a photograph": lambda: beside_photograph(noise((8, 10)).repeat(16, 0).repeat(16, 1), 96),
    "strong chequers": lambda: (255 * ((X + Y) % 2)[:96, :96] ^ noise((96, 96), 0, 24)).astype(np.uint8),
    "screenshot": lambda: text("RGB", (40, 44, 52), (200, 220, 150)),
    "bilevel": lambda: text("1", 1, 0) * np.uint8(255),
    "two channels": lambda: photograph(70, 70)[..., :2],
    "sixteen channels": lambda: np.dstack([photograph(24, 40, top=30 * n) for n in range(6)])[..., :16],
    "sixteen bits": lambda: photograph() * np.uint16(250) + noise((96, 128, 3), 0, 250, np.uint16),
    "few of sixteen bits": lambda: photograph(grey=True) + np.uint16(60_000),
    "signed extremes": lambda: (noise((40, 40, 2), 0, 2, int) * 65535 - 32768).astype(np.int16),
    **{f"a strip of chequers, {side}": partial(with_strip, side, *how) for side, how in STRIPS.items()},
    "unlike frames": lambda: np.stack([photograph(64, 64), noise((64, 64, 3)), np.zeros((64, 64, 3), np.uint8)]),
}


def samples_of(image):
    return np.array(image if image.ndim == 4 else np.atleast_3d(image)[None], order="C")


def peak_of(samples):
    return max(int(samples.max()) - int(samples.min()), 255)


def encoded(samples, model=MODEL, **request):
    return chain.encode(samples, model, Request(peak_of(samples), **request))


def decoded(stream, samples, whole=False, threads=1, leeway=0):
    return chain.decode(Job(MODEL, shape_of(samples), [], threads, view=View(leeway=leeway)), stream, whole=whole)


def worst_error(samples, picture):
    return np.square(picture.reshape(samples.shape) - samples.astype(float)).mean((1, 2, 3)).max()


@pytest.mark.parametrize("visual", [False, True], ids=["psnr", "visual"])
@pytest.mark.parametrize("name", IMAGES)
def test_every_layer_is_as_good_as_measured_and_the_whole_is_exact(name, visual):
    samples = samples_of(IMAGES[name]())
    coded = encoded(samples, visual=visual)
    np.testing.assert_array_equal(decoded(coded.stream, samples, whole=True), samples, strict=True)
    for point, promised in zip(coded.points, coded.assessments, strict=True):
        picture = decoded(coded.stream[:point], samples)
        assert point < len(coded.stream) and worst_error(samples, picture) <= promised.error
        assert promised.max_error is None or abs(picture - samples.astype(int)).max() <= promised.max_error


@pytest.mark.parametrize("tune", ["psnr", "visual"])
@pytest.mark.parametrize("name", [name for name in IMAGES if "bits" not in name and "signed" not in name])
def test_no_picture_falls_short_of_its_promise_with_the_filter_or_without(name, tune, key):
    samples = samples_of(IMAGES[name]())
    blob = blindpress.encrypt(samples, key, tune=tune, threads=1)
    by_size = [truncate(blob, count) for count in range(1, len(Index.parse(blob).marks), 3)]
    for small in [*by_size, *(blindpress.compress(blob, psnr=target) for target in (21, 27.3, 33, 38, 44))]:
        error = worst_error(samples, blindpress.decrypt(small, key, threads=1))
        promised = blindpress.info(small)["psnr"]
        assert error == 0 if promised is None else error <= 255**2 / 10 ** (promised / 10)
    assert promised is None or promised >= 44


def test_the_measured_error_is_tight():
    samples = samples_of(photograph(150, 203))
    coded = encoded(samples, visual=True)
    errors = [worst_error(samples, decoded(coded.stream[:point], samples)) for point in coded.points]
    np.testing.assert_allclose(errors, [each.error for each in coded.assessments], rtol=0.01)


@pytest.mark.parametrize("leeway", [0.01, 0.3, 3])
def test_the_post_filter_stays_within_its_leeway(leeway):
    samples = samples_of(photograph(64, 900))
    stream = encoded(samples, limit=1500).stream[:1500]
    change = worst_error(decoded(stream, samples), decoded(stream, samples, leeway=leeway))
    assert leeway / 4 * (leeway > 0.1) <= change <= leeway


def test_a_photograph_takes_fewer_bytes_than_jpeg_2000():
    image = photograph(400, 600, top=0, left=0)
    stream = encoded(samples_of(image), limit=40_000).stream
    for bpp in (0.25, 1):
        theirs = peers.jpeg2000(image, bpp)
        ours = decoded(stream[: int(0.85 * len(theirs))], samples_of(image), leeway=100)
        assert psnr(image, ours[0]) > psnr(image, peers.decoded(theirs))


@pytest.mark.parametrize("visual", [False, True], ids=["psnr", "visual"])
@pytest.mark.parametrize(("enlargement", "length"), [(1, 2000), (4, 200)])
def test_the_post_filter_improves_a_photograph(enlargement, length, visual):
    small = Image.fromarray(photograph(192 // enlargement, 256 // enlargement))
    samples = samples_of(np.asarray(small.resize((256, 192), Image.Resampling.LANCZOS)))
    stream = encoded(samples, visual=visual, limit=length).stream[:length]
    plain, filtered = (psnr(samples, decoded(stream, samples, leeway=leeway)) for leeway in (0, 100))
    assert filtered > plain + 0.2


def test_a_limit_gives_the_same_first_layers_and_is_filled():
    samples = samples_of(photograph())
    whole, limited = encoded(samples), encoded(samples, limit=1000)
    assert limited.points[:-1] == whole.points[: len(limited.points) - 1] and limited.points[-1] == 1000
    for own, other in zip(limited.assessments[:-1], whole.assessments, strict=False):
        assert own._replace(quality=other.quality) == other
        assert own.quality == pytest.approx(other.quality, abs=3)  # It is measured at other points.
    assert limited.stream[:990] == whole.stream[:990]


def test_a_tile_that_has_all_the_detail_gets_nearly_all_of_a_limit():
    samples = np.full((1, 64, 768 * 5, 3), 128, np.uint8)
    samples[0, :, :600] = photograph(64, 600, left=0)
    assert encoded(samples, limit=6000).points[-1] == 6000


def test_bytes_do_not_depend_on_threads():
    samples = samples_of(photograph(40, 1700))
    one, three = (encoded(samples, threads=threads) for threads in (1, 3))
    assert one == three
    np.testing.assert_array_equal(decoded(one.stream[:3000], samples), decoded(one.stream[:3000], samples, threads=3))


def test_every_start_of_interleaved_tiles_gives_each_its_share():
    random = np.random.default_rng(0)
    ends = np.cumsum(random.integers(0, 200, (4, 6)) * (random.random((4, 6)) < 0.6), 1)
    streams = [random.bytes(int(row[-1])) for row in ends]
    both = tiles.Interleaved(list(map(tiles.TileStream, streams, ends)))
    for point, lengths in enumerate(both.shares(range(len(both.stream) + 1))):
        pieces, _ = tiles.deinterleave(memoryview(both.stream)[:point], 4)
        assert [b"".join(each) for each in pieces] == [s[:n] for s, n in zip(streams, lengths, strict=True)]
        assert both.holding(lengths) <= point and (both.shares([both.holding(lengths)]) == lengths).all()
    assert tiles.deinterleave(memoryview(both.stream + b"more"), 4)[1] == len(both.stream)


@pytest.mark.parametrize("name", ["grey", "two tiles", "strong chequers"])
def test_any_stream_gives_a_picture_or_our_error(name):
    samples, random = samples_of(IMAGES[name]()), np.random.default_rng(0)
    stream = np.frombuffer(encoded(samples).stream, np.uint8)
    noticed = 0
    for changed in [stream * 0, stream | 255, *(stream ^ (random.random(len(stream)) < 0.01) for _ in range(9))]:
        assert decoded(changed.tobytes(), samples, leeway=9).shape == samples.shape
        try:
            assert decoded(changed.tobytes(), samples, whole=True).shape == samples.shape
        except DamagedError:
            noticed += 1
    assert noticed  # Not all: the lossy stage may use up every byte, which leaves nothing to check.


@pytest.mark.parametrize(
    "change",
    [
        {"stages": ("planes",)},
        {"stages": ("os", "exact")},
        {"arrays": {}},
        {"arrays": MODEL.arrays | {"planes.rates": np.zeros(2, np.int32)}},
        {"arrays": MODEL.arrays | {"planes.weights": np.zeros(5, np.int16)}},
    ],
)
def test_a_malformed_model_is_refused(change):
    model = type(MODEL)(**{"scheme": "sealed", "stages": MODEL.stages, "arrays": MODEL.arrays} | change)
    with pytest.raises(ModelError):
        encoded(samples_of(photograph()), model)


def test_an_unknown_built_in_model_asks_for_an_upgrade():
    with pytest.raises(ModelError, match="newer"):
        builtin_model(3)


@pytest.mark.recompiles
def test_a_processor_without_vectors_decodes_the_same(tmp_path):
    samples = samples_of(photograph())
    (tmp_path / "stream").write_bytes(encoded(samples, visual=True).stream)
    script = (
        "import sys; from blindpress.codec.models import builtin; from blindpress.codec.stages import chain\n"
        "from blindpress.format.shape import Shape; from blindpress.codec.stages.stage import Job\n"
        "stream, model = open('stream', 'rb').read(), builtin.builtin_model()\n"
        "for cut in (None, 1024):\n"
        "    job = Job(model, Shape(1, 96, 128, 3, 8), [])\n"
        "    sys.stdout.buffer.write(chain.decode(job, stream[:cut], whole=not cut))"
    )
    variables = os.environ | {"NUMBA_CPU_NAME": "generic"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=variables)
    whole, shrunk = np.frombuffer(output, np.uint8).reshape(2, *samples.shape)
    np.testing.assert_array_equal(whole, samples)
    assert abs(shrunk.astype(int) - decoded((tmp_path / "stream").read_bytes()[:1024], samples)).max() <= 1


@pytest.mark.parametrize("size", [(96, 128), (256, 2560)])
def test_the_exact_picture_is_the_shrunk_one_but_for_rounding(size):
    samples = photograph(*size)[None]
    layered = chain.encode(samples, MODEL, Request(255, visual=True, limit=samples.size // 40))
    content = layered.head + layered.stream[: layered.points[-1]]
    job = Job(MODEL, shape_of(samples), [])
    assert abs(chain.exact_picture(job, content).astype(int) - chain.decode(job, content, whole=False)).max() <= 1
