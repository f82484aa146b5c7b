"""The ways to ask for less: a quality, a size on screen, a bound on the error, a part; and what kept bytes allow."""

from dataclasses import replace

import numpy as np
import pytest
from pictures import photograph, psnr
from PIL import Image

import blindpress
from blindpress.codec.bitplane import scan
from blindpress.errors import UsageError
from blindpress.format.container import Index, join, split


def reduced(pixels, side):
    size = [round(length * side / max(pixels.shape)) for length in pixels.shape[1::-1]]
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS))


@pytest.fixture(scope="module")
def large():
    """Large enough for a thumbnail."""
    strip = np.hstack([photograph(136, 600, top=top, left=0) for top in (0, 260)])[:, :1030]
    return np.asarray(Image.fromarray(strip).resize((2570, 272), Image.Resampling.LANCZOS))


@pytest.fixture(scope="module", params=["array", "jpeg"])
def large_file(request, large, key, tmp_path_factory):
    """Its pixels, and its encrypted file."""
    if request.param == "array":
        return large, blindpress.encrypt(large, key)
    Image.fromarray(large).save(path := tmp_path_factory.mktemp("large") / "a.jpg", quality=90)
    return np.asarray(Image.open(path)), blindpress.encrypt(path, key)


@pytest.fixture
def fields_decoded(monkeypatch):
    """The number of cells in each field that is decoded from now on."""
    cells, decode = [], scan.decode
    monkeypatch.setattr(
        scan, "decode", lambda c, field, x: cells.append(np.prod(field.grids[0])) or decode(c, field, x)
    )
    return cells


@pytest.fixture(scope="module")
def webp(tmp_path_factory):
    """A source that only its own bytes give back, with room for layers that look good."""
    Image.fromarray(photograph(400, 600, top=0, left=0)).save(
        path := tmp_path_factory.mktemp("webp") / "a.webp", quality=99
    )
    return path


@pytest.mark.parametrize("tune", ["visual", "psnr"])
def test_a_quality_is_near_the_true_score(tune, key, tmp_path):
    reference = pytest.importorskip("ssimulacra2", reason="the ssimulacra2 package is missing")
    pixels = photograph(400, 600, top=0, left=0)
    blob = blindpress.encrypt(pixels, key, tune=tune)
    Image.fromarray(pixels).save(tmp_path / "source.png", compress_level=0)
    for quality in (50, 70, 80):
        small = blindpress.compress(blob, quality=quality)
        Image.fromarray(blindpress.decrypt(small, key)).save(tmp_path / "shrunk.png", compress_level=0)
        score = reference.compute_ssimulacra2(tmp_path / "source.png", tmp_path / "shrunk.png")
        assert quality <= blindpress.info(small)["quality"] <= quality + 6
        assert score == pytest.approx(blindpress.info(small)["quality"], abs=6)


@pytest.mark.parametrize("contrast", [1, 0.25])
def test_the_previews_of_a_large_smooth_picture_look_good(contrast, key, tmp_path):
    reference = pytest.importorskip("ssimulacra2", reason="the ssimulacra2 package is missing")
    small = Image.fromarray((photograph(400, 600, top=0, left=0) * contrast).astype(np.uint8))
    pixels = np.asarray(small.resize((2562, 1708), Image.Resampling.BICUBIC))
    blob = blindpress.encrypt(pixels, key, quality=85)
    for side in (256, 500):
        Image.fromarray(reduced(pixels, side)).save(tmp_path / "source.png", compress_level=0)
        Image.fromarray(blindpress.decrypt(blob, key, fit=side)).save(tmp_path / "preview.png", compress_level=0)
        assert reference.compute_ssimulacra2(tmp_path / "source.png", tmp_path / "preview.png") >= 60


def test_colour_is_tuned_for_the_eye_and_grey_for_psnr(key):
    for pixels, usual in (photograph(), "visual"), (photograph(grey=True), "psnr"):
        tables = {
            tune: Index.parse(blindpress.encrypt(pixels, key, tune=tune)).grades for tune in (None, "visual", "psnr")
        }
        assert tables[None] == tables[usual] and tables["visual"] != tables["psnr"]
    with pytest.raises(UsageError, match="tuning"):
        blindpress.encrypt(photograph(), key, tune="ssim")


