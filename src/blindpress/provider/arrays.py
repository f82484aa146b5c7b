"""What a provider sees of a scrambled file, as arrays. None of it takes a key."""

from blindpress.codec.models.model import Model
from blindpress.codec.patchwise.coder import STEPS, Array, Codes
from blindpress.codec.patchwise.interleaving import deinterleave
from blindpress.codec.patchwise.patches import Tiling
from blindpress.errors import UsageError, within_memory
from blindpress.format.container import Index, split
from blindpress.format.wire import Buffer, view_of
from blindpress.provider.ciphertext import Ciphertext, check_model, coder_of, split_layers


def read_signals(blob: Buffer) -> Array:
    """The scrambled patches of a file that is not yet coded, in samples: (patches * frames * channels, n)."""
    signals = _uncoded(blob)[1].signals
    return signals.reshape(-1, signals.shape[-1]) / STEPS


def embedded_model(blob: Buffer) -> Model:
    """The provider's model, from a file that is not yet coded."""
    index, text = _uncoded(blob)
    return text.model_for(index, None)


@within_memory()
def read_codes(blob: Buffer, model: Model | bytes) -> Codes:
    """The atoms or codewords of a coded file. The `model` may be the provider's or the owner's."""
    index, layers = split(view_of(blob))
    if not index.header.scrambled or index.whole:
        raise UsageError("only a scrambled file that was coded has codes", "run compress on a scrambled file first")
    coder = coder_of(model := check_model(index, model))
    grid = Tiling.of(index.header.shape, coder.signal_length(model)).grid
    return coder.read(deinterleave(split_layers(index, layers))[1], grid, model)


def scrambled_vectors(model: Model) -> Array:
    """A model's atoms (of unit norm) or its codebooks (stacked, in 8-bit levels), as turned by Q."""
    return coder_of(model).vectors(model)


def _uncoded(blob: Buffer) -> tuple[Index, Ciphertext]:
    index, layers = split(view_of(blob))
    if not index.needs_coding:
        raise UsageError("only a scrambled file that is not yet coded has signals", "encrypt with a scrambled model")
    return index, Ciphertext.parse(index, split_layers(index, layers)[0])
