"""A JPEG file as one stream that can be cut: its coefficients' bit planes, and then its reconstruction data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import tiles
from blindpress.codec.bitplane import scan
from blindpress.codec.bitplane.contexts import Contexts
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.jpeg.syntax import repack
from blindpress.codec.jpeg.syntax.frame import Blocks, Layout, require
from blindpress.codec.jpeg.syntax.reconstruction import MOST_IMAGES
from blindpress.codec.jpeg.syntax.repack import Image
from blindpress.codec.jpeg.transform import Order, Transform
from blindpress.codec.layering import Layered, Request
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture import finishing, grading, quantised
from blindpress.codec.picture.estimating import Traits
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages import thumbnail
from blindpress.codec.view import View, Window
from blindpress.errors import DamagedError, ImageError
from blindpress.format import ladder
from blindpress.format.header import VERSION
from blindpress.format.shape import Shape
from blindpress.format.wire import Buffer, Reader, counted
from blindpress.parallel import in_threads

_MOST_MISMATCH = 16  # a mean squared error between our picture of all the coefficients and libjpeg's


@dataclass(frozen=True)
class Head:
    """What the first layer says of some frames, before the stream."""

    layouts: list[Layout]
    order: Order
    thumbnail: NDArray[np.int32] | None = None

    @property
    def shape(self) -> Shape:
        frame = self.layouts[0].frame
        return Shape(len(self.layouts), frame.height, frame.width, len(frame.sampling), 8)

    def transform(self, tile: tiles.Tile) -> Transform:
        frame, rows, columns = tile
        means = None if self.thumbnail is None else self.thumbnail[frame]
        return Transform(self.layouts[frame], self.order, rows, columns, means)


def encode(data: bytes, samples: Samples, known: bytes, request: Request) -> Layered:
    """Raises ImageError if `data` can't be repacked.

    `samples` is what libjpeg decodes, and `known` what a reader will have besides the stream.
    """
    shape, threads = shape_of(samples), request.threads
    images, reconstruction = repack.take_apart(data, shape.height * shape.width, known)
    shown, appended = images[: shape.frames], images[shape.frames :]
    order = Order.best(VERSION, request.visual, images[0].layout)
    alike = [Head([image.layout] * shape.frames, order).shape for image in shown] == [shape] * shape.frames
    require(alike, "its frames differ")
    stored = order.to_bytes() + b"".join(image.layout.to_bytes() for image in shown)
    if thumbnail.has_one(shape):
        stored += counted(thumbnail.encode(samples, request.peak, request.visual, threads))
    head, places = _read_head(Reader(stored), shape, VERSION, threads), tiles.tiles_of(shape)

    def code(number: int) -> grading.CodedTile:
        transform = head.transform(places[number])
        values, coded, stream = encode_tile(transform, order, shown[places[number][0]].blocks)
        return grading.coded_tile(stream, coded, values, transform.synthesis(), request.peak)

    points = ladder.truncation_points(shape.pixels, first=None if head.thumbnail is None else 0)[:-1]
    traits = Traits(jpeg=True, visual=request.visual)
    coded_tiles = grading.code_tiles(samples, code, threads)
    coded = grading.graded(samples, coded_tiles, code, points, traits, request.peak, threads)
    assert coded.last is not None
    require(coded.last.error <= _MOST_MISMATCH, "libjpeg makes another picture of it")
    stream = b"".join([coded.stream, counted(reconstruction), *(_encode_appended(x, order, threads) for x in appended)])
    inside = [point for point in points if point < len(stream)]
    assessed = coded.inside + [coded.last] * (len(inside) - len(coded.inside))
    return Layered(stored, stream, inside, assessed if head.thumbnail is None else thumbnail.vouched(assessed))


def decode(content: Buffer, shape: Shape, version: int, view: View, threads: int) -> Samples:
    """The picture, from the head and any part of the stream."""
    reader = Reader(content)
    head, scale = _read_head(reader, shape, version, threads, view.window), finishing.scale_for(shape, view)
    if head.thumbnail is not None and scale == 8 and not reader.remaining:
        return thumbnail.as_samples(head.thumbnail, shape)
    picture = np.empty(shape.reduced(scale).dimensions, np.uint8)
    post_filter = builtin_model(2).derived(quantised.post_filter, "jpeg_visual" if head.order.visual else "planes")

    def draw(tile: tiles.Tile, transform: Transform, coded: scan.CodedField, leeway: float) -> None:
        finishing.finish(transform.synthesis(), coded, scale, post_filter, leeway, picture[tiles.reduced(tile, scale)])

    _decode_tiles(reader, head, view, draw, threads)
    return picture


def rebuild(content: Buffer, shape: Shape, version: int, known: bytes, size: int, threads: int) -> bytes:
    """The file, of `size` bytes, from the head and all of the stream."""
    reader = Reader(content)
    head = _read_head(reader, shape, version, threads)
    shown = _decode_images(reader, head, threads)

    def appended(layout: Layout) -> Blocks:
        return _decode_images(reader, Head([layout], head.order), threads)[0].blocks

    with _blaming_the_file():
        data = repack.put_together(shown, reader.counted(), known, size, appended)
        require(not reader.remaining, "bytes are left over")
    return data


def encode_tile(transform: Transform, order: Order, blocks: Blocks) -> tuple[NDArray[np.int32], scan.CodedField, bytes]:
    values, field = transform.values(blocks), transform.field
    coder = rc.encoder(3 * values.size + 1024)
    coded = scan.encode(coder, field, _contexts(order), values, field.block_sizes, scan.Stop())
    require(not rc.exhausted(coder), "its coefficients are like no picture's")
    return values, coded, rc.finish(coder)


def _contexts(order: Order) -> Contexts:
    """Whatever model the file names: a trained one has not seen a JPEG's coefficients."""
    return builtin_model(min(order.version, 2)).derived(Contexts.of, "jpeg_visual" if order.visual else "jpeg")


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    """An encoder stores only what it has rebuilt, so a failure here is damage."""
    try:
        yield
    except ImageError as error:
        raise DamagedError(f"the stored JPEG is malformed: {error}") from None


