"""Size and speed beside the peers. `make bench` runs them all, and rewrites the tables in docs/."""

import os
from pathlib import Path

DATA = Path(os.environ.get("BLINDPRESS_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
