"""Both papers: runs `blindpress reproduce` or, given the path of a results.json that it wrote, reads that."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import DATA
from benchmarks.tables import publish
from blindpress.studies.papers import claims_table, codebooks, faces, natural, synthetic


def reproduce(folder, *options):
    """The wall-clock and CPU time."""
    before, start = os.times(), time.perf_counter()
    subprocess.run([sys.executable, "-m", "blindpress", "reproduce", "-o", folder, "--force", *options], check=True)
    used = sum(os.times()[2:4]) - sum(before[2:4])  # by child processes
    return f"{time.perf_counter() - start:.0f} s", f"{used:.0f} s"


def publish_results(path):
    numbers = json.loads(Path(path).read_text())
    tables = {
        "claims": claims_table(numbers),
        "table-1": synthetic.table_1(numbers["synthetic"]),
        **{name: natural.table(name, numbers["natural"]) for name in natural.PAPER},
        "faces": faces.table(numbers["faces"]),
        "codebooks": codebooks.table(numbers["codebooks"]),
    }
    for name, table in tables.items():
        publish(f"papers-{name}", table.header, table.rows)


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = [["Synthetic part", *reproduce(folder), "20 s"], ["All", *reproduce(folder, "--data", DATA), "600 s"]]
        publish("papers-time", ["Run", "Wall clock", "CPU", "Target"], rows)
        publish_results(Path(folder, "results.json"))


if __name__ == "__main__":
    publish_results(sys.argv[1]) if sys.argv[1:] else main()
