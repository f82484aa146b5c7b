"""Shrinking a file, with no key."""

from typing import TYPE_CHECKING

from blindpress.errors import within_memory
from blindpress.format.container import split, truncate
from blindpress.format.marks import WHOLE
from blindpress.format.wire import Buffer, view_of
from blindpress.provider.target import Target, in_bytes

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model


def compress(
    blob: Buffer,
    *,
    max_bytes: int | str | None = None,
    bpp: float | None = None,
    psnr: float | None = None,
    atoms: int | None = None,
    epsilon: float | None = None,
    model: "Model | bytes | None" = None,
    threads: int | None = None,
) -> bytes:
    """Shrink an encrypted image to one target.

    `max_bytes` and `bpp` bound the whole file; `psnr` keeps the fewest layers that are sure to give that many dB.
    `atoms` (per patch) and `epsilon` (RMS error per pixel, in 255ths of the peak) apply to a scrambled file that is
    not yet coded, and `model` is the provider's model, or its bytes, if the file embeds none. A target that can't be
    met raises `TargetError`, whose `nearest` is the file at the nearest one that can.
    """
    return shrink(view_of(blob), Target(in_bytes(max_bytes), bpp, psnr, atoms, epsilon), model, threads)


@within_memory()
def shrink(blob: Buffer, target: Target, model: "Model | bytes | None" = None, threads: int | None = None) -> bytes:
    """Code the file if the owner left that to the provider, then drop layers."""
    index, _ = split(blob)
    if index.needs_coding and index.header.floor != WHOLE and not target.met_by(index):
        from blindpress.provider.coding import code  # Dropping layers loads no NumPy.

        coded = code(blob, target, model, threads)
        coded_index, _ = split(coded)
        if coded_index.marks[-1] >= max(index.header.floor, target.mark):  # Otherwise only the whole file will do.
            if target.atoms or target.epsilon:
                return coded
            blob, index = coded, coded_index
    count, miss = target.nearest(index)
    shrunk = truncate(blob, count)
    if miss:
        miss.nearest = shrunk
        raise miss
    return shrunk
