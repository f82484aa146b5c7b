"""The target of the browser: a side module of Emscripten's, which Pyodide's `ctypes` loads."""

import subprocess
import sys
import tempfile
from pathlib import Path

import llvmlite.binding as llvm

SYSTEM = "emscripten"  # `sys.platform` under Pyodide
_FEATURES = "+simd128,+bulk-memory,+sign-ext,+nontrapping-fptoint,+mutable-globals"


def machine() -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    system = llvm.Target.from_triple("wasm32-unknown-emscripten")
    return system.create_target_machine(cpu="mvp", features=_FEATURES, opt=3, reloc="pic", codemodel="default")


def linked(code: bytes) -> bytes:
    """llvmlite has no linker. The package `ziglang`, which `make reader` installs, has LLVM's."""
    options = ["--shared", "--experimental-pic", "--unresolved-symbols=import-dynamic", "--export-dynamic", "-s"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.o").write_bytes(code)
        command = [sys.executable, "-m", "ziglang", "wasm-ld", *options, "kernels.o", "-o", "kernels.wasm"]
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "kernels.wasm").read_bytes()
