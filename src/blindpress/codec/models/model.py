"""A model: a scheme, a chain of stages, and what they learned."""

import hashlib
import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from blindpress.errors import ModelError
from blindpress.format import limits
from blindpress.format.header import SCHEMES

T = TypeVar("T")
_DESCRIPTION = "model"  # the tensor that holds the scheme, chain and settings as JSON
_RETRAIN = "use a model that blindpress train wrote"


@dataclass(frozen=True, eq=False)
class Model:
    """Arrays and settings are named `stage.name`. Anyone may have written them, so a stage checks what it takes."""

    scheme: str
    stages: tuple[str, ...]
    arrays: Mapping[str, NDArray[Any]] = field(repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    number: int = 0  # of a built-in model
    stored: bytes = field(default=b"", init=False, repr=False)
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def id(self) -> bytes:
        """What a file calls this model."""
        return bytes([self.number]) if self.number else hashlib.sha256(self.to_bytes()).digest()[:8]

    def array(self, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
        """The array `name`, checked to have this type and shape. None stands for any length but 0."""
        found = self.arrays.get(name)
        fits = found is not None and found.dtype == dtype and found.ndim == len(shape) and found.size > 0
        if found is None or not fits or any(n not in (None, m) for n, m in zip(shape, found.shape, strict=True)):
            raise ModelError(f"the model's {name} is missing or malformed", _RETRAIN)
        return found

    def derived(self, build: Callable[..., T], *names: str) -> T:
        """`build(model, *names)`, computed once: for checked tables and Gram matrices."""
        if (build, names) not in self._derived:
            self._derived[build, names] = build(self, *names)
        return self._derived[build, names]

    def to_bytes(self) -> bytes:
        """The plain content. It reveals the training images, so files hold it sealed."""
        if self.stored:  # The id must not depend on how today's safetensors would lay it out.
            return self.stored
        description = {"scheme": self.scheme, "stages": self.stages, "settings": dict(self.settings)}
        tensors = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        tensors[_DESCRIPTION] = np.frombuffer(json.dumps(description, sort_keys=True).encode(), np.uint8)
        return safetensors.numpy.save(tensors)

    @classmethod
    def from_bytes(cls, data: bytes, number: int = 0) -> Self:
        limits.check("bytes of model", len(data), limits.MODEL_BYTES)
        try:
            arrays = safetensors.numpy.load(data)
            described = json.loads(arrays.pop(_DESCRIPTION).tobytes())
            scheme = SCHEMES[SCHEMES.index(described["scheme"])]
            model = cls(scheme, tuple(map(str, described["stages"])), arrays, dict(described["settings"]), number)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise ModelError("not a model, or a damaged one", _RETRAIN) from error
        object.__setattr__(model, "stored", data)
        return model
