"""The viewer in headless Chromium, on a catalogue of 50,000 photographs of 12 megapixels. It reads Linux's /proc."""

import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest import mock

from websockets.sync.client import connect

from benchmarks import DATA
from benchmarks.archive import quietly
from benchmarks.tables import publish
from blindpress import Key
from blindpress.archive.facts import Facts, Version
from blindpress.archive.inventory import inventories_in
from blindpress.batch import locate
from tests.browsers import OFFLINE, WINDOW, browser, new_page
from tests.servers import viewer

FILES, STARTS, PICTURES, SCREENS = 50_000, 3, 20, (50, 100, 200)
SOURCES = [
    "camera/test/pixel_6_pro_02.jpg",
    "camera/test/img_2682.heic",
    "camera/test/canon_eos_450d.jpg",
    "camera/test/img_2929.heic",
    "camera/test/samsung_sm_g935l_galaxy_s7_edge.jpg",
    "formats/heic/iphone_12mp_p3.heic",
]
SEARCHES = ["IMG_031234", "album 77", "july 2015", "heic", "2"]
LOOK_MS = 1500  # at a picture, before the next is asked for

# Conditions in the page. `until` gives the page's clock at the first frame for which one holds.
SCREEN_IS_FULL = """(seen => seen.length && seen.every(tile => tile.querySelector("img")?.complete))(
    [...document.querySelectorAll(".tile")]
        .filter(tile => (box => box.top < innerHeight && box.bottom > 0)(tile.getBoundingClientRect())))"""
PICTURE_IS_SHARP = 'document.querySelector(".pane[data-state=ready]:not(.seen)")'
PLAN_IS_READY = 'document.querySelector(".choice")'


def until(page, condition):
    return page.wait_for_function(f"() => ({condition}) && performance.now()").json_value() / 1000


def timed(page, event, act, condition):
    """From the key or the input that `act` sends."""
    page.evaluate(f"addEventListener('{event}', () => (window.began = performance.now()), true)")
    act()
    return until(page, condition) - page.evaluate("began") / 1000


def build(work):
    """The sources are encrypted once. Each other file is a hard link to one, under its own name, id and date."""
    (photos := work / "photos").mkdir()
    for source in SOURCES:
        shutil.copy(DATA / source, photos)
    (key := Key.generate()).save(work / "key")
    quietly("encrypt", photos, "-k", work / "key", "-o", store := work / "store")
    (archive,) = inventories_in(locate(str(store)), key)
    originals, facts, draw = list(archive.listing()), Facts(), random.Random(0)
    for number in range(FILES - len(originals)):
        original, taken = originals[number % len(originals)], 1_750_000_000 - 10_000 * number
        file = original.file._replace(id=draw.randbytes(12), stored=f"{draw.randbytes(12).hex()}.bp", taken=taken)
        (store / file.stored).hardlink_to(store / original.file.stored)
        path = f"{time.gmtime(taken).tm_year}/Album {number // 200}/IMG_{number:06}{Path(original.path).suffix}"
        facts.add(file, Version.beginning(path, file.id, original.version.added, None))
    archive.catalogue.append(facts, ())


def searches(page):
    """Each one's wait for its results, and for their thumbnails too."""
    for words in SEARCHES:
        listed = f'document.querySelector(".found").textContent.endsWith("“{words}”")'
        wait = timed(page, "input", lambda words=words: page.get_by_role("searchbox").fill(words), listed)
        yield wait, until(page, SCREEN_IS_FULL) - page.evaluate("began") / 1000
    page.get_by_role("link", name="Pictures").click()
    until(page, '!document.querySelector(".found").textContent.includes("“")')


def next_pictures(page, pause):
    for _ in range(PICTURES):
        page.wait_for_timeout(pause)
        page.locator(".pane").evaluate("pane => pane.classList.add('seen')")
        yield timed(page, "keydown", lambda: page.keyboard.press("ArrowRight"), PICTURE_IS_SHARP)


