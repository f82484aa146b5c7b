"""The `planes` stage: colour axes and DCT blocks that are chosen for each tile, and their coefficients' bit planes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import tiles
from blindpress.codec.bitplane import scan
from blindpress.codec.bitplane.contexts import Contexts
from blindpress.codec.bitplane.field import PLANES, Field
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.models.model import Model
from blindpress.codec.picture import trial
from blindpress.codec.picture.postfilter import Network
from blindpress.codec.samples import Samples
from blindpress.codec.stages.margin import Margin
from blindpress.codec.stages.stage import Coded, Job
from blindpress.codec.tiles import Tile
from blindpress.codec.transform import blocks, colour, partition
from blindpress.codec.transform.blocks import BlockSizes, Cells
from blindpress.codec.transform.colour import Pixels
from blindpress.errors import ModelError
from blindpress.parallel import in_threads

ENOUGH_PSNR = 42  # Before `exact`, the marks reach both 42 dB and 2 bpp.
ENOUGH_BPP = 2


@dataclass(frozen=True)
class TileHeader:
    """What a tile's stream starts with."""

    means: list[int]  # of each channel, above the type's lowest value; none if an earlier stage gives a picture
    angles: list[int]
    filtered: range  # the planes in which a shrunk picture gets the post filter


@dataclass(frozen=True)
class Analysis:
    header: TileHeader
    coefficients: Cells
    block_sizes: BlockSizes


@dataclass(frozen=True)
class _CodedTile:
    tile_stream: tiles.TileStream
    errors: NDArray[np.float32]
    margin: Margin


def encode(job: Job, samples: Samples, peak: float, limit: int | None) -> Coded:
    places = tiles.tiles_of(job.shape)
    lengths = _share_out(job, samples, job.shape.pixels * ENOUGH_BPP / 8 if limit is None else limit + 1)
    error = peak**2 / 10 ** (ENOUGH_PSNR / 10) if limit is None else np.inf
    picture = np.empty_like(samples) if limit is None else None

    coded = in_threads(
        lambda n: _encode_tile(job, samples, places[n], lengths[n], error, picture), range(len(places)), job.threads
    )
    stream, shares = tiles.interleave([tile.tile_stream for tile in coded], job.truncation_points)
    shares = np.vstack([shares, [len(tile.tile_stream.stream) for tile in coded]])
    errors = np.array([_sure_errors(job, tile, lengths) for tile, lengths in zip(coded, shares.T, strict=True)])
    by_frame = errors.reshape(job.shape.frames, -1, len(shares)).sum(1) / samples[0].size
    *at_cuts, at_end = by_frame.max(0).tolist()
    return Coded(stream, at_cuts, picture, at_end)


