"""What the page shows of a stored file. Everything stays in memory."""

import io
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from blindpress import imagefiles
from blindpress.archive.names import source_name
from blindpress.batch import Place
from blindpress.codec.models.model import Model
from blindpress.codec.view import View
from blindpress.crypto.keys import Key
from blindpress.errors import ImageError
from blindpress.format.container import Index
from blindpress.format.marks import WHOLE, psnr_of
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.owner.decrypt import decrypt, picture_of
from blindpress.owner.encrypt import encrypt
from blindpress.owner.models import model_with_id
from blindpress.owner.opening import read_preamble
from blindpress.provider.ciphertext_picture import provider_sees
from blindpress.provider.coding import code
from blindpress.provider.info import facts
from blindpress.provider.target import Target, fewest_layers, layers_to_fit

THUMBNAIL_SIDE = 360
PICTURE_SIDE = 4096
_TRIAL = Target(bpp=2)  # how far a scrambled file is coded to show its sizes


@dataclass(frozen=True)
class Stored:
    place: Place
    name: str  # relative to the store
    models: ModelCache
    threads: int

    def describe(self) -> dict[str, Any]:
        """Its public facts, and the name that it was encrypted from."""
        with self.place.open() as file:
            name = source_name(self.name, read_preamble(file, self.models.key).name)
            return facts(Index.read(file)) | {"name": name}

    def sizes(self) -> list[dict[str, Any]]:
        """Each size that it can be shrunk to, smallest first."""
        with self._layered() as file:
            index = Index.read(file)
        return [
            {
                "bytes": index.size_with(count),
                "psnr": psnr_of(index.promise_with(count)),
                "below_floor": count < fewest_layers(index),
            }
            for count in range(1, len(index.grades) + 1)
        ]

    def thumbnail(self) -> bytes:
        """From the first layers only, unless there is just one."""
        with self.place.open() as file:
            count = layers_to_fit(Index.of(file), THUMBNAIL_SIDE)
            return self._draw(file, count, THUMBNAIL_SIDE, threads=1)

    def picture(self, layers: int | None) -> bytes:
        """With that many layers, or as it is stored."""
        with self._layered() if layers else self.place.open() as file:
            return self._draw(file, layers, PICTURE_SIDE, self.threads)

    def ciphertext(self) -> bytes:
        with self.place.open() as file:
            image = Image.fromarray(provider_sees(file, side=640))
        image.save(drawn := io.BytesIO(), "png", compress_level=1)
        return drawn.getvalue()

    def _draw(self, file: BinaryIO, layers: int | None, side: int, threads: int) -> bytes:
        index = Index.of(file)
        if not index.header.shape.pixels:
            raise ImageError("it is stored verbatim, and has no preview", "decrypt it to see it")
        count = min(layers or len(index.marks), len(index.marks))
        opened = self.models.opener(self.place, threads).recover(file, index, index.keeping(count), View(side=side))
        samples, metadata, dimensions = picture_of(opened)
        return imagefiles.for_screen(samples, metadata, whole=opened.index.whole, side=side, dimensions=dimensions)

    def _layered(self) -> BinaryIO:
        """The file or, if the provider has yet to code it, a copy that is coded as the provider would."""
        with self.place.open() as file:
            index = Index.of(file)
        if index.needs_coding and index.header.floor.least_mark < WHOLE:
            model = model_with_id(index.header.model_id, self.models.opener(self.place).find_model)
            return io.BytesIO(_coded(self.place, index, model, self.threads))
        return self.place.open()


def load_kernels() -> None:
    """By decoding a small picture, so that the first screen doesn't wait for them."""
    key, ramp = Key.generate(), np.indices((64, 64, 3), np.uint8).prod(0, dtype=np.uint8)
    decrypt(encrypt(ramp, key, threads=1), key, max_bytes=400, threads=1)


@lru_cache(maxsize=4)
def _coded(place: Place, index: Index, model: Model, threads: int) -> bytes:
    """`index` is part of the cache's key: a file that was replaced has another."""
    return code(place.read(), _TRIAL, model, threads)
