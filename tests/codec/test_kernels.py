"""The kernels of `planes`, each against a plain reference."""

from itertools import product

import numpy as np
import pytest
import second_bitplanes
from pictures import photograph, psnr
from PIL import Image
from scipy.fft import dctn

from blindpress.codec.bitplane import learning, scan
from blindpress.codec.bitplane.contexts import Contexts
from blindpress.codec.bitplane.field import Field
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture import canvas, estimating, quantised
from blindpress.codec.picture.postfilter import HIGHEST, LOWEST, UNIT, Hints, PostFilter, doubled, halved
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import learn_planes, planes
from blindpress.codec.stages.stage import Job
from blindpress.codec.transform import blocks, colour, partition, resampling, weighting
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
    cells, block_sizes = original.copy(), partition.choose_sizes(original[0], weighting.FLAT.weights_by_cell(1)[0])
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
    matrix = colour.rotated_axes(colour.choose_angles(pixels), 3).forward
    np.testing.assert_allclose(abs(matrix @ np.linalg.svd(pixels, full_matrices=False)[2].T), np.eye(3), atol=0.04)
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(3), atol=1e-4)


def random_field(**options):
    """Dense at the left, and sparse at the right."""
    random, grids = np.random.default_rng(0), [(2, 26), (1, 13)]
    lowest = random.integers(0, 4, (2, 64), np.int32)
    spreads = np.concatenate([np.tile(np.where(np.arange(columns) < 5, 2, 0.17), rows) for rows, columns in grids])
    values = random.laplace(0, spreads[:, None], (65, 64)).astype(np.int32) << np.repeat(lowest, [52, 13], 0)
    block_sizes = np.full(grids[0], blocks.SETTLED + blocks.EIGHT_BY_EIGHT, np.uint8)
    return Field(grids, block_sizes, lowest, **options), values


@pytest.mark.parametrize("options", [{}, {"brisk": True, "runs": True}])
def test_the_journal_gives_the_estimates_at_every_byte_and_the_last_plane_is_exact(options):
    field, values = random_field(**options)
    coder, contexts = rc.encoder(10_000), planes.contexts_for(MODEL, visual=True)
    changes, counts = scan.encode(coder, field, contexts, values, field.block_sizes, scan.Stop()).journal
    stream = rc.finish(coder)
    for length in range(len(stream) + 1):
        estimates = scan.decode(rc.decoder(stream[:length]), field, contexts).estimates
        np.testing.assert_array_equal(estimates.ravel(), np.bincount(*changes[: counts[length]].T, values.size))
    np.testing.assert_array_equal(estimates, values)


