"""A file is the length of a JSON header, that header, and then the tensors' little-endian bytes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from safetensors import SafetensorError

_DTYPES = {"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8", "C64": "<c8"}
_DTYPES |= {f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}


def load(data: bytes) -> dict[str, Any]:
    start = 8 + int.from_bytes(data[:8], "little")
    try:
        header = json.loads(data[8:start])
        header.pop("__metadata__", None)
        return {name: _tensor(memoryview(data)[start:], **entry) for name, entry in header.items()}
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise SafetensorError(str(error)) from error


def load_file(path: Path) -> dict[str, Any]:
    return load(Path(path).read_bytes())


def _tensor(content: memoryview, dtype: str, shape: list[int], data_offsets: list[int]) -> Any:
    start, end = data_offsets
    return np.frombuffer(content[start:end], _DTYPES[dtype]).reshape(shape).copy()
