"""The built-in chain: what it promises at every cut, and when whole."""

import hashlib
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from pictures import photograph, psnr
from PIL import Image, ImageDraw

from blindpress.codec import tiles
from blindpress.codec.models.builtin import builtin_model, path_of
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import chain, planes
from blindpress.codec.stages.stage import Job
from blindpress.errors import DamagedError, ModelError
from blindpress.format import ladder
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
    "unlike frames": lambda: np.stack([photograph(64, 64), noise((64, 64, 3)), np.zeros((64, 64, 3), np.uint8)]),
}


def samples_of(image):
    return np.array(image if image.ndim == 4 else np.atleast_3d(image)[None], order="C")


def peak_of(samples):
    return max(int(samples.max()) - int(samples.min()), 255)


def decoded(stream, samples, whole=False, threads=1):
    return chain.decode(stream, shape_of(samples), MODEL, whole=whole, threads=threads)


@pytest.mark.parametrize("name", IMAGES)
def test_every_cut_is_as_good_as_promised_and_the_whole_is_exact(name):
    samples = samples_of(IMAGES[name]())
    coded = chain.encode(samples, MODEL, peak_of(samples))
    np.testing.assert_array_equal(decoded(coded.stream, samples, whole=True), samples, strict=True)
    for cut, promised in zip(ladder.truncation_points(samples[..., 0].size), coded.errors, strict=False):
        assert cut < len(coded.stream)
        assert np.square(decoded(coded.stream[:cut], samples) - samples.astype(float)).mean((1, 2, 3)).max() <= promised


@pytest.mark.parametrize("name", ["photograph", "two tiles", "noise", "sixteen bits", "strong chequers"])
def test_lossy_layers_reach_42_db_and_2_bpp(name):
    samples = samples_of(IMAGES[name]())
    errors, pixels = chain.encode(samples, MODEL, peak_of(samples)).errors, samples[..., 0].size
    assert 10 * np.log10(peak_of(samples) ** 2 / errors[-1]) >= 42
    assert 8 * ladder.truncation_points(pixels)[len(errors) - 1] >= 2 * pixels


def test_a_photograph_takes_fewer_bytes_than_jpeg_2000():
    image = photograph(400, 600, top=0, left=0)
    stream = chain.encode(samples_of(image), MODEL, 255, limit=40_000).stream
    for bpp in (0.25, 1):
        theirs = peers.jpeg2000(image, bpp)
        ours = decoded(stream[: int(0.85 * len(theirs))], samples_of(image))
        assert psnr(image, ours[0]) > psnr(image, peers.decoded(theirs))


def test_the_post_filter_improves_a_photograph():
    samples = samples_of(photograph(192, 256))
    job = Job(MODEL, shape_of(samples), [], None, 1)
    stream = memoryview(planes.encode(job, samples, 255, 2000).stream)
    plain, filtered = (psnr(samples, planes.decode(replace(job, final=final), stream)[0]) for final in (False, True))
    assert filtered > plain + 0.3


def test_the_post_filter_improves_a_smooth_photograph_at_its_coarsest():
    samples = samples_of(np.asarray(Image.fromarray(photograph(64, 96)).resize((384, 256), Image.Resampling.LANCZOS)))
    job = Job(MODEL, shape_of(samples), [], None, 1)
    stream = memoryview(planes.encode(job, samples, 255, 200).stream)[:200]
    plain, filtered = (psnr(samples, planes.decode(replace(job, final=final), stream)[0]) for final in (False, True))
    assert filtered > plain + 0.2


def test_a_limit_gives_the_same_first_layers():
    samples = samples_of(photograph())
    whole, limited = (chain.encode(samples, MODEL, 255, limit=limit) for limit in (None, 1000))
    assert len(limited.stream) == max(cut for cut in ladder.truncation_points(96 * 128) if cut <= 1000)
    assert limited.errors == whole.errors[: len(limited.errors)]
    assert psnr(decoded(limited.stream, samples), decoded(whole.stream[: len(limited.stream)], samples)) == np.inf


