"""Comparing models on images that none of them has seen."""

import io
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Readers
from blindpress.errors import TargetError
from blindpress.format.container import Index
from blindpress.format.floors import NO_FLOOR
from blindpress.format.marks import WHOLE
from blindpress.imagefiles import Picture
from blindpress.owner.encrypt import encrypt_file, protect
from blindpress.owner.preamble import Preamble
from blindpress.owner.settings import Settings
from blindpress.provider.compress import compress

Curve = NDArray[np.float64]  # (points, 2): a rising mark, and the logarithm of the size of the whole file that has it

TOP_BPP, _LEAST_TOP_BYTES = 1, 512


def curve_of(samples: Samples, peak: float, data: bytes | None, model: Model | None, threads: int) -> Curve:
    """The sizes that a real file can be shrunk to: all of them for the built-in model, and otherwise the small ones.

    `data` is the file that holds just these samples, if there is one. No model shrinks its metadata.
    """
    settings = Settings(Readers.of(Key.generate(), ()), model, NO_FLOOR, tune="psnr")
    if data is None:
        blob = protect(Picture(samples, b"", peak, True, NO_FLOOR.mark), Preamble(), None, settings, threads)
    else:
        blob = b"".join(encrypt_file(io.BytesIO(data), settings, Preamble(time=time.time_ns()), threads=threads)[0])
    if model is not None:
        try:
            most = max(samples[..., 0].size * TOP_BPP // 8, _LEAST_TOP_BYTES)
            blob = compress(blob, max_bytes=most, threads=threads)
        except TargetError as miss:
            blob = miss.nearest or blob
    index = Index.parse(blob)
    marks, firsts = np.unique([mark for mark in index.marks if mark != WHOLE], return_index=True)
    return np.column_stack([marks, np.log([index.size_with(first + 1) for first in firsts])])


def size_ratio(curves: Sequence[Curve], references: Sequence[Curve]) -> float | None:
    """The geometric mean of size over the reference's at the same quality, or at the nearest that it has."""
    logarithms = [
        size - np.interp(mark, *reference.T)
        for curve, reference in zip(curves, references, strict=True)
        if len(reference)
        for mark, size in curve
    ]
    return float(np.exp(np.mean(logarithms))) if logarithms else None
