"""Holds the place of the package imagecodecs, which is large, so that modules can import it before it is fetched."""

import importlib
import sys
from pathlib import Path
from typing import Any

_THIS = sys.modules[__name__]


class NotFetched(BaseException):  # It must pass every handler of errors.
    """The call is to be made again after the runtime's second download."""


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    if not Path(__file__).with_name(__name__).is_dir():
        raise NotFetched
    if sys.modules.get(__name__) is _THIS:
        del sys.modules[__name__]  # A package comes before a module of the same name.
    return getattr(importlib.import_module(__name__), name)
