"""Memory and time by the number of threads: python -m benchmarks.threads"""

import shutil
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks import DATA
from benchmarks.budget import KODAK, command
from benchmarks.tables import publish

COPIES = 16


def folders(top):
    camera = DATA / "camera" / "test"
    with Image.open(camera / "pixel_6_pro_02.jpg") as image:
        image.resize((2 * image.width, 2 * image.height)).save(top / "large.jpg", quality=90)
        image.reduce(2).save(top / "small.jpg", quality=90)
    sources = {
        "12 MP JPEG": camera / "pixel_6_pro_02.jpg",
        "12 MP HEIC": camera / "img_2682.heic",
        "50 MP JPEG": top / "large.jpg",
        "3 MP JPEG": top / "small.jpg",
        "0.4 MP PNG": min(KODAK.glob("*.png")),
    }
    for name, source in sources.items():
        (top / name).mkdir()
        for number in range(COPIES):
            shutil.copy(source, top / name / f"{number}{source.suffix}")
        yield top / name


def row(name, out, *arguments):
    """The output of the last run stays."""
    megabytes = []
    for threads in (1, 2, 16):
        shutil.rmtree(out, ignore_errors=True)
        megabytes.append(command(*arguments, "-o", out, "--threads", threads)[2])
    cells = [name, *(f"{each:.0f}" for each in megabytes), f"{megabytes[-1] / megabytes[0]:.1f}×"]
    print(cells, flush=True)
    return cells


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        key, store, back = (Path(scratch, name) for name in ("key", "store", "back"))
        command("keygen", "-o", key)
        for folder in folders(Path(scratch)):
            command("encrypt", min(folder.iterdir()), "-k", key, "-o", warm := Path(scratch, "w"), "--force")
            command("compress", warm, "--in-place", "--bpp", 0.5)
            command("verify", warm, "-k", key)  # Compiling the kernels takes memory too.
            rows.append(row(f"Encrypt, {folder.name}", store, "encrypt", folder, "-k", key, "--plain-names"))
            command("compress", store, "--in-place", "--bpp", 0.5)
            rows.append(row("Decrypt those, from 0.5 bpp", back, "decrypt", store, "-k", key))
    publish(
        "threads-memory",
        [f"{COPIES} files", "MB, 1 thread", "2 threads", "16 threads", "16 against 1 (target: 3×)"],
        rows,
    )


if __name__ == "__main__":
    main()
