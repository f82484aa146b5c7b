"""A link to 200 photographs, in Chromium, from a host with 20 Mbit/s and 50 ms of delay. It needs `make reader`.

python -m benchmarks.reader [FOLDER [times | memory]]. A FOLDER keeps the link for another run.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image

from benchmarks import DATA
from benchmarks.tables import publish

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from browsers import browser, new_page
from runtimes import Host

COUNT = 200
SETTLED = """() => {
  const tiles = [...document.querySelectorAll(".grid .tile")];
  const seen = tiles.filter((tile) => tile.getBoundingClientRect().top < innerHeight);
  return seen.length && seen.every((tile) => tile.querySelector("img")?.complete) && seen.length;
}"""
SHARP = ".pane[data-state=ready] img"


def make_link(folder: Path) -> None:
    """The cameras' JPEGs of about 12 megapixels, over and over. Each copy becomes a file of its own in the link."""
    sources = [path for path in sorted((DATA / "camera/test").glob("*.jpg")) if 11e6 < pixels_of(path) < 13e6]
    (folder / "photos").mkdir(parents=True)
    for number, source in zip(range(COUNT), itertools.cycle(sources), strict=False):
        (folder / f"photos/{number:03}.jpg").write_bytes(source.read_bytes())
    for line in (
        "keygen -o key",
        "encrypt photos -k key -o store --quality 80",
        "link store -k key -o site --url http://localhost --whole",
    ):
        printed = subprocess.check_output([sys.executable, "-m", "blindpress", *line.split()], cwd=folder, text=True)
    (folder / "fragment").write_text(printed.strip().partition("#")[2])


def pixels_of(path: Path) -> int:
    with Image.open(path) as image:
        return image.width * image.height


def times(folder: Path) -> None:
    with (
        Host(folder / "site", bits_per_second=20e6, delay=0.05) as host,
        browser() as launched,
        new_page(launched) as page,
    ):
        address = f"{host.url}/index.html#{(folder / 'fragment').read_text()}"
        visits = []
        for _ in range(2):
            page.goto("about:blank")
            started = time.perf_counter()
            page.goto(address)
            page.locator(".tile img").first.wait_for()
            first = time.perf_counter() - started
            fetched = sum(request.bytes_sent for request in host.requests)
            tiles = page.wait_for_function(SETTLED).json_value()
            visits.append((fetched, first, time.perf_counter() - started))
        page.set_viewport_size({"width": 1600, "height": 1650})
        sharp = []
        for number in range(0, 25, 5):  # Its neighbours are drawn ahead of time, so these are far apart.
            page.wait_for_function(SETTLED)
            started = time.perf_counter()
            page.locator(".grid .tile").nth(number).dispatch_event("click")
            page.wait_for_selector(SHARP, state="attached")
            sharp.append(time.perf_counter() - started)
            page.keyboard.press("Escape")
            page.wait_for_timeout(1500)
    rows = [
        ("Fetched before the first picture, MB", f"{visits[0][0] / 1e6:.1f}", 9),
        ("The first thumbnail, seconds", f"{visits[0][1]:.1f}", ""),
        (f"The first screen, of {tiles} thumbnails", f"{visits[0][2]:.1f}", 9),
        ("The same, on a second visit", f"{visits[1][2]:.1f}", 5),
        ("A picture at 1600 pixels, with its download: the median of five", f"{sorted(sharp)[2]:.2f}", 0.6),
    ]
    publish("reader-times", ["What", "Result", "Target"], rows)


def memory(folder: Path) -> None:
    """Of the tab's process, with shared pages divided among the processes that share them."""
    rows = []
    with Host(folder / "site") as host, browser() as launched, new_page(launched) as page:
        page.set_viewport_size({"width": 1600, "height": 1250})
        page.goto(f"{host.url}/index.html#{(folder / 'fragment').read_text()}")
        page.locator(".grid .tile[data-state]").first.click()
        for number in range(1, COUNT + 1):
            page.wait_for_selector(SHARP)
            if number in (10, 100, COUNT):
                tabs = [
                    each for each in psutil.Process().children(True) if "--type=renderer" in " ".join(each.cmdline())
                ]
                rows.append((number, round(max(each.memory_full_info().pss for each in tabs) / 1e6), 600))
            if number < COUNT:
                title = page.locator("#photo-title").inner_text()
                page.keyboard.press("ArrowRight")
                page.locator("#photo-title").filter(has_not_text=title.split()[0]).wait_for()
    publish("reader-memory", ["Pictures seen", "The tab's MB", "Target"], rows)


def main(folder: Path, part: str = "") -> None:
    if not folder.exists():
        make_link(folder)
    for measure in (times, memory):
        if part in ("", measure.__name__):
            measure(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else f"{temporary}/link"), *sys.argv[2:])