@pytest.mark.parametrize("name", ["visual", "jpeg_visual"])
def test_brisk_fields_and_runs_are_as_the_format_describes(name):
    streams = set()
    for brisk, runs in product([False, True], repeat=2):
        field, values = random_field(brisk=brisk, runs=runs)
        coder, contexts = rc.encoder(10_000), Contexts.of(MODEL, name)
        scan.encode(coder, field, contexts, values, field.block_sizes, scan.Stop())
        streams.add(stream := rc.finish(coder))
        for part in stream, stream[: len(stream) // 2]:
            second = second_bitplanes.Field(second_bitplanes.RangeDecoder(part), MODEL.arrays, field.grids, name, 3)
            second.brisk, second.runs, second.sizes[:], second.lowest[:] = brisk, runs, 21, field.lowest
            coded = scan.decode(rc.decoder(part), field, contexts)
            assert second.read() == coded.plane
            for own, other in zip(field.split(coded.estimates), second.estimate, strict=True):
                np.testing.assert_array_equal(own, other[: own.shape[0], : own.shape[1]])
    assert len(streams) == 4


def coded_tile(pixels, visual):
    job = Job(MODEL, shape_of(pixels[None]), [], visual=visual)
    tile = 0, slice(0, job.shape.height), slice(0, job.shape.width)
    analysis, coded, _ = planes.encode_tile(job, pixels[None], tile, scan.Stop())
    return planes.synthesis_of(job, tile, analysis.header, analysis.block_sizes), coded


@pytest.mark.parametrize("visual", [False, True])
def test_drawing_every_coefficient_gives_the_picture(visual):
    pixels = photograph(168, 203)
    canvas.draw(*coded_tile(pixels, visual)).paint(drawn := np.empty_like(pixels))
    assert abs(drawn - pixels.astype(int)).max() <= 1 and (drawn != pixels).mean() < 0.1


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_a_reduced_drawing_is_near_a_lanczos_reduction(scale):
    pixels = photograph(160, 224)
    expected = np.asarray(Image.fromarray(pixels).resize((224 // scale, 160 // scale), Image.Resampling.LANCZOS))
    canvas.draw(*coded_tile(pixels, True), scale).paint(drawn := np.empty_like(expected))
    assert psnr(expected, drawn) > 33


@pytest.mark.parametrize("side", [8, 4, 2, 1])
def test_enlarged_means_keep_their_means_and_give_back_a_parabola(side):
    y, x = np.mgrid[:72, :88] + 0.5
    parabola = 0.4 * x * x - 0.3 * x * y + 25 * y
    means = np.rint(parabola.reshape(9, 8, 11, 8).mean((1, 3))).astype(np.int32)
    expected = parabola[16:-16, 16:-16].reshape(5 * side, 8 // side, 7 * side, -1).mean((1, 3))
    np.testing.assert_allclose(resampling.enlarged(means[None], side)[0], expected, atol=5)
    noise = np.random.default_rng(0).integers(0, 4096, (2, 9, 11), np.int32)
    cells = resampling.enlarged(noise, side).reshape(2, 5, side, 7, side)
    np.testing.assert_allclose(cells.mean((2, 4)), noise[:, 2:-2, 2:-2], atol=32 * (side < 8) + 1)


def test_the_means_of_cells_repeat_the_last_row_and_column():
    pixels = photograph(21, 30)
    expected = np.pad(pixels, [(0, 3), (0, 2), (0, 0)], "edge").reshape(3, 8, 4, 8, 3).mean((1, 3))
    np.testing.assert_allclose(resampling.cell_means(pixels) / 16, expected, atol=1 / 32)


def test_the_errors_by_octave_are_those_of_a_plain_quantiser():
    pixels = photograph(64, 96, grey=True)[..., None]
    synthesis, coded = coded_tile(pixels, False)
    energies, areas = estimating._energies(coded.estimates, synthesis, 0, np.float32([64]), 255)
    squares = np.where(abs(coded.estimates) < 64, coded.estimates**2, (64**2 - 1) / 12).reshape(-1, 8, 8) / 16**2
    within = [squares[:, :side, :side].sum() / 64 for side in (8, 4, 2, 1, 0)]
    np.testing.assert_allclose(areas @ energies[0], -np.diff(within), rtol=1e-4)


@pytest.mark.parametrize("halvings", range(4))
def test_a_network_of_the_filter_is_the_one_that_the_format_describes(halvings):
    plane, step, cell = photograph(144, 24, grey=True) - np.float32(100), 20.0, 8 >> halvings
    shape = 144 // cell, 24 // cell
    hints = Hints(np.full(shape, 15, np.uint8), np.full((1, *shape), 9, np.uint8), step, np.ones(shape, np.float32))
    network, unit = PostFilter.of(MODEL, "visual").networks[halvings], UNIT * step / 2**halvings
    values = np.zeros((72, 12, 16))
    values[..., :4] = plane.reshape(72, 2, 12, 2).swapaxes(1, 2).reshape(72, 12, 4) / unit
    values[:, :: 2 * cell, 12], values[:: 2 * cell, :, 13], values[..., 14] = 1, 1, 1.5
    values = np.pad(values, [(len(network.layers),) * 2] * 2 + [(0, 0)], "edge")
    for layer in network.layers:
        height, width = len(values) - 2, values.shape[1] - 2
        seen = [values[y : y + height, x : x + width, 8 * n : 8 * n + 8] for y, x, n in layer.taps.tolist()]
        sums = (np.einsum("tyxk,btkn->yxbn", seen, layer.weights) + layer.biases).reshape(height, width, -1)
        values = sums.clip(LOWEST, HIGHEST)
    expected = sums[..., :4].clip(-HIGHEST, HIGHEST).reshape(72, 12, 2, 2).swapaxes(1, 2).reshape(144, 24) * unit
    network.add_correction(plane[None], hints, halvings, found := np.zeros((1, 144, 24), np.float32))
    np.testing.assert_allclose(found[0], expected, atol=0.02)


@pytest.mark.parametrize("name", ["planes", "visual", "jpeg_visual"])
@pytest.mark.parametrize(("step", "brightness"), [(30.0, 0), (2.0, 0), (8.0, 200)])
def test_the_filter_in_integers_is_the_one_in_floats(name, step, brightness):
    picture = photograph(144, 40).transpose(2, 0, 1) + np.float32(brightness)
    hints = Hints(np.full((18, 5), 5, np.uint8), np.full((2, 18, 5), 9, np.uint8), step, np.ones((18, 5), np.float32))
    expected = PostFilter.of(MODEL, name).correction(picture, hints)
    found = quantised.post_filter(MODEL, name).correction(picture, hints)
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.03 * np.sqrt(np.mean(expected**2))


@pytest.mark.parametrize("size", [(6, 8), (5, 7), (1, 1)])
def test_halving_and_doubling_are_a_box_and_a_bilinear_filter(size):
    plane = np.random.default_rng(0).random(size, np.float32)
    padded = np.pad(plane, [(0, length % 2) for length in size], "edge")
    np.testing.assert_allclose(halved(plane[None])[0], np.asarray(Image.fromarray(padded).reduce(2)), atol=1e-6)
    expected = np.asarray(Image.fromarray(plane).resize((2 * size[1], 2 * size[0]), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(doubled(plane[None], *expected.shape)[0], expected, atol=1e-6)
    np.testing.assert_allclose(doubled(plane[None], *np.subtract(expected.shape, 1))[0], expected[:-1, :-1], atol=1e-6)


def test_training_contexts_saves_bytes_on_another_crop():
    first, second = (learn_planes.example_of(MODEL, photograph(128, 192, top=top)[None], None, 3) for top in (0, 200))

    def length(tried):
        stop, coder = scan.Stop(last_plane=8), rc.encoder(100_000)
        return scan.encode(coder, second.field, tried, second.values, second.block_sizes, stop).ends[-1]

    blind = learning.learn_weights(influence.untrained(), [first], [200, 50])
    seeing = learning.learn_weights(influence.learn_influence(blind, [first], 100), [first], [200, 50])
    assert length(seeing) < 0.97 * length(blind) < 0.96 * length(influence.untrained())
