"""The pages in docs/format are enough: decoders written from them read the vectors."""

import hashlib
import io
import json

import numpy as np
import pytest
import safetensors.numpy
import second_decoder
import second_examples
import second_jpeg
import second_reader as second
import second_scrambled
from vector_sets import SETS, digest_of, vectors_in

from blindpress.codec.models.builtin import path_of

BUILT_IN = safetensors.numpy.load_file(path_of(1))
NEED_METADATA = ("bool", "int64", "png", "tiff", "dicom", "page", "pin")  # which no second decoder reads
VECTORS = [
    vector
    for vector in vectors_in(*SETS)
    if not (vector.error or vector.options or vector.passphrase or vector.name.startswith(NEED_METADATA))
]


def patchwise(cursor, shape, dtype, model, base, whole):
    return second_scrambled.stage(cursor, shape, dtype, model, BUILT_IN)


STAGES = {
    "atoms": patchwise,
    "codewords": patchwise,
    "examples": second_examples.examples,
    "planes": second_decoder.planes,
    "exact": second_decoder.exact,
}


def decode(blob, secret, model):
    """The source's bytes, or samples of shape (frames, height, width, channels)."""
    file, described = second.parse(blob), json.loads(model["model"].tobytes())
    dtype, whole = (None, "uint8", "int8", "uint16", "int16")[file.sample_type], file.marks[-1] == second.WHOLE
    if file.scheme:
        return second_scrambled.decode(file, secret, dtype, model, described["settings"]["variant"], BUILT_IN)
    content = second.read(blob, secret)
    stream = b"".join(content.stream)
    if content.source is not None:
        return content.source
    if content.kind == 3 and whole:
        return second_jpeg.rebuild(stream, file.shape, file.version, BUILT_IN, content.metadata)
    if content.kind == 3:
        return second_jpeg.decode(stream, file.shape, file.version, BUILT_IN)
    cursor, picture = second.Cursor(stream), None
    for name in described["stages"]:
        picture = STAGES[name](cursor, file.shape, dtype, model, picture, whole)
    return picture


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector.name)
def test_both_decoders_give_the_same(vector):
    secret, model = second.secret_key((vector.folder / vector.key).read_text()), BUILT_IN
    if vector.model:
        model = safetensors.numpy.load(second.read((vector.folder / vector.model).read_bytes(), secret).source)
    found = decode(vector.blob, secret, model)
    if vector.bytes:
        assert hashlib.sha256(found).hexdigest() == vector.bytes
    elif isinstance(found, bytes):
        assert digest_of(np.load(io.BytesIO(found))) == vector.samples
    elif vector.samples:
        dtype, size, _ = vector.samples.split()
        assert digest_of(found.astype(dtype).reshape([int(n) for n in size.split("x")])) == vector.samples
    else:  # The metadata holds a JPEG's orientation, and the range that a deep picture is clipped to.
        expected = np.load(vector.folder / vector.picture)
        found = (np.rot90(found[0], -1) if vector.name == "jpeg-shrunk" else found).reshape(expected.shape)
        low, high = (expected.min((0, 1)), expected.max((0, 1))) if expected.itemsize > 1 else (-128, 255)
        assert np.abs(found.astype(int).clip(low, high) - expected).max() <= 1