def megabytes(*pids):
    """Pages that processes share are counted once."""
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.search(r"Pss:\s+(\d+)", rollup)[1]) for rollup in rollups) * 1024 / 1e6


@contextmanager
def bare_chromium():
    """Gives a sender of DevTools commands. Playwright has the browser keep every response, which looks like a leak."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = ["--headless", "--no-sandbox", "--no-first-run", "--remote-debugging-port=0", *OFFLINE]
        command = ["chromium", *options, f"--user-data-dir={profile}", "about:blank"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                with connect(next(line for line in process.stderr if "ws://" in line).split()[-1], proxy=None) as link:

                    def send(method, session=None, **params):
                        link.send(json.dumps({"id": 1, "method": method, "params": params} | (session or {})))
                        return next(answer for answer in map(json.loads, link) if "id" in answer)["result"]

                    yield send
            finally:
                process.terminate()


def memory_while_scrolling(address, process):
    """The viewer's and the browser's, after each count of SCREENS. Every screen is filled before the next."""
    scroll = f"""(async () => {{
        scrollBy(0, innerHeight);
        do await new Promise(requestAnimationFrame); while (!{SCREEN_IS_FULL});
    }})()"""
    with bare_chromium() as send:
        page = send("Target.attachToTarget", **send("Target.createTarget", url=address), flatten=True)
        send("Emulation.setDeviceMetricsOverride", page, **WINDOW, deviceScaleFactor=1, mobile=False)
        while not send("Runtime.evaluate", page, expression=SCREEN_IS_FULL)["result"].get("value"):
            time.sleep(0.1)
        for screen in range(1, SCREENS[-1] + 1):
            send("Runtime.evaluate", page, expression=scroll, awaitPromise=True)
            if screen in SCREENS:
                pids = [each["id"] for each in send("SystemInfo.getProcessInfo")["processInfo"]]
                yield megabytes(process.pid), megabytes(*pids)


def spread(seconds):
    return f"{median(seconds := list(seconds)):.2f} s; at most {max(seconds):.2f} s"


def measure(work):
    starts, firsts = [], []
    with browser() as launched:
        for run in range(STARTS + 1):  # The first may have to compile.
            began = time.perf_counter()
            with viewer(work / "store", work / "key") as (process, address), new_page(launched) as page:
                starts.append(time.perf_counter() - began)
                page.goto(address)
                firsts.append(until(page, SCREEN_IS_FULL))
                if run < STARTS:
                    continue
                listed, filled = zip(*searches(page), strict=True)
                opening = timed(page, "click", page.locator(".tile[data-state]").first.click, PICTURE_IS_SHARP)
                looking, hurrying = (spread(next_pictures(page, pause)) for pause in (LOOK_MS, 0))
                page.keyboard.press("Escape")
                memory = zip(*memory_while_scrolling(address, process), strict=True)
                plan = timed(page, "click", page.get_by_role("link", name="Free space").click, PLAN_IS_READY)
    own, browsers = (", ".join(f"{each:.0f}" for each in series) + " MB" for series in memory)
    screens = ", ".join(map(str, SCREENS))
    return [
        ("Starting, until the address is printed", spread(starts[1:]), ""),
        ("The first screen, with every thumbnail", spread(firsts[1:]), "1 s"),
        ("A search, until its results are listed", spread(listed), "0.2 s"),
        ("The same, with every thumbnail", spread(filled), ""),
        ("Opening a picture, until it is sharp", f"{opening:.2f} s", ""),
        (f"The next picture, after a look of {LOOK_MS / 1000:g} s", looking, "0.3 s"),
        ("The next picture, with no pause", hurrying, ""),
        (f"The viewer's memory after scrolling {screens} screens", own, "flat"),
        ("The browser's", browsers, "flat"),
        ("A first plan for all of them", f"{plan:.0f} s", ""),
    ]


def main():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, XDG_STATE_HOME=f"{folder}/state"):
        build(Path(folder))
        rows = measure(Path(folder))
    publish("viewer-speed", [f"{FILES:,} photographs", "Measured", "Target"], rows)


if __name__ == "__main__":
    main()
