"""`compress --total` on a large collection: python -m benchmarks.budget [size] [speed]"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import blindpress
from benchmarks import DATA
from benchmarks.tables import publish

KODAK = DATA / "kodak"
FILES, DISTINCT = 10_000, 1_000


def collection(folder):
    """Crops of unlike sizes and content, really encrypted. Each is stored ten times."""
    key, draw = blindpress.Key.generate(), random.Random(0)
    photographs = [np.asarray(Image.open(path)) for path in sorted(KODAK.glob("*.png"))]
    for number in range(DISTINCT):
        height, width = draw.randint(64, 160), draw.randint(64, 160)
        top, left = draw.randrange(350), draw.randrange(350)
        blob = blindpress.encrypt(draw.choice(photographs)[top : top + height, left : left + width], key, threads=1)
        for copy in range(FILES // DISTINCT):
            path = folder / str(copy) / f"{number}.png.bp"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(blob)


def command(*arguments, state=None):
    """Its standard output, seconds and peak memory in MB. With no folder of `state`, it runs as on a new machine."""
    # A child's peak memory starts from its parent's, so a small process stands between.
    measure = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); subprocess.run(sys.argv[1:], check=True);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)"
    )
    line = [sys.executable, "-c", measure, sys.executable, "-m", "blindpress", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            line, capture_output=True, text=True, check=True, env=os.environ | {"XDG_STATE_HOME": state or empty}
        )
    *output, figures = done.stdout.splitlines()
    return "".join(output), *map(float, figures.split())


def stored(folder):
    """Bytes in all, and the worst and median marks in dB."""
    rows = json.loads(command("info", folder, "--json")[0])
    marks = sorted(row["psnr"] or float("inf") for row in rows)
    return sum(row["bytes"] for row in rows), marks[0], marks[len(marks) // 2]


def size(work):
    rows = []
    for each in (1_000, 3_000, 10_000):
        for name, target in (
            ("`--total`", ["--total", each * FILES, "--by", "psnr", "--min-quality", 0]),
            ("equal split", ["--bytes", each]),
        ):
            command("compress", work / "in", "-o", out := work / f"{target[0]}{each}".strip("-"), *target)
            used, worst, median = stored(out)
            rows.append([f"{each * FILES // 10**6} MB", name, f"{used / each / FILES:.3%}", worst, median])
    publish("budget-size", ["Budget", "Split", "Used (target: 97-100%)", "Worst mark, dB", "Median mark, dB"], rows)


def speed(work):
    for copy in range(10):
        for path in (work / "in").rglob("*.bp"):
            link = work / "large" / str(copy) / path.relative_to(work / "in")
            link.parent.mkdir(parents=True, exist_ok=True)
            os.link(path, link)
    _, small, small_memory = command("compress", work / "in", "--total", 3000 * FILES, "--min-quality", 0, "--dry-run")
    _, large, large_memory = command(
        "compress", work / "large", "--total", 30_000 * FILES, "--min-quality", 0, "--dry-run"
    )
    _, whole, _ = command("compress", work / "in", "-o", work / "timed", "--total", 3000 * FILES, "--min-quality", 0)
    one = min(command("compress", work / "in/0/0.png.bp", "-o", work / f"{n}.bp", "--bpp", 1)[1] for n in range(5))
    rows = [
        ["Plan 10,000 files", f"{small:.2f} s, {small_memory:.0f} MB", "10 s"],
        ["Plan 100,000 files", f"{large:.1f} s ({large / small:.1f}×), {large_memory:.0f} MB", "12×, 500 MB"],
        ["Plan and write 10,000 files", f"{whole:.1f} s ({FILES / whole:,.0f} files a second)", ""],
        ["Shrink one file", f"{one:.2f} s", "0.25 s"],
    ]
    publish("budget-speed", ["Whole command", "Measured", "Target, at most"], rows)


def main(*parts):
    with tempfile.TemporaryDirectory() as scratch:
        collection(Path(scratch, "in"))
        for part in parts or ["size", "speed"]:
            {"size": size, "speed": speed}[part](Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
