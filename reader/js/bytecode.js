// node bytecode.js FOLDER KEPT...: compiles every Python file in FOLDER/site, with the Python that is to run it.
// Bytecode takes the place of the source, except for the files KEPT. Compiling in the browser would take seconds.
// FOLDER/first.txt gets the names of what Pyodide itself imports as it starts.
import { loadPyodide } from "pyodide";

const [folder, ...kept] = process.argv.slice(2);
const python = await loadPyodide({ env: { PYTHONNODEBUGRANGES: "1" } }); // Tracebacks name lines, but not columns.
python.mountNodeFS("/build", folder);
python.globals.set("kept", python.toPy(kept));
python.runPython(`
import sys
first = {name.partition(".")[0] for name in sys.modules}

import importlib.util, os, py_compile
from pathlib import Path

Path("/build/first.txt").write_text(" ".join(f"{name} {name}.pyc" for name in first))
os.chdir("/build/site")
for path in list(Path().rglob("*.py")):
    is_kept = str(path) in kept
    bytecode = importlib.util.cache_from_source(path) if is_kept else path.with_suffix(".pyc")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(path, bytecode, f"/site/{path}", doraise=True, optimize=2, invalidation_mode=unchecked)
    if not is_kept:
        path.unlink()
`);
