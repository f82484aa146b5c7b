"""The `planes` stage: transform coding of tiles, in bit planes.

    samples - base -> colour axes -> adaptive block DCT -> frequency weights and masking -> bit planes

For the eye, the axes are Y, Cb and Cr, and fine detail and busy regions are weighted down. For PSNR, the axes are
each tile's principal ones, and all coefficients count alike.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import tiles
from blindpress.codec.bitplane import scan
from blindpress.codec.bitplane.contexts import Contexts
from blindpress.codec.bitplane.field import Field
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.layering import Coded
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.picture import finishing, grading, quantised
from blindpress.codec.picture.canvas import Synthesis
from blindpress.codec.picture.estimating import Traits
from blindpress.codec.picture.painting import Colours, Floats
from blindpress.codec.picture.postfilter import PostFilter
from blindpress.codec.samples import Samples
from blindpress.codec.stages import format1
from blindpress.codec.stages.stage import ENOUGH_BPP, ENOUGH_PSNR, Job
from blindpress.codec.tiles import Tile
from blindpress.codec.transform import blocks, colour, masking, partition, resampling, weighting
from blindpress.codec.transform.blocks import BlockSizes, Cells
from blindpress.codec.transform.colour import FRACTION, Axes, Pixels
from blindpress.codec.transform.weighting import Weighting
from blindpress.errors import ModelError
from blindpress.parallel import in_threads

# Quantiser steps. Coding goes down to the first, in 255ths of the peak; and on to the second, in levels of a sample,
# until it has ENOUGH_BPP. Finer layers would only make the whole file larger. That comes soonest for grey, whose
# error-bounded passes are cheap.
_PSNR_STEP = 2 * 255 / 10 ** (ENOUGH_PSNR / 20)
_VISUAL_STEPS, _COLOUR_STEPS, _GREY_STEPS = (1.6, 1.0), (_PSNR_STEP, 1.5), (_PSNR_STEP, 5.5)
_FINEST_STEP = 0.4
_FIXED_POINT_TOLERANCE = 1 / 8  # of a sample: how far `blocks.synthesise` may be from the true inverse transform


@dataclass(frozen=True)
class TileHeader:
    """What a tile's stream starts with."""

    visual: bool
    means: list[int]  # of each channel, above the type's lowest value; none if there is a base or a thumbnail
    angles: list[int]  # of the principal axes; none if `visual`
    filtered: range = range(0)  # in format 1, the planes in which a shrunk picture gets the post filter


@dataclass(frozen=True)
class Analysis:
    header: TileHeader
    values: NDArray[np.int32]  # (cells, 64): the weighted coefficients
    block_sizes: BlockSizes


def encode(job: Job, samples: Samples, peak: float, limit: int | None) -> Coded:
    places, picture = tiles.tiles_of(job.shape), np.empty_like(samples) if limit is None else None
    steps = _VISUAL_STEPS if job.visual else _GREY_STEPS if job.shape.channels < 3 else _COLOUR_STEPS
    # With no stage to follow, as in a scrambled file's thumbnail, the planes go on until nearly every sample is back.
    is_last = limit is not None or job.version == 1
    enough, last = plane_of(steps[0] * peak / 255), plane_of(_FINEST_STEP if is_last else steps[1])
    rate = ENOUGH_BPP / 8 if limit is None else 3 * (limit + 1) / job.shape.pixels  # in bytes for each pixel
    lengths = [rate * math.prod(tiles.size_of(tile)) for tile in places]

    def code(number: int) -> grading.CodedTile:
        stop = scan.Stop(lengths[number], enough if limit is None else math.inf, last)
        analysis, coded, stream = encode_tile(job, samples, places[number], stop)
        synthesis = synthesis_of(job, places[number], analysis.header, analysis.block_sizes)
        if picture is not None:
            _synthesise(job, places[number], analysis.header, coded, picture)
        return grading.coded_tile(stream, coded, analysis.values, synthesis, peak)

    coded = grading.code_tiles(samples, code, job.threads)
    if limit is not None:  # A tile with much of the picture's detail may need more than it was allowed.
        (needed,) = tiles.Interleaved([tile.stream for tile in coded]).shares([limit])
        for number in np.flatnonzero(needed >= np.array(lengths)).tolist():
            lengths[number] = limit
            coded[number] = code(number)
    tolerance = _FIXED_POINT_TOLERANCE * (job.version == 1)  # Only scrambled files' thumbnails are still coded so.
    traits = Traits(jpeg=False, visual=job.visual)
    result = grading.graded(samples, coded, code, job.truncation_points, traits, peak, job.threads, tolerance)
    return Coded(result.stream, result.inside, result.last, picture)


