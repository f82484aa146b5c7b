"""Runs the benchmarks named, or all of them, each in a process of its own. Leave the machine alone meanwhile."""

import subprocess
import sys

ALL = """looks stress previews whole sealed jpeg heic restores faces scrambled sparse
budget archive uplink service cluster threads viewer leaks papers start commands reader"""

for name in sys.argv[1:] or ALL.split():
    print(f"\n=== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