def test_a_file_with_no_estimates_gets_its_quality_from_its_psnr(key):
    face = blindpress.encrypt(photograph(192, 168, grey=True), key)
    assert not Index.parse(face).header.estimates
    assert 36 <= Index.parse(blindpress.compress(face, quality=70)).marks[-1] / 2 <= 37.5


@pytest.mark.parametrize("side", [64, 256, 400, 1000, 1600])
def test_a_preview_has_its_size_and_needs_only_the_first_bytes(side, large_file, key):
    pixels, blob = large_file
    needed = blindpress.bytes_needed(blob[:8192], fit=side)
    preview = blindpress.decrypt(blob[:needed], key, fit=side)
    assert psnr(reduced(pixels, side), preview) > 26 and needed < len(blob) * 0.6
    np.testing.assert_array_equal(blindpress.decrypt(blindpress.compress(blob, fit=side), key, fit=side), preview)
    with pytest.raises(blindpress.DamagedError, match="cut short"):
        blindpress.decrypt(blob[: needed - 1], key, fit=side)


def test_a_thumbnail_takes_one_layer_and_no_work_at_full_size(large_file, key, fields_decoded):
    _, blob = large_file
    assert blindpress.info(blindpress.compress(blob, fit=256))["layers"] == 1
    blindpress.decrypt(blob, key, fit=256)
    assert sum(fields_decoded) == 5 * 41


def test_fit_never_enlarges(key):
    assert blindpress.decrypt(blindpress.encrypt(photograph(), key), key, fit=5000).shape == photograph().shape


@pytest.mark.parametrize("target", [{}, {"quality": 60}, {"psnr": 45}])
def test_a_region_is_that_part_of_the_picture_and_takes_only_its_tiles(target, large_file, key, fields_decoded):
    _, blob = large_file
    small, region = blindpress.compress(blob, **target) if target else blob, np.s_[40:200, 800:1200]
    part = blindpress.decrypt(small, key, region=region)
    assert len(fields_decoded) == 2 or not target  # the thumbnail, and one tile of four; a whole JPEG is rebuilt
    np.testing.assert_array_equal(part, blindpress.decrypt(small, key)[region])


def test_a_frame_takes_only_its_own_tiles(key, fields_decoded):
    volume = np.stack([photograph(48, 40, top=20 * n, grey=True) for n in range(6)])[..., None] * np.uint16(9)
    blob = blindpress.encrypt(volume, key)
    np.testing.assert_array_equal(blindpress.decrypt(blob, key, frames=4), volume[4], strict=True)
    assert len(fields_decoded) == 1
    np.testing.assert_array_equal(blindpress.decrypt(blob, key), volume, strict=True)