def decode(job: Job, stream: memoryview) -> tuple[Samples, int]:
    places = tiles.tiles_of(job.shape)
    streams, used = tiles.deinterleave(stream, len(places))
    shape = tiles.glimpse_of(job.shape) if job.glimpse else job.shape
    picture = np.empty(shape.dimensions, shape.dtype)
    paint = _paint if (shape.height, shape.width) == (job.shape.height, job.shape.width) else _paint_cells

    def decode_tile(n: int) -> int:
        coder = rc.decoder(streams[n])
        header = _code_header(
            job, coder, TileHeader([0] * job.shape.channels, [0] * math.comb(job.shape.channels, 2), range(0))
        )
        coded = scan.decode(coder, field_of(_shape_of(job, places[n])), job.model.derived(contexts_of))
        paint(job, places[n], header, coded, picture)
        return rc.tell(coder)

    positions = in_threads(decode_tile, range(len(places) // job.shape.frames * shape.frames), job.threads)
    return picture, min(positions[0], len(stream)) if used is None else used


def contexts_of(model: Model) -> Contexts:
    return Contexts.of(model, "planes")


def field_of(shape: tuple[int, ...]) -> Field:
    """Of a tile with this height, width and number of channels."""
    rows, columns, channels = -(-shape[0] // 8), -(-shape[1] // 8), shape[2]
    block_sizes = blocks.largest_blocks(rows, columns)
    return Field([(rows, columns)] * channels, block_sizes, np.zeros((channels, 64), np.int32), np.ones((channels, 64)))


def analyse(job: Job, samples: Samples, tile: Tile, network: Network | None = None) -> Analysis:
    """With a `network`, it is tried on the tile."""
    pixels = samples[tile]
    stride = 1 + int(np.sqrt(pixels[..., 0].size) / 64)
    some = pixels[::stride, ::stride]
    means = [] if job.base is not None else (np.rint(some.mean((0, 1))).astype(int) - np.iinfo(some.dtype).min).tolist()
    base = _base(job, tile, means)
    below = pixels[4::stride, ::stride].astype(np.int32) - base[4::stride, ::stride]
    differences = below - (some.astype(np.int32) - base[::stride, ::stride])[: len(below)]
    angles = colour.choose_angles(differences.reshape(-1, job.shape.channels))
    cells = colour.to_components(pixels, base, colour.matrix_of(angles, job.shape.channels))
    block_sizes, typical = partition.choose_sizes(cells[0])
    header = TileHeader(
        means, angles, trial.planes_to_filter(network, cells, block_sizes, typical) if network else range(0)
    )
    blocks.analyse(cells, block_sizes)
    return Analysis(header, cells, block_sizes)


def _share_out(job: Job, samples: Samples, total: float) -> NDArray[np.float64]:
    """Bytes for each tile, such that all should stop at about the same plane."""

    def estimate(tile: Tile) -> NDArray[np.float64]:
        """The bytes down to each plane, from a ninth of the tile. A significant coefficient accounts for about 0.7."""
        rows, columns = (np.flatnonzero(np.arange(length) % 48 < 16) for length in _shape_of(job, tile)[:2])
        some, base = (None if each is None else each[tile][rows][None, :, columns] for each in (samples, job.base))
        whole = 0, slice(0, len(rows)), slice(0, len(columns))
        coefficients = analyse(replace(job, base=base), np.ascontiguousarray(some), whole).coefficients
        lengths = np.bincount(np.frexp(coefficients.ravel()[::3].astype(np.float32))[1], minlength=PLANES + 2)
        return 1 + 0.7 * np.cumsum(lengths[:0:-1]) * samples[tile].size / lengths.sum()

    places = tiles.tiles_of(job.shape)
    if len(places) == 1:
        return np.array([total])
    estimates = in_threads(estimate, places, job.threads)
    overall = np.sum(estimates, 0)
    shares = np.array([np.interp(total, overall, each) for each in estimates])
    return total * shares / shares.sum()


def _encode_tile(
    job: Job, samples: Samples, tile: Tile, length: float, error: float, picture: Samples | None
) -> _CodedTile:
    shape, analysis = _shape_of(job, tile), analyse(job, samples, tile, job.model.derived(Network.of))
    margin = Margin.of(analysis.coefficients, math.prod(shape))
    coder = rc.encoder(3 * analysis.coefficients.size + 1024)
    _code_header(job, coder, analysis.header)
    stop = scan.Stop(length, margin.allowed(error), margin.negligible)
    values = analysis.coefficients.reshape(-1, 64)
    coded = scan.encode(coder, field_of(shape), job.model.derived(contexts_of), values, analysis.block_sizes, stop)
    if rc.exhausted(coder):
        raise ModelError("the model makes this image larger, not smaller", "use the built-in model")
    if picture is not None:
        _paint(job, tile, analysis.header, coded, picture)
    return _CodedTile(tiles.TileStream(rc.finish(coder), coded.ends), coded.errors, margin)


def _sure_errors(job: Job, tile: _CodedTile, lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    """Bounds on the sum of squared errors in a tile's samples, when it is decoded from this many bytes."""
    bounds = tile.margin.bounds(tile.errors[lengths])
    return np.where(lengths >= tile.tile_stream.ends[0], bounds, 4.0**job.shape.bits) * tile.margin.samples


def _code_header(job: Job, coder: rc.Coder, header: TileHeader) -> TileHeader:
    means = [rc.code_raw(coder, job.shape.bits, mean) for mean in header.means if job.base is None]
    angles = [rc.code_raw(coder, colour.ANGLE_BITS, angle) for angle in header.angles]
    planes = [rc.code_raw(coder, 5, plane) for plane in (header.filtered.start, header.filtered.stop)]
    return TileHeader(means, angles, range(*planes))


def _shape_of(job: Job, tile: Tile) -> tuple[int, int, int]:
    return tile[1].stop - tile[1].start, tile[2].stop - tile[2].start, job.shape.channels


def _base(job: Job, tile: Tile, means: list[int]) -> Pixels:
    """What the coefficients add to."""
    if job.base is not None:
        return job.base[tile]
    values = np.array(means) + np.iinfo(job.shape.dtype).min
    return np.broadcast_to(values.astype(job.shape.dtype), _shape_of(job, tile))


def _paint(job: Job, tile: Tile, header: TileHeader, coded: scan.CodedField, picture: Samples) -> None:
    components = coded.estimates.reshape(-1, *coded.block_sizes.shape, 64)
    blocks.synthesise(components, coded.block_sizes)
    if job.final and int(coded.plane) in header.filtered:
        network = job.model.derived(Network.of)
        components[:3] = network.polished(components, coded.block_sizes, coded.counts, 2**coded.plane)
    matrix = colour.matrix_of(header.angles, job.shape.channels)
    colour.to_pixels(components, _base(job, tile, header.means), matrix, picture[tile])


def _paint_cells(job: Job, tile: Tile, header: TileHeader, coded: scan.CodedField, picture: Samples) -> None:
    components, limits = coded.estimates.reshape(-1, *coded.block_sizes.shape, 64), np.iinfo(picture.dtype)
    blocks.synthesise(components, coded.block_sizes)
    means = np.einsum("crwi->rwc", components) / (64 << colour.FRACTION)
    levels = means @ colour.matrix_of(header.angles, job.shape.channels) + _base(job, tile, header.means)[::8, ::8]
    picture[tiles.cells_of(tile)] = np.rint(levels).clip(limits.min, limits.max)
