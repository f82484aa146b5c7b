"""A sender with the public key can seal any header and layers, and a provider can write any table."""

import contextlib
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import second_reader as second
from image_files import png
from jpegs import by_pillow
from pictures import photograph

import blindpress
from blindpress import imagefiles
from blindpress.crypto.sealing import Readers, new_seal
from blindpress.format.container import Index, join, split
from blindpress.format.header import Kept
from blindpress.format.shape import Shape
from blindpress.owner.preamble import Kind, Preamble

PIXELS = photograph(60, 80, top=200, left=300)


def sent(blob, key, contents=None, **changes):
    """Sealed again for the public key alone, with another header or other contents."""
    index = Index.parse(blob)
    header, seal = new_seal(replace(index.header, **changes), Readers(None, (key.recipient,)))
    index, contents = replace(index, header=header), contents or second.unseal(second.parse(blob), key.secret)
    layers = [seal.seal(content, index.seal_number(n), index.grades[n]) for n, content in enumerate(contents)]
    return join(header, index.grades, layers)


def kept_bytes(data):
    return [Preamble(Kind.KEPT_BYTES, size=len(data)).to_bytes() + data]


@pytest.mark.parametrize("shape", [(1, 7, 9, 3), (1, 120, 160, 3), (5, 60, 80, 1)])
def test_kept_bytes_give_their_own_picture_whatever_the_header_says(key, encrypt_bytes, shape):
    blob = sent(encrypt_bytes(png(PIXELS), keep_bytes=True), key, shape=Shape(*shape, 8))
    assert np.array_equal(blindpress.decrypt(blob, key), PIXELS)
    assert np.array_equal(imagefiles.read(blindpress.decrypt_file(blob, key, format="tiff")).samples[0], PIXELS)


def test_a_small_shape_in_the_header_does_not_get_a_large_picture_past_the_limit(key, encrypt_bytes, monkeypatch):
    small = encrypt_bytes(png(PIXELS[:9, :9]), keep_bytes=True)
    blobs = [sent(small, key, kept_bytes(data)) for data in (png(PIXELS), by_pillow(PIXELS))]
    assert all(blindpress.decrypt(blob, key).shape == PIXELS.shape for blob in blobs)
    monkeypatch.setenv("BLINDPRESS_MAX_PIXELS", "1000")
    for blob in blobs:
        with pytest.raises(blindpress.Error, match="BLINDPRESS_MAX_PIXELS"):
            blindpress.decrypt(blob, key)


def test_a_file_is_refused_if_it_offers_a_lossless_shrink_that_would_destroy_it(key):
    blob = blindpress.encrypt(PIXELS, key)
    assert np.array_equal(blindpress.decrypt(sent(blob, key), key), PIXELS)
    lie = sent(blob, key, kept=Kept(1, len(Index.parse(blob).grades) - 1))
    with pytest.raises(blindpress.DamagedError, match="no loss"):
        blindpress.decrypt(lie, key)
    with pytest.raises(second.Rejected, match="kept bytes"):
        second.read(lie, key.secret)


@pytest.mark.parametrize("layer", [0, 1, -1])
@pytest.mark.parametrize("length", [10**9, 2**63 - 1])
def test_a_length_in_the_table_takes_no_memory_until_the_file_has_it(
    key, encrypt_bytes, command, tmp_path, layer, length
):
    index, layers = split(encrypt_bytes(png(PIXELS), keep_bytes=True))
    lengths = list(index.lengths)
    lengths[layer] = length
    (tmp_path / "a.png.bp").write_bytes(blob := replace(index, lengths=tuple(lengths)).to_bytes() + b"".join(layers))
    tracemalloc.start()
    try:
        for line in ("verify a.png.bp -k key", "compress a.png.bp -o b.bp --psnr 20", "rekey a.png.bp -k key -o c.bp"):
            assert command(line).status == 1
        assert command("decrypt a.png.bp -k key -o a.png --salvage").status == (layer == 0)
        for options in ({"salvage": True}, {"frames": 0}, {"fit": 70}):
            with contextlib.suppress(blindpress.DamagedError):
                blindpress.decrypt(blob, key, **options)
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()
