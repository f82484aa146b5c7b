"""python -m blindpress.compiled.building TARGET FOLDER: builds one library."""

import inspect
import json
import sys
from pathlib import Path
from typing import Any

from llvmlite import ir

from blindpress.compiled import calls, library, sources, targets
from blindpress.compiled.building import backend, entries, frontend, runtime, signatures, webassembly
from blindpress.compiled.targets import Target


def build(target: Target, folder: Path) -> None:
    library.building = target
    is_wasm = target.architecture == "wasm32"
    pointer_bits = 32 if is_wasm else 64
    kernels, modules = _in_ir(signatures.declared(), pointer_bits)
    symbols = {"release"} | {symbol for each in kernels.values() for symbol, _ in each.values()}
    machine = webassembly.machine() if is_wasm else backend.native_machine(target)
    texts = [backend.text_for(machine, module) for module in (*modules, runtime.text(pointer_bits))]
    code = backend.object_code(machine, texts, symbols)
    index_path, code_path = library.paths(folder, target)
    if is_wasm:
        code = webassembly.linked(code)
    else:  # LLVM's loader ends the process if a symbol is missing. Better this one than a user's.
        library.Library(target, kernels, code, code_path).address_of("release")
    files = _sources([__file__, *(inspect.getfile(calls.named(name).function) for name in kernels)])
    check = library.check_of(target, webassembly.SYSTEM if is_wasm else sys.platform, files, kernels, code)
    code_path.write_bytes(code)
    index_path.write_text(json.dumps({"check": check, "sources": files, "kernels": kernels}))


def _in_ir(declared: list[signatures.Declaration], pointer_bits: int) -> tuple[dict[str, Any], list[ir.Module]]:
    """The library's index of kernels, and the modules that have them and their entry points."""
    dispatchers = {each.kernel: calls.named(each.kernel).resolve() for each in declared}
    modules = frontend.start_collecting()
    entry_points = ir.Module()
    kernels: dict[str, Any] = {name: {} for name in dispatchers}
    for number, (name, signature) in enumerate(declared):
        types = signatures.argument_types(signature)
        dispatchers[name].compile(types)
        symbol = f"{name}.{number}"
        result = entries.add_entry(entry_points, symbol, dispatchers[name].overloads[types], pointer_bits)
        kernels[name][signature] = [symbol, result]
    return kernels, [entry_points, *modules]


def _sources(files: list[str]) -> list[str]:
    """These files and all that they import, as paths in the package."""
    found = {Path(source) for file in files for source in sources.sources(file)} | {signatures.PATH}
    return sorted(path.relative_to(library.PACKAGE).as_posix() for path in found)


if __name__ == "__main__":
    build(targets.TARGETS[sys.argv[1]], Path(sys.argv[2]))
