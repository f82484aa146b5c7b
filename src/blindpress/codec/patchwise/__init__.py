"""The papers' coders, `atoms` and `codewords`. docs/format/scrambled.md specifies their streams.

A picture is split into a thumbnail of patch means and signals: what the means leave of each patch and channel. The two
are coded apart, so that someone with no key can code the signals, and then interleaved into layers.
"""

import importlib
from types import ModuleType
from typing import cast

from blindpress.codec.patchwise.coder import SignalCoder
from blindpress.errors import ModelError

CODERS = ("atoms", "codewords")


def coder_named(name: str) -> SignalCoder:
    if name not in CODERS:
        raise ModelError(f"{name!r} is not a stage that codes patches", "use a model that blindpress train wrote")
    return cast(SignalCoder, importlib.import_module(f"{__name__}.{name}"))


def learner_named(name: str) -> ModuleType:
    """The module whose `learn` and `adopt` give that coder's arrays."""
    return importlib.import_module(f"{__name__}.learn_{name}")
