"""python -m blindpress.compiled.building TARGET FOLDER: builds one library."""

import inspect
import json
import sys
from pathlib import Path
from typing import Any

from llvmlite import ir

from blindpress.compiled import calls, library, sources, targets
from blindpress.compiled.building import backend, entries, frontend, runtime, signatures
from blindpress.compiled.targets import Target


def build(target: Target, folder: Path) -> None:
    library.building = target
    declared = signatures.declared()
    functions = {each.kernel: calls.named(each.kernel) for each in declared}
    pointer_bits = 64
    modules = frontend.start_collecting()
    entry_points = ir.Module()
    kernels: dict[str, Any] = {name: {} for name in functions}
    exported = ["release"]
    for number, (name, signature) in enumerate(declared):
        dispatcher = functions[name].resolve()
        types = signatures.argument_types(signature)
        dispatcher.compile(types)
        symbol = f"{name}.{number}"
        result = entries.add_entry(entry_points, symbol, dispatcher.overloads[types], pointer_bits)
        kernels[name][signature] = [symbol, result]
        exported.append(symbol)

    machine = backend.native_machine(target)
    texts = [backend.text_for(machine, module) for module in (entry_points, *modules, runtime.text(pointer_bits))]
    code = backend.object_code(machine, texts, exported)
    index_path, code_path = library.paths(folder, target)
    # LLVM's loader ends the process if a symbol is missing. Better this one than a user's.
    library.Library(target, kernels, code, code_path).address_of("release")

    files = _sources([__file__, *(inspect.getfile(each.function) for each in functions.values())])
    check = library.check_of(target, sys.platform, files, kernels, code)
    code_path.write_bytes(code)
    index_path.write_text(json.dumps({"check": check, "sources": files, "kernels": kernels}))


def _sources(files: list[str]) -> list[str]:
    """These files and all that they import, as paths in the package."""
    found = {Path(source) for file in files for source in sources.sources(file)} | {signatures.PATH}
    return sorted(path.relative_to(library.PACKAGE).as_posix() for path in found)


if __name__ == "__main__":
    build(targets.TARGETS[sys.argv[1]], Path(sys.argv[2]))
