"""Every release reads the vectors of every earlier one."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
import second_reader as second
from vector_sets import SETS, built_in_digests, vectors_in

from blindpress.codec.stages.chain import LAST, STAGES
from blindpress.format.header import DEPTHS, SCHEMES, SLOT_BYTES

ROOT = Path(__file__).parents[2]
VECTORS = vectors_in(*SETS)
SOUND = [vector for vector in vectors_in(SETS[-1]) if not vector.error and not vector.options]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: f"{vector.folder.name}/{vector.name}")
def test_a_vector_gives_what_its_manifest_says(vector):
    assert vector.samples or vector.bytes or vector.picture or vector.source or vector.error
    vector.check(threads=1)
    vector.check(threads=3)


def test_a_built_in_model_never_changes():
    """The vectors' results alone would miss a change to the post filter or the estimates."""
    assert built_in_digests()["1"].startswith("8c662fb02dab96ed")
    for listed in (ROOT / "tests/vectors").glob("*/built-in.json"):
        assert json.loads(listed.read_text()).items() <= built_in_digests().items()


@pytest.mark.parametrize("released", ["2", "3"])
def test_a_released_set_is_never_written_again(released):
    command = [sys.executable, "-m", "tests.vectors.write", f"tests/vectors/{released}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1 and "never changes" in done.stderr


def test_the_newest_vectors_cover_the_format():
    files = {vector.name: second.parse(vector.blob) for vector in SOUND}
    states = {(file.scheme, file.marks[-1] == second.WHOLE) for file in files.values()}
    assert len(states) == 2 * len(SCHEMES)
    assert len({file.sample_type for file in files.values()}) == len(DEPTHS)
    assert {kind for file in files.values() for kind, _ in file.slots} == set(SLOT_BYTES)
    assert {stage for vector in SOUND if vector.model for stage in vector.load_model().stages} == {*STAGES, LAST}
    kinds = set()
    for vector in SOUND:
        if files[vector.name].scheme == 0:
            content = second.read(vector.blob, vector.load_key().secret)
            kinds.add(content.kind)
            assert (content.kind == 6) == vector.name.startswith("heic"), vector.name
            assert not (content.source and vector.bytes) or hashlib.sha256(content.source).hexdigest() == vector.bytes
    assert kinds == set(range(7))
    assert {file.version for file in files.values()} == {int(SETS[-1].name)}
    assert {file.measure for file in files.values()} == {0, 1, 2}
    assert {(bool(file.kept[0]), file.kept[0] < file.kept[1]) for file in files.values() if file.kept} >= {
        (False, False), (False, True), (True, True),
    }  # fmt: skip
    last = {(file.filtered, bool(file.grades[-1].estimates), file.grades[-1].bound) for file in files.values()}
    assert last >= {(True, True, None), (True, False, None), (False, True, 1), (False, False, 1)}