def test_bytes_do_not_depend_on_threads():
    samples = samples_of(photograph(40, 1700))
    one, three = (chain.encode(samples, MODEL, 255, threads=threads) for threads in (1, 3))
    assert (one.stream, one.errors) == (three.stream, three.errors)
    np.testing.assert_array_equal(decoded(one.stream[:3000], samples), decoded(one.stream[:3000], samples, threads=3))


def test_every_cut_of_woven_tiles_gives_each_its_share():
    random = np.random.default_rng(0)
    ends = np.cumsum(random.integers(0, 200, (4, 6)) * (random.random((4, 6)) < 0.6), 1)
    strands = [tiles.TileStream(random.bytes(int(row[-1])), row) for row in ends]
    stream, shares = tiles.interleave(strands, range(10_000))
    for cut, lengths in enumerate(shares):
        parts, _ = tiles.deinterleave(memoryview(stream)[:cut], 4)
        assert parts == [strand.stream[:length] for strand, length in zip(strands, lengths, strict=True)]
    assert tiles.deinterleave(memoryview(stream + b"more"), 4) == ([strand.stream for strand in strands], len(stream))


@pytest.mark.parametrize("name", ["grey", "two tiles", "strong chequers"])
def test_any_stream_gives_a_picture_or_our_error(name):
    samples, random = samples_of(IMAGES[name]()), np.random.default_rng(0)
    stream = np.frombuffer(chain.encode(samples, MODEL, 255).stream, np.uint8)
    for changed in [
        stream[:0],
        stream * 0,
        stream | 255,
        *(stream ^ (random.random(len(stream)) < 0.01) for _ in range(9)),
    ]:
        assert decoded(changed.tobytes(), samples).shape == samples.shape
        with pytest.raises(DamagedError):
            decoded(changed.tobytes(), samples, whole=True)


@pytest.mark.parametrize(
    "change",
    [
        {"stages": ("planes",)},
        {"stages": ("os", "exact")},
        {"arrays": {}},
        {"arrays": MODEL.arrays | {"planes.rates": np.zeros(2, np.int32)}},
        {"arrays": MODEL.arrays | {"planes.weights": np.zeros(5, np.int16)}},
        {"arrays": MODEL.arrays | {"filter.0.taps": MODEL.arrays["filter.0.taps"] + np.int8(1)}},
    ],
)
def test_a_malformed_model_is_refused(change):
    model = type(MODEL)(**{"scheme": "sealed", "stages": MODEL.stages, "arrays": MODEL.arrays} | change)
    with pytest.raises(ModelError):
        chain.encode(samples_of(photograph()), model, 255)


def test_an_unknown_built_in_model_asks_for_an_upgrade():
    with pytest.raises(ModelError, match="newer"):
        builtin_model(2)


def test_the_built_in_model_never_changes():
    assert hashlib.sha256(path_of(1).read_bytes()).hexdigest()[:16] == "8c662fb02dab96ed"


def test_a_processor_without_vectors_decodes_the_same(tmp_path):
    samples = samples_of(photograph())
    (tmp_path / "stream").write_bytes(chain.encode(samples, MODEL, 255).stream)
    script = (
        "import sys; from blindpress.codec.models import builtin; from blindpress.codec.stages import chain\n"
        "from blindpress.format.shape import Shape\n"
        "stream, model = open('stream', 'rb').read(), builtin.builtin_model()\n"
        "for cut in (None, 1024):\n"
        "    sys.stdout.buffer.write(chain.decode(stream[:cut], Shape(1, 96, 128, 3, 8), model, whole=not cut))"
    )
    variables = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=variables)
    whole, shrunk = np.frombuffer(output, np.uint8).reshape(2, *samples.shape)
    np.testing.assert_array_equal(whole, samples)
    assert abs(shrunk.astype(int) - decoded((tmp_path / "stream").read_bytes()[:1024], samples)).max() <= 1
