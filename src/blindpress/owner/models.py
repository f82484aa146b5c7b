"""Model files. A trained model reveals its training images, so it is sealed, and stored verbatim."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, BinaryIO

from blindpress.crypto.key_files import checked_path, write_secret
from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers, seal_of
from blindpress.errors import Error, ModelError, UsageError
from blindpress.format import limits
from blindpress.format.container import Index
from blindpress.owner import stored
from blindpress.owner.preamble import Preamble

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model

ModelFinder = Callable[[bytes], "Model | None"]  # from an id to the nearest thing to that model, if any
_USE_TRAINED = "give the file that blindpress train wrote, and the key that it was trained with"


def save_model(
    model: Model, path: str | os.PathLike[str], key: Key, *, recipients: Iterable[Recipient | str] = ()
) -> None:
    """Write a sealed model, never over another file."""
    write_secret(path, seal_model(model, Readers.of(key, recipients)))


def load_model(path: str | os.PathLike[str], key: Key) -> Model:
    """Read what `save_model` or `blindpress train` wrote."""
    try:
        with checked_path(path).open("rb") as file:
            return open_model(file, key, str(path))
    except OSError as error:
        raise ModelError(f"can't read the model {path}: {error.strerror}", _USE_TRAINED) from None


def seal_model(model: Model, readers: Readers) -> bytes:
    return b"".join(stored.store(io.BytesIO(checked(model).to_bytes()), Preamble(), readers, model.id))


def open_model(file: BinaryIO, key: Key, name: str) -> Model:
    from blindpress.codec.models.model import Model

    try:
        index = Index.of(file)
        if not index.header.holds_model:
            raise ModelError("it is an encrypted file, not a model")
        content = stored.recover(file, index, seal_of(index.header, key))
        limits.check("bytes of model", content.preamble.size or 0, limits.MODEL_BYTES)
        return Model.from_bytes(b"".join(content.original or ()))
    except Error as error:
        raise ModelError(f"can't open the model {name}: {error}", _USE_TRAINED) from None


def checked(model: Model) -> Model:
    from blindpress.codec.models.model import Model

    if not isinstance(model, Model):
        raise UsageError(f"expected a Model, not {type(model).__name__}", "use train(), or load_model(path, key)")
    return model


def model_with_id(model_id: bytes, find: ModelFinder) -> Model:
    """A built-in model, or the trained one that `find` gives."""
    if len(model_id) == 1:
        from blindpress.codec.models.builtin import builtin_model

        return builtin_model(model_id[0])
    needed, model = model_id.hex(), find(model_id)
    hint = f"give the model that encrypted it; a copy named {needed}.bpmodel was put in any output folder"
    if model is None:
        raise ModelError(f"the file needs the trained model {needed}, which is missing", hint)
    if checked(model).id != model_id:
        raise ModelError(f"the file needs the model {needed}, and was given {model.id.hex()}", hint)
    return model
