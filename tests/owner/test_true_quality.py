"""The layers that a picture really needs, where its stated quality is wrong."""

import io
from pathlib import Path

import pytest
from pictures import photograph
from PIL import Image
from vector_sets import SETS, vectors_in

import blindpress
from blindpress.format.container import Index, truncate
from blindpress.owner.opening import Opener
from blindpress.owner.true_quality import layers_for_quality

HERE = Path(__file__).parent
# A JPEG of `hard_pictures.stars` (256 by 384, seed 6), as release 0.2.0 encrypted it.
STARS = (HERE / "stars-format-2.bp").read_bytes()
STARS_KEY = blindpress.Key.load(HERE.parent / "vectors/2/owner.key")


def layers(blob, key, quality, at_least=1, model=None):
    return layers_for_quality(io.BytesIO(blob), Opener(key, lambda _: model), quality, at_least)


def stated_layers(blob, quality):
    return len(Index.parse(blindpress.compress(blob, quality=quality)).grades)


@pytest.fixture
def stars_score(tmp_path):
    reference = pytest.importorskip("ssimulacra2", reason="the ssimulacra2 package is missing")
    Image.fromarray(blindpress.decrypt(STARS, STARS_KEY)).save(tmp_path / "source.png")

    def score(count):
        Image.fromarray(blindpress.decrypt(truncate(STARS, count), STARS_KEY)).save(tmp_path / "picture.png")
        return reference.compute_ssimulacra2(tmp_path / "source.png", tmp_path / "picture.png")

    return score


def test_an_old_star_field_gets_the_layers_that_it_needs_and_no_more(stars_score):
    assert Index.parse(STARS).header.version == 2
    stated = stated_layers(STARS, 60)
    assert stars_score(stated) < 20
    needed = layers(STARS, STARS_KEY, 60, at_least=stated)
    assert stars_score(needed) >= 50
    assert stars_score(needed - 1) < 60
    assert layers(STARS, STARS_KEY, 60) == needed


def test_it_gives_no_fewer_layers_than_it_must_and_no_more_than_there_are():
    every_layer = len(Index.parse(STARS).grades)
    assert layers(STARS, STARS_KEY, 0, at_least=every_layer - 1) == every_layer - 1
    assert layers(STARS, STARS_KEY, 0, at_least=every_layer) == every_layer
    assert layers(STARS, STARS_KEY, 110) == every_layer


def test_a_right_estimate_stands(key):
    blob = blindpress.encrypt(photograph(240, 900), key)
    stated = stated_layers(blob, 70)
    assert layers(blob, key, 70, at_least=stated) == stated
    assert stated - 2 <= layers(blob, key, 70) <= stated


@pytest.mark.slow
def test_every_kind_of_source_is_compared_with_its_own_picture():
    """A layer of 45 dB would fail if the two were in different colours or layouts."""
    sound = [vector for vector in vectors_in(*SETS) if not (vector.error or vector.options or vector.passphrase)]
    fine = [vector for vector in sound if max(Index.parse(vector.blob).marks[:-1], default=0) >= 90]
    assert len(fine) > 80
    for vector in fine:
        needed = layers(vector.blob, vector.load_key(), 50, model=vector.load_model())
        assert needed < len(Index.parse(vector.blob).grades), vector.name
