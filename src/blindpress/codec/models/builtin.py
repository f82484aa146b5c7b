"""The models that ship in the package. None may ever change: a better one gets the next number."""

from functools import cache
from pathlib import Path

from blindpress.codec.models.model import Model
from blindpress.errors import ModelError

NEWEST = 1


def path_of(number: int) -> Path:
    return Path(__file__).with_name(f"builtin-{number}.safetensors")


def builtin_model(number: int = NEWEST) -> Model:
    if not 1 <= number <= NEWEST:
        raise ModelError(
            f"this needs built-in model {number}, which is newer than this blindpress", "upgrade blindpress"
        )
    return _load(number)


@cache
def _load(number: int) -> Model:
    return Model.from_bytes(path_of(number).read_bytes(), number)
