"""Finding the old files whose stated quality is wrong."""

import io
from pathlib import Path

import pytest
from pictures import photograph
from PIL import Image
from vector_sets import SETS, vectors_in

import blindpress
from blindpress.format.container import Index
from blindpress.owner.opening import Opener
from blindpress.owner.true_quality import is_overrated

HERE = Path(__file__).parent
# A JPEG of `hard_pictures.stars` (256 by 384, seed 6), as release 0.2.0 encrypted it.
STARS = (HERE / "stars-format-2.bp").read_bytes()
STARS_KEY = blindpress.Key.load(HERE.parent / "vectors/2/owner.key")


def overrated(blob, key, *counts, model=None):
    return is_overrated(io.BytesIO(blob), Opener(key, lambda _: model), counts)


def stated_layers(blob, quality):
    return len(Index.parse(blindpress.compress(blob, quality=quality)).grades)


def test_an_old_star_field_is_overrated_as_the_reference_measure_finds(tmp_path):
    reference = pytest.importorskip("ssimulacra2", reason="the ssimulacra2 package is missing")
    assert Index.parse(STARS).header.version == 2
    for name, blob in {"source": STARS, "shrunk": blindpress.compress(STARS, quality=60)}.items():
        Image.fromarray(blindpress.decrypt(blob, STARS_KEY)).save(tmp_path / f"{name}.png")
    assert reference.compute_ssimulacra2(tmp_path / "source.png", tmp_path / "shrunk.png") < 20
    assert overrated(STARS, STARS_KEY, stated_layers(STARS, 60))


def test_a_right_estimate_stands(key):
    blob = blindpress.encrypt(photograph(240, 900), key)
    assert not overrated(blob, key, stated_layers(blob, 80), stated_layers(blob, 50))


@pytest.mark.slow
def test_every_kind_of_source_is_compared_with_its_own_picture():
    """A fine layer would fail if the two were in different colours or layouts."""
    sound = [vector for vector in vectors_in(*SETS) if not (vector.error or vector.options or vector.passphrase)]
    fine = [vector for vector in sound if max(Index.parse(vector.blob).marks[:-1], default=0) >= 90]
    assert len(fine) > 80
    found = []
    for vector in fine:
        index = Index.parse(vector.blob)
        if overrated(vector.blob, vector.load_key(), len(index.grades) - 1, model=vector.load_model()):
            found.append((index.header.version, vector.name))
    assert found == [(2, "jpeg-ycck")]  # It states 97 for a picture that format 3 measures at 83.