def _read_head(reader: Reader, shape: Shape, version: int, threads: int, window: Window | None = None) -> Head:
    with _blaming_the_file():
        require(shape.dtype == "uint8" and shape.frames <= MOST_IMAGES, "no JPEG has its shape")
        order = Order.of(version, reader.byte() if version > 1 else 0)
        layouts = [Layout.read(reader, shape) for _ in range(shape.frames)]
    if version > 1 and thumbnail.has_one(shape):
        return Head(layouts, order, thumbnail.decode(reader.counted(), shape, threads, window))
    return Head(layouts, order)


def _encode_appended(image: Image, order: Order, threads: int) -> bytes:
    head = Head([image.layout], order)

    def code(tile: tiles.Tile) -> tiles.TileStream:
        _, coded, stream = encode_tile(head.transform(tile), order, image.blocks)
        return tiles.TileStream(stream, coded.ends)

    return tiles.Interleaved(in_threads(code, tiles.tiles_of(head.shape), threads)).stream


def _decode_images(reader: Reader, head: Head, threads: int) -> list[Image]:
    images = [Image(layout, np.zeros((layout.frame.starts[-1], 64), np.int16)) for layout in head.layouts]

    def restore(tile: tiles.Tile, transform: Transform, coded: scan.CodedField, _: float) -> None:
        transform.restore(coded.estimates, images[tile[0]].blocks)

    _decode_tiles(reader, head, View(), restore, threads)
    return images


def _decode_tiles(
    reader: Reader,
    head: Head,
    view: View,
    use: Callable[[tiles.Tile, Transform, scan.CodedField, float], None],
    threads: int,
) -> None:
    """`use` each tile that is in view, with its leeway, and pass over the bytes of all."""
    places = tiles.tiles_of(head.shape)
    pieces, used = tiles.deinterleave(reader.data[reader.position :], len(places))
    leeways = finishing.leeways(head.shape, view, pieces)

    def decode_tile(number: int) -> int:
        transform, coder = head.transform(places[number]), rc.decoder(b"".join(pieces[number]))
        use(places[number], transform, scan.decode(coder, transform.field, _contexts(head.order)), leeways[number])
        return rc.tell(coder)

    lengths = in_threads(decode_tile, tiles.numbers_in(head.shape, view.window), threads)
    reader.take(min(lengths[0], reader.remaining) if used is None else used)
