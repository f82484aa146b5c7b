"""The kernels of `planes`, each against a plain reference."""

import numpy as np
import pytest
from pictures import photograph
from scipy.fft import dctn

from blindpress.codec.bitplane import learning, scan
from blindpress.codec.bitplane.field import Field
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture.postfilter import HIGHEST, LOWEST, UNIT, Network
from blindpress.codec.stages import learn_planes, planes
from blindpress.codec.transform import blocks, colour, partition
from training import influence

MODEL = builtin_model()


def cells_of(plane):
    rows, columns = plane.shape[0] // 8, plane.shape[1] // 8
    return np.array(
        plane.reshape(rows, 8, columns, 8).swapaxes(1, 2).reshape(1, rows, columns, 64), np.int32, order="C"
    )


def plane_of(cells):
    return cells.reshape(*cells.shape[:2], 8, 8).swapaxes(1, 2).reshape(8 * len(cells), -1)


@pytest.mark.parametrize(("tall", "wide"), [(1, 1), (1, 3), (2, 1), (3, 2), (3, 3)])
def test_a_block_holds_its_dct(tall, wide):
    plane = np.random.default_rng(0).integers(-4000, 4000, (4 << tall, 4 << wide))
    cells = cells_of(plane)
    blocks.analyse(cells, np.full(cells.shape[1:3], 4 * tall + wide, np.uint8))
    expected = dctn(plane, norm="ortho")[np.ix_(blocks.frequencies_of(tall), blocks.frequencies_of(wide))]
    np.testing.assert_allclose(plane_of(cells[0]), expected, atol=3)


def test_the_transform_keeps_energy_and_is_undone_with_mixed_blocks():
    original = cells_of(16 * (photograph(168, 200, grey=True) - 100.0))
    cells, (block_sizes, _) = original.copy(), partition.choose_sizes(original[0])
    assert len(np.unique(block_sizes)) > 12
    blocks.analyse(cells, block_sizes)
    assert np.square(cells, dtype=float).sum() == pytest.approx(np.square(original, dtype=float).sum(), rel=2e-4)
    blocks.synthesise(cells, block_sizes)
    np.testing.assert_allclose(cells, original, atol=3)


def test_synthesis_is_integer_arithmetic_even_for_the_largest_values():
    plane = np.random.default_rng(0).choice([-blocks.LARGEST, blocks.LARGEST, 12345], (32, 32))
    matrix = np.rint(blocks.matrix_of(3) * 65536).astype(np.int64)
    expected = ((matrix.T @ plane + 32768 >> 16) @ matrix + 32768 >> 16).clip(-blocks.LARGEST, blocks.LARGEST)
    cells = cells_of(plane)
    blocks.synthesise(cells, np.full((4, 4), 15, np.uint8))
    np.testing.assert_array_equal(plane_of(cells[0]), expected)


def test_no_table_entry_is_so_near_a_tie_that_another_cosine_would_round_it_differently():
    for level in range(blocks.LEVELS):
        assert abs(blocks.matrix_of(level) * blocks.ONE % 1 - 0.5).min() > 1e-6


def test_colour_axes_are_the_principal_ones():
    pixels = photograph().reshape(-1, 3).astype(np.int32) - 128
    matrix = colour.matrix_of(colour.choose_angles(pixels), 3)
    np.testing.assert_allclose(abs(matrix @ np.linalg.svd(pixels, full_matrices=False)[2].T), np.eye(3), atol=0.04)
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(3), atol=1e-4)


def test_the_encoder_knows_the_error_at_every_byte_and_the_last_plane_is_exact():
    random, sizes = np.random.default_rng(0), [(3, 5), (2, 3)]
    lowest, worth = random.integers(0, 4, (2, 64), np.int32), random.uniform(0.5, 2, (2, 64))
    values = random.laplace(0, 2, (21, 64)).astype(np.int32) << np.repeat(lowest, [15, 6], 0)
    field = Field(sizes, np.full((3, 5), blocks.SETTLED + blocks.EIGHT_BY_EIGHT, np.uint8), lowest, worth)
    coder, contexts = rc.encoder(10_000), planes.contexts_of(MODEL)
    errors = scan.encode(coder, field, contexts, values, field.block_sizes, scan.Stop()).errors
    stream = rc.finish(coder)
    for cut in range(len(stream) + 1):
        estimates = scan.decode(rc.decoder(stream[:cut]), field, contexts).estimates
        assert (np.repeat(worth, [15, 6], 0) * (estimates - values) ** 2).sum() == pytest.approx(errors[cut], abs=0.1)
    np.testing.assert_array_equal(estimates, values)


def test_the_filter_is_the_network_that_the_format_describes():
    plane, step = 16 * (photograph(144, 24, grey=True) - 100.0), 300
    block_sizes, counts = np.full((18, 3), blocks.EIGHT_BY_EIGHT, np.uint8), np.full(54, 9, np.uint8)
    network = Network.of(MODEL)
    values = np.zeros((72, 12, 16))
    values[..., :4] = plane.reshape(72, 2, 12, 2).swapaxes(1, 2).reshape(72, 12, 4) / (UNIT * step)
    values[:, ::4, 12], values[::4, :, 13], values[..., 14] = 1, 1, 1.5
    values = np.pad(values, [(3, 3), (3, 3), (0, 0)], "edge")
    for layer in network.layers:
        height, width = len(values) - 2, values.shape[1] - 2
        seen = [values[y : y + height, x : x + width, 8 * n : 8 * n + 8] for y, x, n in layer.taps.tolist()]
        sums = (np.einsum("tyxk,btkn->yxbn", seen, layer.weights) + layer.biases).reshape(height, width, -1)
        values = sums.clip(LOWEST, HIGHEST)
    expected = plane + sums[..., :4].reshape(72, 12, 2, 2).swapaxes(1, 2).reshape(144, 24) * UNIT * step
    np.testing.assert_allclose(
        plane_of(network.polished(cells_of(plane), block_sizes, counts, step)[0]), expected, atol=0.6
    )


def test_training_contexts_saves_bytes_on_another_crop():
    first, second = (learn_planes.example_of(MODEL, photograph(128, 192, top=top)[None], None, 3) for top in (0, 200))

    def length(contexts):
        stop, coder = scan.Stop(0, 20 * 256 * second.values.size), rc.encoder(100_000)
        return scan.encode(coder, second.field, contexts, second.values, second.block_sizes, stop).ends[-1]

    blind = learning.learn_weights(influence.untrained(), [first], [200, 50])
    seeing = learning.learn_weights(influence.learn_influence(blind, [first], 10), [first], [200, 50])
    assert length(seeing) < 0.97 * length(blind) < 0.97 * length(influence.untrained())
