"""Drawing a stored picture for the page. Everything stays in memory."""

import base64
import io
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress import imagefiles
from blindpress.codec.samples import Samples
from blindpress.codec.stages import thumbnail
from blindpress.codec.view import View, Window
from blindpress.errors import ImageError, UsageError
from blindpress.format.container import Index
from blindpress.format.marks import WHOLE
from blindpress.imagefiles.levels import Levels, levels_of
from blindpress.imagefiles.metadata.pages import decode
from blindpress.imagefiles.rendition import Region
from blindpress.owner.decrypt import picture_of
from blindpress.owner.models import model_with_id
from blindpress.owner.opening import read_preamble
from blindpress.provider.target import Target, layers_to_fit
from blindpress.viewer.cache import Cache
from blindpress.viewer.finding import media_type
from blindpress.viewer.health import Reading

_TRIAL = Target(bpp=2)  # how far a scrambled file is coded to show its sizes
_ANIMATION_BYTES, _ANIMATION_PIXELS = 32 << 20, 16 << 20  # of the largest that gets a thumbnail
_LEVELS_SIDE = 256  # of the preview from which a scan's range is taken
_SEARCHED_SIDE, _CELL, _SPOT_CELLS = 1024, 8, 12  # where a picture changes most: see `Painter.worst_spot`


class Decoded(NamedTuple):
    samples: Samples
    metadata: bytes
    dimensions: tuple[int, ...]  # of all of the picture, at full size
    whole: bool


