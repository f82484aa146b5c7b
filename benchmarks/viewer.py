"""How soon the viewer shows its first screen, for a store of 1,000 images."""

import tempfile
import time
from pathlib import Path

from PIL import Image

import blindpress
from benchmarks import DATA
from benchmarks.tables import publish
from tests.browsers import chromium
from tests.servers import viewer

IMAGES, TARGET_SECONDS = 1000, 2


def first_screen(blobs: list[bytes], key: blindpress.Key) -> tuple[int, str]:
    """Its tiles, and the wait for all their pictures."""
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store")
        store.mkdir()
        key.save(Path(folder, "key"))
        paths = [store / f"{number:04}.bp" for number in range(IMAGES)]
        for number, path in enumerate(paths):
            path.write_bytes(blobs[number]) if number < len(blobs) else path.hardlink_to(paths[number % len(blobs)])
        with chromium() as page, viewer(store, Path(folder, "key")) as address:
            start = time.perf_counter()
            page.goto(address)
            page.locator(".tile").first.wait_for()
            tiles = page.locator(".tile").evaluate_all(
                "tiles => tiles.filter(tile => tile.getBoundingClientRect().top < innerHeight).length"
            )
            for number in range(tiles):
                page.locator(".tile").nth(number).locator("img[src]").wait_for()
            return tiles, f"{time.perf_counter() - start:.2f} s"


def main() -> None:
    key, phone = blindpress.Key.generate(), DATA / "formats/heic/iphone_12mp_p3.heic"
    heic = blindpress.encrypt(phone, key)
    with tempfile.NamedTemporaryFile() as file:
        Image.fromarray(blindpress.decrypt(heic, key)).save(file.name, "jpeg", quality=92)
        jpeg = blindpress.encrypt(file.name, key)
    kodak = [blindpress.encrypt(path, key) for path in sorted((DATA / "kodak").iterdir())]
    for blob in jpeg, heic:
        blindpress.decrypt(blob, key, bpp=0.01)  # compiles
    rows = [
        ("Kodak photographs", *first_screen(kodak, key), f"{TARGET_SECONDS} s"),
        ("Copies of a 12-megapixel HEIC", *first_screen([heic], key), ""),
        ("The same, as a JPEG", *first_screen([jpeg], key), ""),
    ]
    publish("viewer", [f"{IMAGES:,} images stored", "On the first screen", "Shown after", "Target"], rows)


if __name__ == "__main__":
    main()
