"""Shrinking a file, with no key."""

from typing import TYPE_CHECKING

from blindpress.errors import within_memory
from blindpress.format.container import Index, shrunk, split
from blindpress.format.marks import WHOLE
from blindpress.format.wire import Buffer
from blindpress.provider.inputs import Input, reading
from blindpress.provider.target import Target, in_bytes

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model


def compress(
    blob: Input,
    *,
    quality: float | None = None,
    max_bytes: int | str | None = None,
    bpp: float | None = None,
    fit: int | None = None,
    psnr: float | None = None,
    max_error: int | None = None,
    atoms: int | None = None,
    epsilon: float | None = None,
    model: "Model | bytes | None" = None,
    threads: int | None = None,
) -> bytes:
    """Shrink an encrypted image to one target.

    `quality` keeps the fewest layers that should look that good (50 medium, 70 high, 90 can't be told apart), and
    `fit` those that a longer side of that many pixels needs: both are estimates. `max_bytes` and `bpp` bound the whole
    file. `psnr`, in dB, and `max_error`, for every sample, are promises.

    `atoms` (per patch) and `epsilon` (RMS error per pixel, in 255ths of the peak) apply to a scrambled file that is
    not yet coded, and `model` is the provider's model, or its bytes, if the file embeds none. A target that can't be
    met raises `TargetError`, whose `nearest` is the file at the nearest one that can.
    """
    target = Target(in_bytes(max_bytes), bpp, psnr, atoms, epsilon, quality, fit, max_error)
    with reading(blob) as file:
        file.seek(0)
        return shrink(memoryview(file.read()), target, model, threads)


def bytes_needed(start: Input, *, fit: int | None = None, quality: float | None = None) -> int:
    """How many of a stored file's first bytes `decrypt` needs for this preview. `start` is its first 8 kB, or more."""
    with reading(start) as file:
        index = Index.read(file)
    kept, _ = Target(fit=fit, quality=quality).nearest(index, preview=True)
    return index.spans(kept)[0].stop


@within_memory()
def shrink(blob: Buffer, target: Target, model: "Model | bytes | None" = None, threads: int | None = None) -> bytes:
    """Code the file if the owner left that to the provider, then drop layers."""
    index, _ = split(blob)
    least = max(index.header.floor.least_mark, target.level.least_mark) if index.needs_coding else WHOLE
    if least < WHOLE and not target.met_by(index):
        from blindpress.provider.coding import code  # Dropping layers loads no NumPy.

        coded = code(blob, target, model, threads)
        coded_index, _ = split(coded)
        if coded_index.marks[-1] >= least:  # Otherwise only the whole file will do.
            if target.atoms or target.epsilon:
                return coded
            blob, index = coded, coded_index
    kept, miss = target.nearest(index)
    result = shrunk(blob, index, kept)
    if miss:
        miss.nearest = result
        raise miss
    return result
