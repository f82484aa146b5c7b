import re
from contextlib import nullcontext
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import servers
from families import family
from PIL import Image
from PIL.PngImagePlugin import PngInfo


@pytest.fixture
def images(command):
    Path("faces").mkdir()
    for number, image in enumerate(images := family(12)):
        Image.fromarray(image).save(f"faces/{number}.png")
    return images


def test_train_shows_progress_prints_the_gain_and_says_to_keep_the_model(command, images):
    Path("faces/notes.txt").write_text("not an image")
    status, out, err = command("train faces -k key -o model")
    assert status == 0
    assert re.search(r"examples,planes,exact: 0\.\d\d of the built-in model's bytes .*, chosen", out)
    assert all(words in err for words in ("learning examples", "notes.txt: left out", "unreadable without it"))
    assert sorted(map(str, Path().iterdir())) == ["faces", "key", "model"]
    assert command("encrypt faces -k key --model model -o stored").status == 0
    assert command("decrypt stored -k key -o back").status == 0
    assert np.array_equal(Image.open("back/3.png"), images[3])


def test_copies_do_not_pass_for_a_gain(command):
    for number, image in enumerate(family(6, subjects=range(6))):
        for suffix in ("png", "bmp", "tif"):
            Image.fromarray(image).save(f"{number}.{suffix}")
    out = command(f"train {' '.join(map(str, Path().glob('?.*')))} -k key -o model").out
    assert "learned from 5 of the images, and set aside 1" in out
    assert min(map(float, re.findall(r"(\d\.\d\d) of the built-in", out))) > 0.8


def gain(out):
    return float(re.search(r"(\d\.\d\d) of the built-in model's bytes .*, chosen", out)[1])


def test_no_gain_is_claimed_for_jpegs_and_none_is_had(command):
    for number, image in enumerate(family(12)):
        Image.fromarray(image).save(f"{number}.jpg", quality=95)
    status, out, _ = command("train . --exclude key -k key -o model")
    assert (status, "no gain on these images: they are JPEG files" in out, "smaller" in out) == (0, True, False)
    command("encrypt 0.jpg -k key --model model -o with.bp")
    command("encrypt 0.jpg -k key -o without.bp")
    assert Path("with.bp").stat().st_size >= Path("without.bp").stat().st_size


def test_the_gain_is_for_the_files_that_use_the_model_and_the_rest_are_counted(command):
    for number, image in enumerate(family(30)):
        if number < 5:
            Path(f"{number}.jpg").write_bytes(imagecodecs.jpeg8_encode(image, lossless=True))
        else:
            Image.fromarray(image).save(f"{number}.jpg", quality=95)
    out = command("train . --exclude key -k key -o model").out
    assert gain(out) < 0.6
    assert "no gain on 25 of the 30 images" in out
    scrambled = command("train . --exclude key --exclude model -k key -o other --scheme projection --codewords 8").out
    assert "chosen" not in scrambled and "built-in model's bytes" in scrambled and "no gain" not in scrambled


def test_metadata_that_no_model_shrinks_counts_against_the_gain(command, images):
    Path("tagged").mkdir()
    for number, image in enumerate(images):
        (notes := PngInfo()).add_text("Comment", np.random.default_rng(number).bytes(4000).hex())
        Image.fromarray(image).save(f"tagged/{number}.png", pnginfo=notes)
    assert gain(command("train faces -k key -o plain").out) < 0.6
    assert gain(command("train tagged -k key -o model").out) > 0.85  # 4 kB of text, beside less than 1 kB of picture


@pytest.mark.parametrize("output", ["key/model", "/proc/model", "dangling", "blindpress+{url}/key/model"])
def test_an_unwritable_output_is_found_before_training(command, images, monkeypatch, output):
    Path("dangling").symlink_to("nowhere")
    monkeypatch.setenv("BLINDPRESS_TOKEN", servers.TOKEN)
    with servers.service(".") if "{url}" in output else nullcontext((None, None)) as (_, url):
        status, _, err = command(f"train faces -k key -o {(output := output.format(url=url))}")
    assert (status, output in err, "reading the images" in err) == (1, True, False)


def test_too_few_images_give_a_model_and_say_why_there_is_no_gain(command, images):
    status, out, err = command("train faces/0.png -k key -o model --scheme projection --codewords 8,4")
    assert (status, Path("model").exists()) == (0, True)
    assert "not measured" in out
    assert "too few images" in err
    assert "blindpress audit" in err


def test_a_missing_wrong_or_damaged_model_is_named(command, images):
    command("train faces/0.png -k key -o model")
    command("train faces/1.png -k key -o wrong")
    assert command("encrypt faces/2.png -k key --model model -o whole.bp").status == 0
    assert command("compress whole.bp --bytes 400 -o small.bp").status == 0
    damaged = bytearray(Path("model").read_bytes())
    damaged[-100] ^= 1
    Path("damaged").write_bytes(damaged)
    for option, cause in [
        ("", "is missing"),
        ("--model wrong", "was given"),
        ("--model damaged", "can't open the model"),
    ]:
        status, _, err = command(f"decrypt small.bp -k key -o back.png {option}")
        assert (status, cause in err, Path("back.png").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("faces -o key", 1, "already exists"),
        ("faces nowhere -o model", 1, "nowhere"),
        ("key -o model", 1, "no image to train on"),
        ("faces -o model --scheme projection --codewords lots", 2, "not a list of sizes"),
        ("faces -o model/", 2, "names a folder"),
        ("faces -o model --atoms 64", 2, "doesn't apply"),
    ],
)
def test_a_run_that_cannot_work_writes_nothing(command, images, arguments, status, cause):
    key = Path("key").read_bytes()
    result = command(f"train -k key {arguments}")
    assert (result.status, cause in result.err) == (status, True)
    assert (Path("model").exists(), Path("key").read_bytes()) == (False, key)
