"""Size and speed beside the peers. `make bench` runs them all, and rewrites the tables in docs/."""

import os
import platform
from pathlib import Path

DATA = Path(os.environ.get("BLINDPRESS_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))

# Most laptops have AVX2 and not AVX-512, so our kernels and the peers' matrix products are held to that.
if platform.machine().lower() in ("x86_64", "amd64"):
    os.environ.setdefault("NUMBA_CPU_NAME", "x86-64-v3")
    os.environ.setdefault("NUMBA_CPU_FEATURES", "")
    os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")
    os.environ.setdefault("FAISS_OPT_LEVEL", "avx2")
