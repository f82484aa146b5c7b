"""Every release reads the vectors of every earlier one."""

import hashlib

import pytest
import second_reader as second
from vector_sets import SETS, vectors_in

from blindpress.codec.stages.chain import LAST, STAGES
from blindpress.format.header import DEPTHS, SCHEMES, SLOT_BYTES

VECTORS = vectors_in(*SETS)
SOUND = [vector for vector in VECTORS if not vector.error and not vector.options]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: f"{vector.folder.name}/{vector.name}")
def test_a_vector_gives_what_its_manifest_says(vector):
    assert vector.samples or vector.bytes or vector.picture or vector.error
    vector.check(threads=1)
    vector.check(threads=3)


def test_the_vectors_cover_the_format():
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
            assert not (content.source and vector.bytes) or hashlib.sha256(content.source).hexdigest() == vector.bytes
    assert kinds == set(range(4))
