"""Lets Pillow, and so whatever uses it, open encrypted files."""

import math
from dataclasses import replace
from typing import IO, Any, BinaryIO, cast

import numpy as np
from PIL import Image, ImageFile

from blindpress import imagefiles
from blindpress.codec.models.model import Model
from blindpress.codec.view import View, Window
from blindpress.crypto.keys import Key
from blindpress.errors import ImageError, UsageError, within_memory
from blindpress.format.container import Index
from blindpress.format.header import MAGIC
from blindpress.imagefiles import convert, formats
from blindpress.imagefiles.formats import Holds, pillow
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.metadata import chunks, exif
from blindpress.imagefiles.metadata.pages import decode
from blindpress.owner.decrypt import picture_of
from blindpress.owner.opening import Opener, read_preamble
from blindpress.parallel import thread_count
from blindpress.provider.target import Target

_FORMAT = "BLINDPRESS"
_EVERY_MODE = Holds.GREY | Holds.ALPHA | Holds.PROFILE | Holds.COLOUR_CODES


def register_opener(key: Key, model: Model | None = None, *, threads: int | None = None) -> None:
    """From now on `PIL.Image.open` reads files that this key opens. `draft` and `thumbnail` read only a preview.

    The picture is upright. Pillow has 16 bits only for grey, so deep colour is cut to 8.
    """
    if not isinstance(key, Key):
        raise UsageError(f"expected a Key, not {type(key).__name__}", "use Key.load(path)")
    opener = Opener(key, lambda _: model, thread_count(threads))

    def opened(file: IO[bytes], name: str | bytes) -> EncryptedImage:
        return EncryptedImage(file, name, opener)

    Image.register_open(_FORMAT, opened, lambda start: start.startswith(MAGIC))
    Image.register_extension(_FORMAT, ".bp")


class EncryptedImage(ImageFile.ImageFile):
    format = _FORMAT
    format_description = "blindpress"
    _is_loaded = False

    def __init__(self, file: IO[bytes], name: str | bytes, opener: Opener) -> None:
        self._opener = opener
        super().__init__(file, name)

    def _open(self) -> None:
        self._file = cast(BinaryIO, self.fp)
        index = Index.read(self._file)
        if not index.has_picture:
            raise ImageError("the file was stored verbatim, and has no samples", "decrypt_file gives its bytes")
        self._shape = index.header.shape
        self._metadata = read_preamble(self._file, self._opener.key, index).metadata
        self._pages = decode(self._metadata, self._shape.dimensions).pages
        self.n_frames = len(self._pages)
        self.is_animated = self.n_frames > 1
        self._choose(0, fit=None)

    def tell(self) -> int:
        return self._frame

    def seek(self, frame: int) -> None:
        if not 0 <= frame < self.n_frames:
            raise EOFError(f"there is no frame {frame}")
        if frame != self._frame:
            self._choose(frame, fit=None)

    def draft(self, mode: str | None, size: tuple[int, int] | None) -> tuple[str, tuple[int, int, float, float]] | None:
        """As for a JPEG, the picture still covers `size`."""
        if size is None or self._is_loaded or self._fit:
            return None
        share = max(size[0] / self.width, size[1] / self.height)
        if not 0 < share < 1:
            return None
        self._choose(self._frame, fit=math.ceil(share * max(self.size)))
        return self.mode, (0, 0, *self.size)

    def load(self) -> Any:
        if not self._is_loaded:
            self.im = self._decoded().im
            self._is_loaded = True
            if self._exclusive_fp and self.n_frames == 1:
                self._file.close()
        return Image.Image.load(self)

    def _choose(self, frame: int, fit: int | None) -> None:
        """Sets what Pillow tells of a picture before it is loaded."""
        self._frame = frame
        self._fit = fit
        self._is_loaded = False
        self._rendition = imagefiles.rendition_of(self._metadata, self._shape.dimensions, frames=frame).of_one_page(fit)
        height, width = self._rendition.size_of(self._rendition.box)
        page = chunks.lifted(self._pages[frame])
        dtype = page.dtype.decode() if page.dtype in (b"|u1", b"|i1") else self._shape.dtype
        sample = _for_pillow(ImageFrame(np.zeros((1, 1, page.channels), dtype), page).changed())
        self._size = width, height
        self._mode = _image_of(sample).mode
        tags = exif.upright_exif(page.exif, transposed=page.orientation > 4)
        self.info = {"icc_profile": sample.page.icc} if sample.page.icc else {}
        if tags:
            self.info["exif"] = exif.PREFIX + tags

    @within_memory()
    def _decoded(self) -> Image.Image:
        part = self._rendition
        longer = max(self._shape.height, self._shape.width)
        target = Target(fit=math.ceil(part.fit * longer / part.longer_side)) if part.fit else False
        opened = self._opener.open(self._file, preview=target, view=View(Window(part.frames, part.rows, part.columns)))
        samples, _, dimensions = picture_of(opened)
        if tuple(dimensions) != self._shape.dimensions:
            raise ImageError("the header is wrong about the picture's size", "decrypt_file gives its bytes")
        (frame,) = part.for_samples(samples).draw(samples, whole=opened.index.whole)
        assert frame
        return _image_of(_for_pillow(convert.turned(frame)))


def _for_pillow(frame: ImageFrame) -> ImageFrame:
    holds = _EVERY_MODE
    if frame.page.channels == 1:
        holds |= Holds.DEPTH
    if not frame.page.alpha:
        holds |= Holds.CMYK | Holds.LAB
    return convert.fitted([frame], replace(formats.BY_NAME["png"], name="Pillow", holds=holds))[0]


def _image_of(frame: ImageFrame) -> Image.Image:
    """One that owns its pixels."""
    image = Image.fromarray(frame.pixels[..., 0]) if frame.pixels.itemsize > 1 else pillow.image_of(frame)
    return image.copy()
