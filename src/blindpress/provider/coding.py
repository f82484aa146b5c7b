"""Coding a scrambled file, with no key. The provider knows stages, and no schemes."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import pairwise

from blindpress.codec.models.model import Model
from blindpress.codec.patchwise.coder import Goal
from blindpress.codec.patchwise.interleaving import Interleaver, signals_share
from blindpress.format import ladder
from blindpress.format.container import Index, join, split
from blindpress.format.marks import Grade, marks_for
from blindpress.format.wire import Buffer, counted
from blindpress.parallel import thread_count
from blindpress.provider.ciphertext import CRC_BYTES, Ciphertext, coder_of, join_layers, sealed_part, split_layers
from blindpress.provider.target import Target

_NEAR_ENOUGH = 1.02  # Under `atoms` or `epsilon`, values are refined until the error is this near to its least.


def code(blob: Buffer, target: Target, model: Model | bytes | None = None, threads: int | None = None) -> bytes:
    """The file in layers, as far as `target` and the owner's floor need, if the coder can go that far."""
    index, layers = split(blob)
    text = Ciphertext.parse(index, split_layers(index, layers)[0])
    model = text.model_for(index, model)
    sealed, budget = sealed_part(layers[0]), target.budget(index.header.shape) or 0
    reach = budget and max(budget, ladder.first_size(index.header.shape.pixels))
    by_rule, least = bool(target.atoms or target.epsilon), max(target.level.least_mark, index.header.floor.least_mark)

    def mark(error: float) -> int:
        return marks_for([text.tiling.error_bound(error)], text.peak)[0]

    def marked(error: float) -> bool:
        return mark(error) >= least

    def enough(length: int, error: float) -> bool:
        return not by_rule and length >= reach and marked(signals_share(error, text.thumbnail))

    norm = target.epsilon and target.epsilon * text.peak / 255 * text.tiling.side
    signals = coder_of(model).encode(
        text.signals, model, Goal(text.peak, enough, target.atoms, norm), thread_count(threads)
    )
    near = _NEAR_ENOUGH * (signals.errors[-1] + text.thumbnail.errors[-1])
    good = (lambda error: error <= near and marked(error)) if by_rule else marked
    contents, errors = _fill(Interleaver(text.thumbnail, signals), index, len(counted(sealed)), budget, good)
    marks = marks_for([text.tiling.error_bound(error) for error in errors], text.peak)
    return join(index.header, map(Grade, marks), join_layers(sealed, contents, marks))


def _fill(
    interleaver: Interleaver, index: Index, sealed: int, budget: int, good: Callable[[float], bool]
) -> tuple[list[bytes], list[float]]:
    """Each layer's content and error. The last is just long enough to be `good`, or to fill the `budget`."""
    contents: list[bytes] = []
    errors: list[float] = []
    lengths: list[int] = []
    for start, end in pairwise((0, *ladder.truncation_points(index.header.shape.pixels, CRC_BYTES))):
        layer_size, extra = end - start, CRC_BYTES + sealed * (not lengths)
        room = min(layer_size, interleaver.left)
        size = Index(index.header, (Grade(0),) * (len(lengths) + 1), (*lengths, layer_size + extra)).size
        # However small the budget, there is a whole first layer: less would hardly be a picture.
        spare = room if budget and not lengths else min(layer_size - (size - budget), room)
        if errors and good(errors[-1]) and spare < 2:
            break
        room = bisect_left(range(room), True, max(spare, 1), key=lambda less: good(interleaver.error(less)))
        ended = room < layer_size or room == interleaver.left
        errors.append(interleaver.error(room))
        contents.append(interleaver.take(room))
        lengths.append(room + extra)
        if ended:
            break
    return contents, errors
