"""The pages in docs/format are enough: decoders written from them read the vectors."""

import hashlib
import io

import numpy as np
import pytest
import safetensors.numpy
import second_reader as second
from second_decoder import decode
from vector_sets import BUILT_IN, SETS, arguments_of, digest_of, vectors_in

NEED_METADATA = ("bool", "int64", "png", "tiff", "dicom", "page", "pin", "mask")  # which no second decoder reads
SLOW = ("thumbnail", "thumbnail-int16", "thumbnail-jpeg", "two-tiles-down")  # in plain Python


def is_long(vector):
    """Of an earlier set, a few are enough to keep the second decoder's code for it working."""
    return (
        vector.name in SLOW if vector.folder == SETS[-1] else not vector.name.startswith(("rgb", "jpeg-shrunk", "pq"))
    )


VECTORS = [
    pytest.param(vector, marks=[pytest.mark.long] * is_long(vector))
    for vector in vectors_in(*SETS)
    if not (vector.error or vector.options.keys() - {"region"} or vector.passphrase)
    and (vector.bytes or not vector.name.startswith(NEED_METADATA))
    and not (vector.bytes and vector.name.startswith("heic"))  # The source's own bytes check HEVC's syntax.
]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: f"{vector.folder.name}/{vector.name}")
def test_both_decoders_give_the_same(vector):
    secret, model = second.secret_key((vector.folder / vector.key).read_text()), None
    if vector.model:
        model = safetensors.numpy.load(second.read((vector.folder / vector.model).read_bytes(), secret).source)
    found = decode(vector.blob, secret, BUILT_IN, model)
    if vector.bytes:
        assert hashlib.sha256(found).hexdigest() == vector.bytes
    elif isinstance(found, bytes):
        assert digest_of(np.load(io.BytesIO(found))) == vector.samples
    elif vector.samples:
        dtype, size, _ = vector.samples.split()
        assert digest_of(found.astype(dtype).reshape([int(n) for n in size.split("x")])) == vector.samples
    elif vector.source:
        vector.check_promises(found[0].squeeze())
    else:  # The metadata holds a JPEG's orientation, and the range that a deep picture is clipped to.
        expected = np.load(vector.folder / vector.picture)
        found = found[:, *arguments_of(vector.options).get("region", ())]
        found = (np.rot90(found[0], -1) if vector.name == "jpeg-shrunk" else found).reshape(expected.shape)
        low, high = (expected.min((0, 1)), expected.max((0, 1))) if expected.itemsize > 1 else (-128, 255)
        assert np.abs(found.astype(int).clip(low, high) - expected).max() <= 1