@pytest.mark.parametrize("seed", range(16))
def test_no_sample_is_ever_past_its_bound(seed, key):
    random = np.random.default_rng(seed)
    limits = np.iinfo(("uint8", "int8", "uint16", "int16")[seed % 4])
    shape = (
        random.choice([1, 1, 3]),
        random.integers(1, 70),
        random.choice([1, 33, 90, 800]),
        random.choice([1, 2, 3, 5]),
    )
    smooth = photograph(int(shape[1]), int(shape[2]), grey=True)[..., None] * random.choice([1, limits.max / 100])
    noise = random.standard_t(2, shape) * random.choice([0.3, 3, limits.max / 30])
    samples = (limits.min + smooth + noise).clip(limits.min, limits.max).astype(limits.dtype)
    blob = blindpress.encrypt(samples, key, tune=("psnr", "visual")[seed // 4 % 2], threads=1)
    for bound in (0, 1, 2, 4, 13, 200, 5000):
        small = blindpress.compress(blob, max_error=bound)
        error = abs(blindpress.decrypt(small, key, threads=1) - samples.astype(int)).max()
        assert error <= blindpress.info(small)["max_error"] <= bound


@pytest.mark.parametrize("grey", [False, True])
def test_every_size_up_to_whole_is_filled(grey, key):
    pixels = photograph(400, 600, top=0, left=0, grey=grey)
    blob = blindpress.encrypt(pixels, key)
    for size in np.geomspace(0.1 * 400 * 600 / 8, len(blob), 300).astype(int).tolist():
        assert 0.85 * size <= len(blindpress.compress(blob, max_bytes=size)) <= size
    assert len(blindpress.compress(blob, max_error=4)) < len(blindpress.compress(blob, max_error=1)) < 0.8 * len(blob)


@pytest.mark.parametrize(
    ("floor", "fact", "least"), [("quality=70", "quality", 70), (35, "psnr", 35), ("error=4", "max_error", 4)]
)
def test_a_floor_of_any_kind_holds(floor, fact, least, key):
    blob = blindpress.encrypt(photograph(150, 200), key, floor=floor)
    with pytest.raises(blindpress.TargetError, match="floor") as miss:
        blindpress.compress(blob, max_bytes=300)
    assert least <= blindpress.info(miss.value.nearest)[fact] <= least * 1.08
    assert blindpress.compress(blob, quality=5) == blindpress.compress(blob, fit=16) == miss.value.nearest
    index, layers = split(miss.value.nearest)
    with pytest.raises(blindpress.DamagedError, match="below its floor"):
        blindpress.decrypt(join(index.header, index.grades[:-1], layers[:-1]), key)


@pytest.mark.parametrize("change", [{"quality": 98}, {"side": 255}, {"max_error": 3}])
def test_a_provider_cannot_change_what_a_layer_says(change, key):
    index, layers = split(blindpress.compress(blindpress.encrypt(photograph(), key), quality=20))
    with pytest.raises(blindpress.DamagedError):
        blindpress.decrypt(join(index.header, [*index.grades[:-1], index.grades[-1]._replace(**change)], layers), key)


def test_kept_bytes_grow_by_a_quarter_and_a_provider_can_take_that_back(webp, key):
    data, blob = webp.read_bytes(), blindpress.encrypt(webp, key)
    assert 1.2 * len(data) < len(blob) <= 1.25 * len(data) + 200
    assert blindpress.info(blindpress.compress(blob, max_bytes=len(data) // 3))["quality"] >= 50
    verbatim = blindpress.compress(blob, max_bytes=len(blob) - 1)
    assert verbatim == blindpress.compress(blob, max_error=0) and len(verbatim) <= 1.02 * len(data) + 200
    assert (
        blindpress.decrypt_file(verbatim, key)
        == blindpress.decrypt_file(blindpress.rekey(verbatim, key, key), key)
        == data
    )
    assert blindpress.decrypt(verbatim, key, max_bytes=len(data) // 40).shape == (400, 600, 3)
    with pytest.raises(blindpress.TargetError, match="can't be shrunk"):
        blindpress.compress(verbatim, bpp=0.1)


def test_only_all_the_middle_layers_can_be_left_out(webp, key):
    index, layers = split(blindpress.encrypt(webp, key))
    thumbnail, lossy = index.header.kept
    for count in set(range(lossy)) - {thumbnail}:
        with pytest.raises(blindpress.DamagedError):
            blindpress.decrypt_file(
                join(index.header, [*index.grades[:count], index.grades[-1]], [*layers[:count], layers[-1]]), key
            )
    header = replace(index.header, kept=index.header.kept._replace(thumbnail=lossy - 1))
    with pytest.raises(blindpress.Error):
        blindpress.decrypt_file(
            join(header, index.grades[: lossy - 1] + index.grades[-1:], layers[: lossy - 1] + layers[-1:]), key
        )


@pytest.mark.parametrize("options", [{"floor": "whole"}, {"floor": 60}, {"quality": 30}])
def test_layers_that_could_never_be_used_are_not_stored(options, key, tmp_path):
    Image.fromarray(photograph(400, 600, top=0, left=0)).save(
        path := tmp_path / "a.webp", quality=options.get("quality", 99)
    )
    blob = blindpress.encrypt(path, key, floor=options.get("floor"))
    assert blindpress.info(blob)["verbatim"] and len(blob) <= 1.02 * path.stat().st_size + 200
    assert blindpress.decrypt_file(blob, key) == path.read_bytes()


def test_the_commands_say_that_a_picture_with_no_useful_layers_cant_be_shrunk(command):
    Image.fromarray(photograph(400, 600, top=0, left=0)).save("a.webp", quality=30)
    assert "can't be shrunk" not in command("encrypt a.webp -k key -o guarded.bp --floor whole").err
    assert "can't be shrunk" in command("encrypt a.webp -k key -o store/").err
    shrinking = command("compress store -o smaller --bpp 0.1")
    assert shrinking.status == 0 and "1 file: stored verbatim, and can't be shrunk" in shrinking.err
    assert "can't be shrunk" not in command("compress store -o same --bpp 8").err


def test_two_targets_for_a_preview_are_refused_with_those_that_it_takes(key):
    with pytest.raises(UsageError) as refusal:
        blindpress.decrypt(blindpress.encrypt(photograph(), key), key, fit=32, bpp=1)
    assert "fit" in refusal.value.hint and "psnr" not in refusal.value.hint


def test_a_source_with_much_metadata_can_lose_every_layer_and_keep_its_name(key, tmp_path):
    exif = Image.Exif()
    exif[270] = np.random.default_rng(0).bytes(3000).hex()
    Image.fromarray(photograph(400, 600, top=0, left=0)).save(path := tmp_path / "a.webp", quality=100, exif=exif)
    blob = blindpress.encrypt(path, key)
    verbatim = blindpress.compress(blindpress.rekey(blob, key, key), max_error=0)
    assert blindpress.info(blob)["layers"] > blindpress.info(verbatim)["layers"] == 1
    assert blindpress.decrypt_file(blob, key) == blindpress.decrypt_file(verbatim, key) == path.read_bytes()
    with pytest.raises(blindpress.WrongKeyError):
        blindpress.decrypt_file(verbatim, blindpress.Key.generate())


def test_a_quality_on_encrypt_may_go_beyond_the_layers_of_a_whole_file(webp, key):
    best = max(grade.quality or 0 for grade in Index.parse(blindpress.encrypt(webp, key)).grades)
    small = blindpress.encrypt(webp, key, quality=best + 10)
    assert blindpress.info(small)["quality"] >= best + 10 and len(small) < 0.9 * webp.stat().st_size
    assert blindpress.info(blindpress.encrypt(webp, key, quality=50, floor="whole"))["psnr"] is None


@pytest.mark.parametrize("first", [{"quality": 95}, {"psnr": 60}, {"max_error": 1}])
def test_a_target_beyond_the_layers_leaves_kept_bytes_their_smaller_sizes(first, key, webp):
    blob = blindpress.encrypt(webp, key)
    assert blindpress.compress(blob, **first) == blob and len(blindpress.compress(blob, quality=50)) < len(blob) / 4


def test_the_commands_take_these_targets(command, webp):
    Image.fromarray(photograph(300, 400)).save("a.png")
    assert command(f"encrypt a.png {webp} -k key -o store --plain-names").status == 0
    assert "--max-error 0 would free" in command("compress store --quality 60 --dry-run").out
    assert "can't be shrunk again" in command("compress store --max-error 0 -o exact").err
    assert "--max-error 0 would free" in command("compress store --quality 95 -o fine").err
    for target in "--quality 60", "--fit 128", "--total 40kB", "--total 40kB --by psnr":
        assert command(f"compress store -o small --force {target}").status == 0
    assert command("decrypt store -k key -o back --fit 100 --format png").status == 0
    assert Image.open("back/a.png").size == (100, 75)
    assert "shrunk to quality 60" in command("encrypt a.png -k key -o a.bp --quality 60 --tune psnr").err