class Painter:
    """A count of `layers` is one of a file's sizes. With None, a picture is drawn from all that is stored."""

    def __init__(self, *, quick: bool = True) -> None:
        self.quick = quick  # whether previews may be JPEGs
        self._levels = Cache[Levels | None](256, lambda _: 1)
        self._thumbnails = Cache[bytes](24 << 20, len)
        self._whole = Cache[Decoded](96 << 20, lambda decoded: decoded.samples.nbytes)
        self._coded = Cache[bytes](16 << 20, len)

    def thumbnail(self, reading: Reading, side: int) -> bytes:
        """A large picture has one in its first layer. Any more layers would cost work at full size.

        It is empty for a file that is neither a picture nor an animation.
        """
        index, shape = reading.index, reading.index.header.shape
        if not shape.pixels:
            return (
                self._thumbnails.get((reading.edition, side), lambda: _first_frame(reading, side))
                if self.quick
                else b""
            )
        count = layers_to_fit(index, side)
        if index.header.estimates and thumbnail.has_one(shape):
            count, side = 1, min(side, max(shape.height, shape.width) // 8)
        alone = replace(reading, opener=replace(reading.opener, threads=1))
        return self._thumbnails.get((reading.edition, side), lambda: self._quick(alone, count, side, 0))

    def preview(self, reading: Reading, side: int, frame: int = 0) -> bytes:
        """From as few layers as this size needs."""
        return self._quick(reading, layers_to_fit(reading.index, side), side, frame)

    def exact(
        self, reading: Reading, layers: int | None, frame: int, side: int | None = None, region: Region | None = None
    ) -> bytes:
        """A PNG, which adds no loss of its own to a comparison. A `region` is at true pixels."""
        decoded = self._decode(*self._layered(reading, layers), frame, side, region)
        return _for_screen(
            decoded, frame=frame, side=side, region=region, levels=self._levels_of(reading, decoded, frame)
        )

    def worst_spot(self, reading: Reading, layers: int, frame: int) -> tuple[float, float]:
        """Where these layers differ most from what is stored, as shares of the width and the height.

        As in SSIM, an error counts for less where the picture is busy.
        """
        now, after = (self._cells(reading, count, frame) for count in (None, layers))
        harm = np.square(now - after).mean((1, 3)) / (now.var((1, 3)) + (0.03 * np.ptp(now)) ** 2 + 1e-6)
        rows, columns = (min(_SPOT_CELLS, length) for length in harm.shape)
        spots = np.lib.stride_tricks.sliding_window_view(harm, (rows, columns)).mean((2, 3))
        top, left = np.unravel_index(spots.argmax(), spots.shape)
        return float(left + columns / 2) / harm.shape[1], float(top + rows / 2) / harm.shape[0]

    def sizes_index(self, reading: Reading) -> Index:
        """The file's own or, if the provider has yet to code it, that of a copy which is coded as it would be."""
        return self._layered(reading, 1)[2]

    def metadata(self, reading: Reading) -> bytes:
        """A file that is only its source's bytes has none sealed apart from those."""
        sealed = read_preamble(reading.file, reading.opener.key).metadata
        if sealed or not reading.index.header.kept:
            return sealed
        return self._decode(*self._layered(reading, None), 0, None, None).metadata

    def _cells(self, reading: Reading, layers: int | None, frame: int) -> NDArray[np.float32]:
        """The upright picture's brightness, reduced: (rows, _CELL, columns, _CELL)."""
        layered = self._layered(reading, layers)
        samples, metadata, dimensions, whole = self._decode(*layered, frame, _SEARCHED_SIDE, None)
        rendition = imagefiles.rendition_of(metadata, dimensions, frames=frame).of_one_page(_SEARCHED_SIDE)
        pixels = np.atleast_3d(imagefiles.to_array(samples, metadata, whole=whole, rendition=rendition))
        grey = pixels[..., :3].mean(2, dtype=np.float32)
        grey = np.pad(grey, [(0, -length % _CELL) for length in grey.shape], "edge")
        return grey.reshape(-1, _CELL, grey.shape[1] // _CELL, _CELL)

    def _quick(self, reading: Reading, count: int, side: int, frame: int) -> bytes:
        decoded = self._decode(reading, reading.file, reading.index, count, frame, side, None)
        return _for_screen(
            decoded, frame=frame, side=side, quick=self.quick, levels=self._levels_of(reading, decoded, frame)
        )

    def _levels_of(self, reading: Reading, decoded: Decoded, frame: int) -> Levels | None:
        """The samples that a scan shows as black and as white. They are the same for every size and part of it."""
        if decoded.dimensions[3] != 1:
            return None

        def small() -> Samples:
            count = layers_to_fit(reading.index, _LEVELS_SIDE)
            return self._decode(reading, reading.file, reading.index, count, frame, _LEVELS_SIDE, None).samples

        page = decode(decoded.metadata, decoded.dimensions).pages[frame]
        is_deep = decoded.samples.itemsize > 1
        return self._levels.get((reading.edition, frame), lambda: levels_of(page, small if is_deep else None))

    def _layered(self, reading: Reading, layers: int | None) -> tuple[Reading, BinaryIO, Index, int]:
        """The file that has these layers, its index, and their count."""
        file: BinaryIO = reading.file
        index = reading.index
        if layers and index.needs_coding and index.header.floor.least_mark < WHOLE:
            index = Index.of(file := io.BytesIO(self._coded.get(reading.edition, lambda: _coded(reading))))
        if layers and layers > len(index.grades):
            raise UsageError("the file has been shrunk, and no longer has this size", "choose a smaller one")
        return reading, file, index, layers or len(index.grades)

    def _decode(
        self,
        reading: Reading,
        file: BinaryIO,
        index: Index,
        count: int,
        frame: int,
        side: int | None,
        region: Region | None,
    ) -> Decoded:
        """A whole frame takes long to decode, and is kept. Lossy layers are decoded just where they are needed."""
        shape, kept = index.header.shape, index.keeping(count)
        if not shape.pixels:
            raise ImageError("it is not a picture that blindpress can draw", "save it, and open it in another program")
        is_kept = kept.whole and not (index.needs_coding and side)  # The patches' means give a small picture quickly.
        is_from_bytes = is_kept and index.header.kept  # The source's own bytes give all of their frames at once.

        def decoded() -> Decoded:
            window = None
            if (shape.frames > 1 and not is_from_bytes) or (region and not is_kept):
                metadata = read_preamble(file, reading.opener.key, index).metadata
                wanted = None if is_kept else region
                part = imagefiles.rendition_of(metadata, shape.dimensions, frames=frame, region=wanted)
                window = Window(part.frames, part.rows, part.columns)
            view = View(window, None if is_kept else side)
            return Decoded(*picture_of(reading.opener.recover(file, index, kept, view)), kept.whole)

        def one_frame(found: Decoded) -> Decoded:
            return found._replace(samples=found.samples[frame : frame + 1].copy()) if len(found.samples) > 1 else found

        if not is_kept:
            return one_frame(decoded())
        if is_from_bytes:
            return one_frame(self._whole.get(reading.edition, decoded))
        return self._whole.get((reading.edition, frame), lambda: one_frame(decoded()))


def ciphertext(reading: Reading) -> bytes:
    from PIL import Image

    from blindpress.provider.ciphertext_picture import provider_sees

    Image.fromarray(provider_sees(reading.file, side=288)).save(drawn := io.BytesIO(), "png", compress_level=1)
    return drawn.getvalue()


def data_url(image: bytes) -> str:
    """The page shows these and no Blobs, which a browser may page out to disk."""
    return f"data:image/{imagefiles.format_of(image)};base64,{base64.b64encode(image).decode()}"


def _for_screen(decoded: Decoded, **options: Any) -> bytes:
    samples, metadata, dimensions, whole = decoded
    return imagefiles.for_screen(samples, metadata, whole=whole, dimensions=dimensions, **options)


def _first_frame(reading: Reading, side: int) -> bytes:
    """Of an animation, which is stored verbatim."""
    if not media_type(reading.item.name).startswith("image/") or reading.index.size > _ANIMATION_BYTES:
        return b""
    from PIL import Image

    data, drawn = b"".join(reading.opener.open(reading.file).content.original or ()), io.BytesIO()
    with suppress(Exception), Image.open(io.BytesIO(data), formats=["GIF", "PNG", "WEBP", "AVIF"]) as image:
        if image.width * image.height <= _ANIMATION_PIXELS:  # What Pillow can't read gets no thumbnail either.
            (frame := image.convert("RGBA")).thumbnail((side, side))
            frame.save(drawn, "png", compress_level=1)
    return drawn.getvalue()


def _coded(reading: Reading) -> bytes:
    from blindpress.provider.coding import code

    model = model_with_id(reading.index.header.model_id, reading.opener.find_model)
    reading.file.seek(0)
    return code(reading.file.read(), _TRIAL, model, reading.opener.threads)
