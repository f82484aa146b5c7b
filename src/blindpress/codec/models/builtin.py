"""The models that ship in the package. None may ever change: a better one gets the next number."""

from functools import cache
from pathlib import Path

from blindpress.codec.models.model import Model
from blindpress.errors import ModelError

NEWEST = 2
RELEASED = 2  # Files in users' hands depend on the models up to this one.


def path_of(number: int) -> Path:
    return Path(__file__).with_name(f"builtin-{number}.safetensors")


@cache
def builtin_model(number: int = NEWEST) -> Model:
    if not 1 <= number <= NEWEST:
        hint = "upgrade blindpress"
        raise ModelError(f"this needs built-in model {number}, which is newer than this blindpress", hint)
    return Model.from_bytes(path_of(number).read_bytes(), number)
