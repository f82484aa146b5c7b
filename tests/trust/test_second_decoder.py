"""docs/format/planes.md is enough: a decoder written from it reads the vectors."""

import numpy as np
import pytest
import safetensors.numpy
import second_decoder
import second_reader as second
from vector_sets import SETS, digest_of, vectors_in

from blindpress.codec.builtin import path_of

MODEL = safetensors.numpy.load_file(path_of(1))
ARRAYS = ("rgb", "grey", "int8", "uint16", "int16", "five-channels", "two-tiles", "one-pixel")


@pytest.mark.parametrize(
    "vector", [each for each in vectors_in(*SETS) if each.name.startswith(ARRAYS)], ids=lambda vector: vector.name
)
def test_both_decoders_give_the_same_samples(vector):
    file, content = second.parse(vector.blob), second.read(vector.blob, vector.load_key().secret)
    dtype = ("uint8", "int8", "uint16", "int16")[file.sample_type - 1]
    (pixels,) = second_decoder.decode(b"".join(content.stream), file.shape, dtype, MODEL, file.marks[-1] == 255)
    pixels = pixels[..., 0] if file.shape[3] == 1 else pixels
    if vector.samples:
        assert digest_of(pixels) == vector.samples
    else:  # The metadata of a deep picture holds the range that it is clipped to.
        expected = np.load(vector.folder / vector.picture)
        assert np.abs(pixels.clip(expected.min((0, 1)), expected.max((0, 1))).astype(int) - expected).max() <= 1
