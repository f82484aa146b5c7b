"""A JPEG file as one stream that can be cut: its coefficients' bit planes, and then its reconstruction data."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import tiles
from blindpress.codec.bitplane import scan
from blindpress.codec.bitplane.contexts import Contexts
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.jpeg import render
from blindpress.codec.jpeg.quality import Journal, measure
from blindpress.codec.jpeg.syntax import repack
from blindpress.codec.jpeg.syntax.frame import Blocks, Layout, require
from blindpress.codec.jpeg.syntax.reconstruction import MOST_IMAGES
from blindpress.codec.jpeg.syntax.repack import Image
from blindpress.codec.jpeg.transform import Transform
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages.stage import Coded
from blindpress.errors import DamagedError, ImageError
from blindpress.format import ladder
from blindpress.format.shape import Shape
from blindpress.format.wire import Buffer, Reader, counted
from blindpress.parallel import in_threads

# Bytes of journal that are kept until the cuts are known: for each pixel, and in all. Other tiles are coded again.
_JOURNAL_RATE, _JOURNAL_BYTES = 16, 1 << 30
_MOST_MISMATCH = 16  # a mean squared error between our picture of all the coefficients and libjpeg's


def encode(data: bytes, samples: Samples, known: bytes, threads: int) -> tuple[bytes, Coded]:
    """The layouts, which go before the ladder starts, and the stream. Raises ImageError if `data` can't be repacked.

    `samples` is what libjpeg decodes, and `known` what a reader will have besides the stream.
    """
    shape = shape_of(samples)
    images, reconstruction = repack.take_apart(data, shape.height * shape.width, known)
    shown, appended = images[: shape.frames], images[shape.frames :]
    require([_shape_of(image.layout, shape.frames) for image in shown] == [shape] * shape.frames, "its frames differ")
    cuts = ladder.truncation_points(shape.pixels)[:-1]
    stream, errors = _encode_shown(shown, samples, cuts, threads)
    stream = b"".join([stream, counted(reconstruction), *(_encode_appended(image, threads) for image in appended)])
    errors = [errors[min(n, len(errors) - 1)] for n, cut in enumerate(cuts) if cut < len(stream)]
    return b"".join(image.layout.to_bytes() for image in shown), Coded(stream, errors)


def decode(stream: Buffer, shape: Shape, threads: int, glimpse: bool = False) -> Samples:
    """The picture or a `glimpse` of it, from the layouts and any part of the stream."""
    reader = Reader(stream)
    layouts = _read_layouts(reader, shape)
    drawn = replace(tiles.glimpse_of(shape), frames=shape.frames) if glimpse else shape
    picture = np.empty(drawn.dimensions, np.uint8)

    def draw(tile: tiles.Tile, transform: Transform, estimates: NDArray[np.int32]) -> None:
        if drawn == shape:
            picture[tile] = render.draw(transform, estimates)
        else:
            picture[tiles.cells_of(tile)] = render.draw_means(transform, estimates)

    _decode_tiles(reader, layouts, draw, threads)
    return picture


def rebuild(stream: Buffer, shape: Shape, known: bytes, size: int, threads: int) -> bytes:
    """The file, of `size` bytes, from the layouts and all of the stream."""
    reader = Reader(stream)
    shown = _decode_images(reader, _read_layouts(reader, shape), threads)
    with _blaming_the_file():
        data = repack.put_together(
            shown, reader.counted(), known, size, lambda layout: _decode_images(reader, [layout], threads)[0].blocks
        )
        require(not reader.remaining, "bytes are left over")
    return data


def contexts_of(model: Model) -> Contexts:
    return Contexts.of(model, "jpeg")


def _contexts() -> Contexts:
    """Whatever model the file names: another's contexts have not seen a JPEG's coefficients."""
    return builtin_model(1).derived(contexts_of)


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    """An encoder stores only what it has rebuilt."""
    try:
        yield
    except ImageError as error:
        raise DamagedError(f"the stored JPEG is malformed: {error}") from None


def _shape_of(layout: Layout, frames: int = 1) -> Shape:
    return Shape(frames, layout.frame.height, layout.frame.width, len(layout.steps), 8)


def _read_layouts(reader: Reader, shape: Shape) -> list[Layout]:
    with _blaming_the_file():
        require(shape.dtype == "uint8" and shape.frames <= MOST_IMAGES, "no JPEG has its shape")
        return [Layout.read(reader, shape) for _ in range(shape.frames)]


def _encode_shown(
    images: list[Image], samples: Samples, cuts: Sequence[int], threads: int
) -> tuple[bytes, list[float]]:
    """The frames' stream, and the worst frame's mean squared error at each cut inside it and at its end."""
    places, kept = tiles.tiles_of(shape_of(samples)), dict[int, Journal]()
    room = min(_JOURNAL_RATE * max(shape_of(samples).pixels, 12_000_000), _JOURNAL_BYTES)
    transforms = [Transform(images[frame].layout, rows, columns) for frame, rows, columns in places]

    def code(n: int) -> tiles.TileStream:
        tile_stream, journal = _encode_tile(transforms[n], images[places[n][0]].blocks)
        if sum(part.nbytes for each in [journal, *kept.values()] for part in each) <= room:
            kept[n] = journal
        return tile_stream

    tile_streams = in_threads(code, range(len(places)), threads)
    stream, shares = tiles.interleave(tile_streams, cuts)

    def judge(n: int) -> NDArray[np.float64]:
        journal = kept.pop(n) if n in kept else _encode_tile(transforms[n], images[places[n][0]].blocks)[1]
        return measure(transforms[n], journal, samples[places[n]], np.append(shares[:, n], len(tile_streams[n].stream)))

    errors = np.array(in_threads(judge, range(len(places)), threads))
    worst = errors.reshape(len(images), -1, errors.shape[1]).sum(1).max(0) / samples[0].size
    require(worst[-1] <= _MOST_MISMATCH, "libjpeg makes another picture of it")
    return stream, worst.tolist()


def _encode_appended(image: Image, threads: int) -> bytes:
    def code(tile: tiles.Tile) -> tiles.TileStream:
        return _encode_tile(Transform(image.layout, *tile[1:]), image.blocks)[0]

    return tiles.interleave(in_threads(code, tiles.tiles_of(_shape_of(image.layout)), threads), [])[0]


def _encode_tile(transform: Transform, blocks: Blocks) -> tuple[tiles.TileStream, Journal]:
    values, bits = transform.values(blocks)
    coder, field = rc.encoder(values.size // 2 + bits + 1024), transform.field
    coded = scan.encode(coder, field, _contexts(), values, field.block_sizes, scan.Stop(), bits + 1)
    require(not rc.exhausted(coder), "its coefficients are like no picture's")
    return tiles.TileStream(rc.finish(coder), coded.ends), Journal(coded.journal, coded.changes)


def _decode_images(reader: Reader, layouts: list[Layout], threads: int) -> list[Image]:
    images = [Image(layout, np.zeros((layout.frame.starts[-1], 64), np.int16)) for layout in layouts]

    def restore(tile: tiles.Tile, transform: Transform, values: NDArray[np.int32]) -> None:
        transform.restore(values, images[tile[0]].blocks)

    _decode_tiles(reader, layouts, restore, threads)
    return images


def _decode_tiles(
    reader: Reader, layouts: list[Layout], use: Callable[[tiles.Tile, Transform, NDArray[np.int32]], None], threads: int
) -> None:
    """`use` the estimates of each tile of these frames, and pass over their bytes."""
    places = tiles.tiles_of(_shape_of(layouts[0], len(layouts)))
    streams, used = tiles.deinterleave(reader.data[reader.position :], len(places))

    def decode_tile(n: int) -> int:
        transform, coder = Transform(layouts[places[n][0]], *places[n][1:]), rc.decoder(streams[n])
        use(places[n], transform, scan.decode(coder, transform.field, _contexts()).estimates)
        return rc.tell(coder)

    positions = in_threads(decode_tile, range(len(places)), threads)
    reader.take(min(positions[0], reader.remaining) if used is None else used)
