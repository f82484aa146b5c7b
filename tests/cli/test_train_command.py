import re
from pathlib import Path

import numpy as np
import pytest
from families import family
from PIL import Image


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
