"""What a provider holds, drawn as a picture."""

import math
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from blindpress.format.container import Index


def provider_sees(file: BinaryIO, side: int) -> NDArray[np.uint8]:
    """Grey pixels, at most `side` each way: a scrambled file's patches until it is coded, and otherwise the bytes."""
    index = Index.of(file)
    if index.needs_coding:
        return _patches(index, file.read())[:side, :side]
    width = max(min(math.isqrt(index.size - index.offset), side), 1)
    return np.frombuffer(file.read(width * width).ljust(1), np.uint8).reshape(width, width)


def _patches(index: Index, layer: bytes) -> NDArray[np.uint8]:
    """The first channel of the first frame, in the stored order, with two standard deviations each side of grey."""
    from blindpress.codec.patchwise.patches import picture_of
    from blindpress.provider.ciphertext import Ciphertext, split_layers

    ciphertext = Ciphertext.parse(index, split_layers(index, [layer])[0])
    _, rows, columns, _ = ciphertext.tiling.thumbnail
    picture = picture_of(ciphertext.signals[:, 0, 0].reshape(1, rows, columns, 1, -1))[0, ..., 0]
    return np.clip(128 + picture * (64 / max(picture.std(), 1)), 0, 255).astype(np.uint8)
