"""Kernels that were compiled ahead of time: a library for each target, as a file of code and a JSON index.

The index has one hash, of the code, of itself, and of every source file that went into them. So one test finds a
library that is stale, damaged or for another system. Such a library counts as missing.
"""

import ctypes
import functools
import hashlib
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from blindpress.compiled import calls, sources, targets
from blindpress.compiled.targets import Target

PACKAGE = Path(__file__).parents[1]
FOLDER = PACKAGE / "compiled" / "built"

building: Target | None = None  # Set by a process that builds a library, before it imports any kernel.
_engines: list[Any] = []  # Each holds code that must stay in memory for as long as the process.


class Library:
    def __init__(self, target: Target, kernels: dict[str, Any], code: bytes, path: Path) -> None:
        self.target = target
        self.kernels = kernels  # for each kernel's name and each of its signatures: its symbol, and its result's type
        self._code = code
        self._path = path
        self._lock = threading.Lock()
        self._address_of: Callable[[str], int] | None = None

    def entry(self, name: str, given: str) -> calls.Entry | None:
        """The kernel's code for arguments of the `given` types."""
        declared = calls.best_fit(given, self.kernels[name])
        if declared is None:
            return None
        symbol, result = self.kernels[name][declared]
        return calls.Entry(self.address_of(symbol), self.address_of("release"), result)

    def address_of(self, symbol: str) -> int:
        with self._lock:
            if self._address_of is None:
                is_wasm = self.target.architecture == "wasm32"
                self._address_of = _load_shared(self._path) if is_wasm else _load_object(self._code)
            return self._address_of(symbol)


def _load_object(code: bytes) -> Callable[[str], int]:
    """LLVM's loader takes an object file as it is, on every system. So making one needs no linker."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_function_address


def _load_shared(path: Path) -> Callable[[str], int]:
    shared = ctypes.CDLL(str(path))
    return lambda symbol: ctypes.cast(shared[symbol], ctypes.c_void_p).value or 0


def paths(folder: Path, target: Target) -> tuple[Path, Path]:
    """Of the index, and of the code."""
    return folder / f"{target.name}.json", folder / f"{target.name}.bin"


def check_of(target: Target, system: str, files: list[str], kernels: dict[str, Any], code: bytes) -> str:
    check = hashlib.sha256(json.dumps([target.name, system, files, kernels]).encode())
    for content in (code, *(sources.content(str(PACKAGE / file)) for file in files)):
        check.update(hashlib.sha256(content).digest())
    return check.hexdigest()


def read(folder: Path, target: Target) -> Library | None:
    index_path, code_path = paths(folder, target)
    try:
        index = json.loads(index_path.read_bytes())
        code = code_path.read_bytes()
        if index["check"] != check_of(target, sys.platform, index["sources"], index["kernels"], code):
            return None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return Library(target, index["kernels"], code, code_path)


@functools.cache
def current() -> Library | None:
    """The fastest sound library that this processor can run."""
    if building or os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0":  # A library checks no bounds.
        return None
    return next(filter(None, (read(FOLDER, target) for target in targets.runnable())), None)


@functools.cache
def current_target() -> Target:
    """What this process lays out its arrays for. That has to be what its library was compiled for."""
    if building:
        return building
    library = current()
    return library.target if library else next(iter(targets.runnable()), targets.OTHER)
