"""A link to 200 photographs, in Chromium, from a host with 20 Mbit/s and 50 ms of delay.

python -m benchmarks.reader [FOLDER [times | memory]]. A FOLDER keeps the link for another run.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image

from benchmarks import DATA
from benchmarks.tables import publish
from blindpress.jobs.owner.link import READER

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from browsers import OFFLINE, browser, new_page
from runtimes import Host

COUNT = 200
SEEN = (10, 50, 100, COUNT)  # pictures, after which memory is measured
SETTLED = """() => {
  const tiles = [...document.querySelectorAll(".grid .tile")];
  const seen = tiles.filter((tile) => tile.getBoundingClientRect().top < innerHeight);
  return seen.length && seen.every((tile) => tile.querySelector("img")?.complete) && seen.length;
}"""
# Timed in the page, since Playwright's own waits poll at up to half a second.
UNTIL_SHARP = """async (tile) => {
  const frame = () => new Promise(requestAnimationFrame);
  const started = performance.now();
  tile.click();
  while (!document.querySelector("dialog[open] .pane[data-state=ready]")) await frame();
  await frame();
  return (performance.now() - started) / 1000;
}"""
DRIVER = """<!doctype html><iframe width=1600 height=1250 src="%s"></iframe><script type="module">
const found = (selector) => document.querySelector("iframe").contentDocument?.querySelector(selector);
async function until(test) {
  while (!test()) await new Promise((resolve) => setTimeout(resolve, 20));
  return test();
}
await until(() => found(".grid .tile[data-state]"));
found(".grid .tile").click();
let last;
for (let count = 1; count <= %d; count++) {
  const source = () => found(".pane[data-state=ready] .base");
  last = await until(() => source() !== last && source());
  await fetch(`seen?${count}`);
  found("button[aria-keyshortcuts=ArrowRight]").click();
}
</script>"""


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
            page.wait_for_function("() => document.querySelector('.tile img')")
            first = time.perf_counter() - started
            fetched = sum(request.bytes_sent for request in host.requests)
            tiles = page.wait_for_function(SETTLED).json_value()
            visits.append((fetched, first, time.perf_counter() - started))
        page.set_viewport_size({"width": 1600, "height": 1650})
        sharp = []
        for number in range(0, 25, 5):  # Its neighbours are drawn ahead of time, so these are far apart.
            page.wait_for_function(SETTLED)
            sharp.append(page.locator(".grid .tile").nth(number).evaluate(UNTIL_SHARP))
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
    """Of the tab's process. Playwright's debugger would keep a copy of every picture there, so a page does the work."""
    address = f"site/index.html#{(folder / 'fragment').read_text()}"
    (folder / "driver.html").write_text(DRIVER % (address, SEEN[-1]))
    rows = []
    with Host(folder) as host, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = ["--headless", "--no-first-run", "--window-size=1700,1500", f"--user-data-dir={profile}", *OFFLINE]
        if os.geteuid() == 0:
            options.append("--no-sandbox")
        with psutil.Popen(["chromium", *options, f"{host.url}/driver.html"], stderr=subprocess.DEVNULL) as chromium:
            try:
                for count in SEEN:
                    while not any(f"/seen?{count} " in request.line for request in host.requests):
                        time.sleep(0.1)
                    tabs = [each for each in chromium.children(True) if "=renderer" in " ".join(each.cmdline())]
                    rows.append((count, round(max(each.memory_full_info().pss for each in tabs) / 1e6), 600))
            finally:
                chromium.terminate()
    publish("reader-memory", ["Pictures seen", "The tab's MB", "Target"], rows)


def main(folder: Path, part: str = "") -> None:
    if not READER.exists():
        subprocess.run([sys.executable, "-m", "reader"], check=True)
    if not folder.exists():
        make_link(folder)
    for measure in (times, memory):
        if part in ("", measure.__name__):
            measure(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else f"{temporary}/link"), *sys.argv[2:])
