"""The time of each command, from the shell, on a small picture and on cameras' JPEGs. Run `blindpress compile` first.

python -m benchmarks.commands. Times are of the processor, on one thread.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from PIL import Image

from benchmarks import DATA
from benchmarks.tables import publish

LARGE = 2  # photographs
COMMANDS = {  # in an order in which each finds what it needs
    "keygen": "keygen -o key",
    "encrypt": "encrypt photos -k key -o store --threads 1",
    "encrypt --update": "encrypt photos -k key -o store --update --threads 1",
    "ls": "ls store -k key",
    "info": "info store",
    "verify --quick": "verify store -k key --quick --threads 1",
    "verify": "verify store -k key --threads 1",
    "decrypt": "decrypt store -k key -o back --threads 1",
    "decrypt --fit 256": "decrypt store -k key -o small --fit 256 --threads 1",
    "decrypt --fit 1600": "decrypt store -k key -o medium --fit 1600 --threads 1",
    "compress -o shrunk --quality 70": "compress store -o shrunk --quality 70 --threads 1",
    "decrypt shrunk": "decrypt shrunk -k key -o from-shrunk --threads 1",
    "rekey": "rekey store -k key --in-place --floor whole --threads 1",
    "link": "link store -k key -o site --url http://localhost --reader http://localhost --threads 1",
    "link --whole": "link store -k key -o all --url http://localhost --reader http://localhost --whole --threads 1",
    "policy": "policy store -k key",
    "tidy --quality 60": "tidy shrunk -k key --quality 60 --threads 1",
    "accept": "accept store -k key",
    "rm": "rm store -k key --include 0.jpg",
    "prune": "prune store -k key --older-than 0s --threads 1",
    "train --scheme unitary": "train photos -k key -o model --scheme unitary --threads 1",
    "share": "share model -k key -o shared",
    "audit": "audit photos -o audit.html --threads 1",
    "curve": "curve photos -o curves --threads 1",
    "demo": "demo",
    "reproduce": "reproduce -o papers --threads 1",
}


def seconds(folder: Path, line: str) -> float:
    variables = os.environ | {"XDG_STATE_HOME": str(folder / "state"), "OPENBLAS_NUM_THREADS": "1"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, "-m", "blindpress", *line.split()], cwd=folder, env=variables, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0, (line, done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def column(sources: list[Path]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "photos").mkdir()
        for number, source in enumerate(sources):
            shutil.copyfile(source, Path(folder, f"photos/{number}.jpg"))
        return [f"{seconds(Path(folder), line):.2f}" for line in COMMANDS.values()]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Image.open(files("blindpress.cli") / "coffee.png").convert("RGB").save(f"{folder}/a.jpg", quality=90)
        small = column([Path(folder, "a.jpg")])
    large = column(sorted((DATA / "camera/test").glob("*.jpg"))[:LARGE])
    header = ["Seconds", "A JPEG of 600×400", f"{LARGE} cameras' JPEGs"]
    publish("commands", header, zip((f"`{name}`" for name in COMMANDS), small, large, strict=True))


if __name__ == "__main__":
    main()
