"""Trains the newest built-in model: `python -m training DATA [PART...]`. Each part needs those before it."""

import importlib
import sys
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from blindpress.codec.models import builtin
from blindpress.codec.models.model import Model
from training.corpus import Corpus

PARTS = ("weights", "contexts", "residual", "postfilter", "quality")


def save(arrays: dict) -> None:
    """Add these to the newest built-in model, or replace them there."""
    path = builtin.path_of(builtin.NEWEST)
    kept = dict(Model.from_bytes(path.read_bytes()).arrays) if path.exists() else {}
    path.write_bytes(Model("sealed", ("planes", "exact"), kept | arrays).to_bytes())
    builtin.builtin_model.cache_clear()


def main(data: str, *parts: str) -> None:
    """A part may name one of its sets of arrays, as in `postfilter:visual`."""
    if builtin.NEWEST <= builtin.RELEASED:
        sys.exit(f"built-in model {builtin.NEWEST} is released, and stored files need it as it is: raise NEWEST first")
    torch.set_num_threads(1)
    threadpool_limits(1)
    corpus = Corpus(Path(data))
    for part, _, only in (part.partition(":") for part in parts or PARTS):
        module = importlib.import_module(f"training.{part}")
        for name in [only] if only else module.SETS:
            print(f"training {part}:{name}", flush=True)
            save(module.learn(corpus, name))


if __name__ == "__main__":
    main(*sys.argv[1:])
