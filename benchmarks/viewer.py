"""How soon the viewer shows its first screen, for a store of 1,000 Kodak images."""

import tempfile
import time
from pathlib import Path

import blindpress
from benchmarks import DATA
from benchmarks.tables import publish
from tests.browsers import chromium
from tests.servers import viewer

IMAGES, TARGET_SECONDS = 1000, 2


def main() -> None:
    key = blindpress.Key.generate()
    blobs = [blindpress.encrypt(path, key) for path in sorted((DATA / "kodak").iterdir())]
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store")
        store.mkdir()
        key.save(Path(folder, "key"))
        for number in range(IMAGES):
            (store / f"{number:04}.png.bp").write_bytes(blobs[number % len(blobs)])
        with chromium() as page, viewer(store, Path(folder, "key")) as address:
            start = time.perf_counter()
            page.goto(address)
            page.locator(".tile").first.wait_for()
            tiles = page.locator(".tile").evaluate_all(
                "tiles => tiles.filter(tile => tile.getBoundingClientRect().top < innerHeight).length"
            )
            for number in range(tiles):
                page.locator(".tile").nth(number).locator("img[src]").wait_for()
            seconds = time.perf_counter() - start
    row = f"{IMAGES:,}", tiles, f"{seconds:.2f} s", f"{TARGET_SECONDS} s"
    publish("viewer", ["Kodak images stored", "On the first screen", "Shown after", "Target"], [row])


if __name__ == "__main__":
    main()
