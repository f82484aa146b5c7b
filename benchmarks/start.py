"""How long whole commands take on small pictures: from the wheel of `make wheel`, and with Numba compiling.

python -m benchmarks.start [WHEEL]. Times are of the processor, on one thread, held to AVX2.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import pillow_heif
from PIL import Image

import blindpress
from benchmarks.tables import publish

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = {"OPENBLAS_NUM_THREADS": "1"}
MOST_FIRST_OVER_SECOND = 1.5  # The goal is 1.
MOST_DECRYPT_OVER_IMPORT = 2.4  # The goal is 1.


class Install:
    """A new one, with pictures to work on."""

    def __init__(self, folder: Path, wheel: Path, compiled: bool) -> None:
        self.folder = folder
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder / "site", wheel]
        subprocess.run(pip, check=True)
        if not compiled:
            shutil.rmtree(folder / "site/blindpress/compiled/built")
        blindpress.Key.generate().save(folder / "key")
        (folder / "pictures").mkdir()
        photograph = Image.open(files("blindpress.cli") / "coffee.png").convert("RGB")
        photograph.save(folder / "pictures/a.jpg", quality=90)
        photograph.save(folder / "pictures/b.png")
        pillow_heif.from_pillow(photograph).save(folder / "pictures/c.heic", quality=60)

    def seconds(self, *arguments: str) -> float:
        variables = {"PYTHONPATH": str(self.folder / "site"), "XDG_STATE_HOME": str(self.folder / "state")}
        options = {"cwd": self.folder, "env": os.environ | SETTINGS | variables, "capture_output": True}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *arguments], check=True, **options)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def command(self, line: str) -> float:
        return self.seconds("-m", "blindpress", *line.split(), "-k", "key", "--threads", "1")

    def times(self) -> list[float]:
        first = self.command("encrypt pictures -o first")
        second = self.command("encrypt pictures -o second")
        self.command("encrypt pictures/a.jpg -o a.bp")
        decrypt = min(self.command(f"decrypt a.bp -o {number}.jpg") for number in range(5))
        return [first, second, decrypt, min(self.seconds("-c", "import numba") for _ in range(5))]


def built_wheel() -> Path:
    subprocess.run(["make", "wheel"], cwd=ROOT, check=True)
    return max((ROOT / "dist").glob("*.whl"), key=os.path.getmtime)


def main(wheel: Path) -> None:
    columns = []
    for compiled in (True, False):
        with tempfile.TemporaryDirectory() as folder:
            columns.append(Install(Path(folder), wheel, compiled).times())
    names = ["The first `encrypt` of a JPEG, a HEIC and a PNG", "The second", "`decrypt` of the JPEG"]
    names.append('`python -c "import numba"`')
    rows = [(name, *(f"{each:.2f}" for each in row)) for name, *row in zip(names, *columns, strict=True)]
    publish("start", ["Seconds", "Compiled ahead of time", "Compiled by Numba"], rows)
    first, second, decrypt, importing = columns[0]
    print(f"the first over the second: {first / second:.2f}, at most {MOST_FIRST_OVER_SECOND}")
    print(f"decrypt over importing Numba: {decrypt / importing:.2f}, at most {MOST_DECRYPT_OVER_IMPORT}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if sys.argv[1:] else built_wheel())
