"""python -m fuzz [TARGET...] [--seconds N | --cases N] [--seed S] [--replay FOLDER]"""

import argparse
import importlib
import math
import os
import sys
from pathlib import Path

from fuzz import TARGETS, WORK


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz")
    parser.add_argument("targets", nargs="*", default=TARGETS, help=f"of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--seconds", type=float, default=600, help="of processor time for each, besides compiling")
    parser.add_argument("--cases", type=int, default=math.inf, help="the most for each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--replay", type=Path, help="run one saved input, and let its error through")
    arguments = parser.parse_args()
    # Numba's cache doesn't tell checked kernels from others, so they get a folder of their own.
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(WORK / "kernels"), OPENBLAS_NUM_THREADS="1")
    from fuzz.running import fuzz, limit_memory  # Numba reads its settings when it is imported.

    limit_memory()
    faults = 0
    for name in arguments.targets:
        target = importlib.import_module(f"fuzz.{name}")
        if arguments.replay:
            target.check({path.name: path.read_bytes() for path in arguments.replay.iterdir()})
        else:
            faults += fuzz(target, arguments.seed, arguments.seconds, arguments.cases)
    return int(faults > 0)


sys.exit(main())
