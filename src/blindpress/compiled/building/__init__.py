"""Builds libraries of the kernels that `signatures.txt` declares.

    signatures.txt -> Numba's types -> its IR, not optimised -> entry points, runtime -> O3 -> code for one target
                      signatures.py    frontend.py              entries.py, runtime.py   backend.py

Kernels take their vectors' width from the target when they are imported, so each target has a process of its own.
"""

import os
import subprocess
import sys
from pathlib import Path

from blindpress.compiled import library
from blindpress.compiled.targets import Target
from blindpress.errors import Error


def build(target: Target, folder: Path) -> None:
    """Write the target's library into `folder`."""
    # Numba's settings would change the code, and a library has to be the same wherever it was built.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    variables["PYTHONPATH"] = os.pathsep.join([str(library.PACKAGE.parent), *sys.path])
    command = [sys.executable, "-P", "-m", __name__, target.name, str(folder)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Error(
            f"can't compile the kernels for {target.name}:\n{done.stderr.strip()}",
            "every command still works, and compiles what it needs when it first runs",
        )
