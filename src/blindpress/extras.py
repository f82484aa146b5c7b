"""Optional dependencies."""

import importlib
from types import ModuleType

from blindpress.errors import Error


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the `extra` that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise Error(
            f"this needs {error.name}, which is not installed",
            f"run pip install '.[{extra}]' in a clone of blindpress",
        ) from error