def decode(job: Job, stream: memoryview) -> tuple[Samples, int]:
    places = tiles.tiles_of(job.shape)
    pieces, used = tiles.deinterleave(stream, len(places))
    scale, leeways = finishing.scale_for(job.shape, job.view), finishing.leeways(job.shape, job.view, pieces)
    picture = np.empty(job.shape.reduced(scale).dimensions, job.shape.dtype)

    def decode_tile(number: int) -> int:
        tile, coder, channels = places[number], rc.decoder(b"".join(pieces[number])), job.shape.channels
        header = _code_header(job, coder, TileHeader(False, [0] * channels, [0] * math.comb(channels, 2)))
        coded = scan.decode(coder, field_of(job, tile), contexts_for(job.model, header.visual))
        length = min(rc.tell(coder), len(stream)) if used is None else used
        if scale > 1 or (job.version > 1 and job.final and length == len(stream)):
            synthesis, post_filter = synthesis_of(job, tile, header, coded.block_sizes), _filter_for(header.visual)
            pixels = picture[tiles.reduced(tile, scale)]
            finishing.finish(synthesis, coded, scale, post_filter, leeways[number], pixels)
        else:
            _synthesise(job, tile, header, coded, picture)
        return length

    return picture, in_threads(decode_tile, tiles.numbers_in(job.shape, job.view.window), job.threads)[0]


def plane_of(step: float) -> float:
    """The plane at whose end the quantiser's step is this many levels of a sample."""
    return math.log2(step) + FRACTION


def encode_tile(job: Job, samples: Samples, tile: Tile, stop: scan.Stop) -> tuple[Analysis, scan.CodedField, bytes]:
    analysis = analyse(job, samples, tile, weighting_for(job, job.visual))
    coder, contexts = rc.encoder(3 * analysis.values.size + 1024), contexts_for(job.model, job.visual)
    _code_header(job, coder, analysis.header)
    coded = scan.encode(coder, field_of(job, tile), contexts, analysis.values, analysis.block_sizes, stop)
    if rc.exhausted(coder):
        raise ModelError("the model makes this image larger, not smaller", "use the built-in model")
    return analysis, coded, rc.finish(coder)


def analyse(job: Job, samples: Samples, tile: Tile, weights: Weighting) -> Analysis:
    header = _choose_header(job, samples, tile)
    axes = _axes(job, header)
    cells = colour.to_components(samples[tile], _base(job, tile, header), axes)
    if job.thumbnail is not None:
        cells -= _as_cells(_enlarged(job, tile, axes, 1))
    tables = weights.weights_by_cell(len(cells))
    block_sizes = partition.choose_sizes(cells[0], tables[0])
    blocks.analyse(cells, block_sizes)
    if header.visual:
        blocks.scale(cells, block_sizes, tables, 1 / _masking(job, tile, header))
    return Analysis(header, cells.reshape(-1, 64), block_sizes)


