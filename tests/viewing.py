"""An owner at the viewer's page."""

import os
import re
import shlex
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import uvicorn
from archives import fill
from libraries import succeeds
from playwright.sync_api import expect

from blindpress.batch import locate
from blindpress.cli.listening import listen
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.viewer.app import create_app
from blindpress.viewer.routes import Viewer

TOKEN = "a-token-for-tests"
HOSTILE = "<img src=x onerror=\"document.title='run'\">&+%41"
ODD_ALBUM = "-it's [odd] $HOME*"


@contextmanager
def viewer_thread(store, key, model=None):
    """Its address. It starts at once, where a process would first have to load the kernels."""
    viewer = Viewer(locate(store), ModelCache(key, model), Path("key").absolute(), TOKEN, threads=2)
    server = uvicorn.Server(uvicorn.Config(create_app(viewer, TOKEN), log_config=None, ws="none"))
    with listen("127.0.0.1", 0) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/#token={TOKEN}"
        finally:
            server.should_exit = True
            thread.join()


def in_shell(line, status=0):
    program = f'blindpress() {{ {shlex.quote(sys.executable)} -m blindpress "$@"; }}\nset -o pipefail\n{line}'
    done = subprocess.run(["bash", "-c", program], capture_output=True, text=True)
    assert done.returncode == status, done.stderr


def folder_of(command, files):
    """The archive `own`, of a new folder `files`. They all have one time."""
    fill(Path("files"), files)
    for path in Path("files").rglob("*"):
        os.utime(path, (1.5e9, 1.5e9))
    succeeds(command, "encrypt files -k key -o own")
    return "own"


class Fingers:
    """Their events carry their own times, so that a busy machine changes no gesture."""

    def __init__(self, page):
        self._session = page.context.new_cdp_session(page)
        self._time = time.time()

    def tap(self, point, times=1):
        for _ in range(times):
            self._send("touchStart", [point])
            self._send("touchEnd", [])

    def drag(self, start, end):
        self._move([start], [end])

    def pinch(self, centre, apart, then_apart):
        x, y = centre
        self._move(*([(x, y - each / 2), (x, y + each / 2)] for each in (apart, then_apart)))

    def _move(self, starts, ends):
        self._send("touchStart", starts)
        for points in np.linspace(starts, ends, 9)[1:]:
            self._send("touchMove", points.tolist())
        self._time += 0.2  # A finger that rests flings nothing.
        self._send("touchEnd", [])

    def _send(self, type, points):
        self._time += 0.02
        touches = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(points)]
        self._session.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": touches, "timestamp": self._time})


def go_to(page, name):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()


def tile(page, name):
    """Once it has been drawn."""
    return page.locator(".grid .tile[data-state]").and_(page.get_by_label(re.compile(f"^{re.escape(name)},")))


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    expect(page.locator(".found")).to_contain_text(f"with “{words}”")


def expect_names(page, names):
    """Of all the tiles, in any order."""
    for name in names:
        tile(page, name).wait_for(state="attached")
    expect(page.locator(".grid .tile")).to_have_count(len(names))


def open_file(page, name):
    if page.get_by_role("dialog").is_visible():
        close(page)
    search(page, name)
    tile(page, name).click()
    expect_open(page, name)


def close(page):
    press(page, "Close")
    page.get_by_role("dialog").wait_for(state="hidden")


def come_back(page):
    """As from a terminal. The page then looks for changes at once."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def expect_open(page, name):
    expect(page.locator("dialog[open] h2 bdi")).to_have_text(name)


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def drawn(page, pane=0):
    """The picture in a pane of the open file, once it is decoded."""
    return page.locator("dialog .pane").nth(pane).and_(page.locator("[data-state=ready]")).locator(".sheet")


def fact(page, name):
    return page.locator(f"aside dt:text-is('{name}') + dd")


def saved_by(page, label):
    """The name and the bytes of the file that a button saves."""
    with page.expect_download() as download:
        press(page, label)
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def flip(path, share):
    data = bytearray(path.read_bytes())
    data[int(share * len(data))] ^= 1
    path.write_bytes(data)
