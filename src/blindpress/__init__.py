"""Encrypt images so that a storage provider with no key can still shrink them."""

import importlib
from typing import TYPE_CHECKING, Any

from blindpress.errors import (
    DamagedError,
    DamagedImageError,
    Error,
    ExistsError,
    ImageError,
    LimitError,
    MissingError,
    ModelError,
    StoreError,
    TargetError,
    UsageError,
    WrongKeyError,
)

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model as Model
    from blindpress.crypto.keys import Key as Key
    from blindpress.crypto.keys import Recipient as Recipient
    from blindpress.jobs.owner.archive import Archive as Archive
    from blindpress.owner.decrypt import decrypt as decrypt
    from blindpress.owner.decrypt import decrypt_file as decrypt_file
    from blindpress.owner.encrypt import encrypt as encrypt
    from blindpress.owner.models import load_model as load_model
    from blindpress.owner.models import save_model as save_model
    from blindpress.owner.pillow_plugin import register_opener as register_opener
    from blindpress.owner.rekey import rekey as rekey
    from blindpress.owner.schemes.research import model_from as model_from
    from blindpress.owner.schemes.research import plain_vectors as plain_vectors
    from blindpress.owner.schemes.research import scramble as scramble
    from blindpress.owner.schemes.research import unscramble as unscramble
    from blindpress.owner.schemes.scrambled import provider_model as provider_model
    from blindpress.owner.training.train import train as train
    from blindpress.provider.arrays import embedded_model as embedded_model
    from blindpress.provider.arrays import read_codes as read_codes
    from blindpress.provider.arrays import read_signals as read_signals
    from blindpress.provider.arrays import scrambled_vectors as scrambled_vectors
    from blindpress.provider.compress import bytes_needed as bytes_needed
    from blindpress.provider.compress import compress as compress
    from blindpress.provider.info import info as info

# Each name is imported on first use, so that a provider loads no key code, and dropping layers loads no NumPy.
_HOMES = {
    "Archive": "jobs.owner.archive",
    "Key": "crypto.keys",
    "Model": "codec.models.model",
    "Recipient": "crypto.keys",
    "bytes_needed": "provider.compress",
    "compress": "provider.compress",
    "decrypt": "owner.decrypt",
    "decrypt_file": "owner.decrypt",
    "embedded_model": "provider.arrays",
    "encrypt": "owner.encrypt",
    "info": "provider.info",
    "load_model": "owner.models",
    "model_from": "owner.schemes.research",
    "plain_vectors": "owner.schemes.research",
    "provider_model": "owner.schemes.scrambled",
    "read_codes": "provider.arrays",
    "read_signals": "provider.arrays",
    "register_opener": "owner.pillow_plugin",
    "rekey": "owner.rekey",
    "save_model": "owner.models",
    "scramble": "owner.schemes.research",
    "scrambled_vectors": "provider.arrays",
    "train": "owner.training.train",
    "unscramble": "owner.schemes.research",
}

__all__ = [
    "DamagedError",
    "DamagedImageError",
    "Error",
    "ExistsError",
    "ImageError",
    "LimitError",
    "MissingError",
    "ModelError",
    "StoreError",
    "TargetError",
    "UsageError",
    "WrongKeyError",
]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