def field_of(job: Job, tile: Tile) -> Field:
    rows, columns = (-(-length // 8) for length in tiles.size_of(tile))
    lowest = np.zeros((job.shape.channels, 64), np.int32)
    grids = [(rows, columns)] * len(lowest)
    runs = job.version > 2 and job.thumbnail is not None
    return Field(grids, blocks.largest_blocks(rows, columns), lowest, own_tops=job.version > 1, runs=runs)


def synthesis_of(job: Job, tile: Tile, header: TileHeader, block_sizes: BlockSizes) -> Synthesis:
    axes, channels = _axes(job, header), job.shape.channels
    steps = (weighting_for(job, header.visual).steps(channels) / 2**FRACTION).astype(np.float32)
    offsets, masked = _base(job, tile, header)[0, 0] * (job.base is None), _masking(job, tile, header)

    def base(scale: int) -> NDArray[np.number] | None:
        if job.thumbnail is not None:
            return np.multiply(_enlarged(job, tile, axes, scale), 1 / 2**FRACTION, dtype=np.float32)
        return None if job.base is None else np.einsum("nc,yxc->nyx", np.linalg.inv(axes.inverse), job.base[tile])

    return Synthesis(
        *tiles.size_of(tile),
        field_of(job, tile),
        block_sizes,
        np.ones((channels, 2), np.int64),
        Colours(axes.inverse.astype(np.float32), offsets.astype(np.float32)),
        steps,
        masked.astype(np.float32),
        2**FRACTION,
        partial(_lowest_waves, blocks.merges_of(block_sizes), _first_steps(block_sizes, steps, masked)),
        base,
        _has_means(job),
    )


def contexts_for(model: Model, visual: bool) -> Contexts:
    """A trained model has learned the order for PSNR alone."""
    return builtin_model(2).derived(Contexts.of, "visual") if visual else model.derived(Contexts.of, "planes")


def weighting_for(job: Job, visual: bool) -> Weighting:
    return builtin_model(2).derived(Weighting.of, job.weighting) if visual else weighting.FLAT


def _filter_for(visual: bool) -> PostFilter:
    return builtin_model(2).derived(quantised.post_filter, "visual" if visual else "planes")


def _choose_header(job: Job, samples: Samples, tile: Tile) -> TileHeader:
    pixels = samples[tile]
    stride = 1 + int(np.sqrt(pixels[..., 0].size) / 64)
    some = pixels[::stride, ::stride]
    means = (np.rint(some.mean((0, 1))).astype(int) - np.iinfo(some.dtype).min).tolist() if _has_means(job) else []
    if job.visual:
        return TileHeader(True, means, [])
    base = _base(job, tile, TileHeader(False, means, []))
    below = pixels[4::stride, ::stride].astype(np.int32) - base[4::stride, ::stride]
    differences = below - (some.astype(np.int32) - base[::stride, ::stride])[: len(below)]
    return TileHeader(False, means, colour.choose_angles(differences.reshape(-1, job.shape.channels)))


def _code_header(job: Job, coder: rc.Coder, header: TileHeader) -> TileHeader:
    visual = job.version > 1 and bool(rc.code_raw(coder, 1, int(header.visual)))
    means = [rc.code_raw(coder, job.shape.bits, mean) for mean in header.means if _has_means(job)]
    angles = [rc.code_raw(coder, colour.ANGLE_BITS, angle) for angle in header.angles if not visual]
    filtered = range(rc.code_raw(coder, 5, 0), rc.code_raw(coder, 5, 0)) if job.version == 1 else range(0)
    return TileHeader(visual, means, angles, filtered)


def _has_means(job: Job) -> bool:
    return job.base is None and job.thumbnail is None


def _axes(job: Job, header: TileHeader) -> Axes:
    channels = job.shape.channels
    return colour.luma_axes(channels) if header.visual else colour.rotated_axes(header.angles, channels)


def _base(job: Job, tile: Tile, header: TileHeader) -> Pixels:
    """The samples that the components add to."""
    if job.base is not None:
        return job.base[tile]
    values = np.array(header.means) + np.iinfo(job.shape.dtype).min if header.means else np.zeros(1)
    return np.broadcast_to(values.astype(job.shape.dtype), (*tiles.size_of(tile), job.shape.channels))


def _thumbnail_of(job: Job, tile: Tile, axes: Axes) -> NDArray[np.int32]:
    """The thumbnail's part of a tile, as planes of components with a margin."""
    assert job.thumbnail is not None
    frame, rows, columns = tiles.reduced(tile, 8)
    return colour.mixed(resampling.with_margin(job.thumbnail[frame], rows, columns), axes.forward)


def _enlarged(job: Job, tile: Tile, axes: Axes, scale: int) -> NDArray[np.int32]:
    return resampling.enlarged(_thumbnail_of(job, tile, axes), 8 // scale)


def _masking(job: Job, tile: Tile, header: TileHeader) -> NDArray[np.float64]:
    """Each cell's factor on the steps of the first component."""
    if job.thumbnail is None or not header.visual:
        return np.ones([-(-length // 8) for length in tiles.size_of(tile)])
    return masking.masking_steps(_thumbnail_of(job, tile, _axes(job, header))[0], job.shape.bits)


def _as_cells(planes: NDArray[np.int32]) -> Cells:
    count, height, width = planes.shape
    return planes.reshape(count, height // 8, 8, width // 8, 8).swapaxes(2, 3).reshape(count, height // 8, -1, 64)


def _first_steps(block_sizes: BlockSizes, steps: Floats, masked: NDArray[np.float64]) -> NDArray[np.float64]:
    """(components, cells): of position 0."""
    bands = blocks.FREQUENCIES[:, 0]
    by_size = steps[:, bands[:, None], bands].reshape(len(steps), -1).astype(float)
    firsts = by_size.take(block_sizes.ravel() % blocks.BLOCK_SIZES, 1)
    firsts[0] *= masked.ravel()
    return firsts


def _lowest_waves(merges: NDArray[np.int64], steps: NDArray[np.float64], firsts: NDArray[np.int32]) -> Floats:
    means = firsts.reshape(steps.shape) * steps
    blocks.separate_means(means, merges)
    waves = np.zeros((3, len(firsts)), np.float32)
    waves[0] = means.ravel()
    return waves


def _synthesise(job: Job, tile: Tile, header: TileHeader, coded: scan.CodedField, picture: Samples) -> None:
    """In fixed point, with the same result on every machine. The estimates are used up."""
    components, axes = coded.estimates.reshape(-1, *coded.block_sizes.shape, 64), _axes(job, header)
    if header.visual:
        steps = weighting_for(job, True).steps_by_cell(len(components))
        blocks.scale(components, coded.block_sizes, steps, _masking(job, tile, header))
    blocks.synthesise(components, coded.block_sizes)
    if job.thumbnail is not None:
        components += _as_cells(_enlarged(job, tile, axes, 1))
    if job.final and int(coded.plane) in header.filtered:
        format1.filter_tile(job.model, components, coded)
    colour.to_pixels(components, _base(job, tile, header), axes, picture[tile])
