import zlib

import numpy as np
import pytest

from blindpress.errors import DamagedError
from blindpress.format.deflate import OverlongError, inflate

PLAIN = np.random.default_rng(0).integers(0, 9, 100_000, np.uint8).tobytes()
STREAM = zlib.compress(PLAIN, wbits=-15)


@pytest.mark.parametrize("size", [1000, len(STREAM)])
def test_a_stream_in_any_chunks_gives_its_content(size):
    chunks = [STREAM[at : at + size] for at in range(0, len(STREAM), size)]
    assert b"".join(inflate(chunks, len(PLAIN), "it")) == PLAIN


def test_nothing_past_the_limit_is_given():
    given = []
    with pytest.raises(OverlongError):
        given.extend(inflate([STREAM], len(PLAIN) - 1, "it"))
    assert 0 < len(b"".join(given)) < len(PLAIN)


@pytest.mark.parametrize("chunks", [[], [STREAM[:-1]], [b"\xff" + STREAM], [STREAM + b"\0"], [STREAM, b"\0"]])
def test_anything_but_one_complete_stream_is_damaged(chunks):
    with pytest.raises(DamagedError, match="the notes can't be inflated"):
        list(inflate(chunks, len(PLAIN), "the notes"))


def test_padding_may_be_allowed():
    assert b"".join(inflate([STREAM + b"\0", b"\0"], len(PLAIN), "it", padded=True)) == PLAIN
