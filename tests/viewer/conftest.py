import io
import os
import shutil
import wave
from contextlib import ExitStack

import browsers
import numpy as np
import pillow_heif
import pytest
from archives import fill
from image_files import camera_tags, chunk, png, saved
from libraries import LIBRARY, picture
from pictures import photograph
from PIL import Image
from viewing import HOSTILE, ODD_ALBUM, viewer_thread

from blindpress.cli import main


def _sound():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(2 * 8000 * 3))
    return file.getvalue()


def _heic(pixels):
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file := io.BytesIO(), quality=90)
    return file.getvalue()


def _files():
    turned = camera_tags(orientation=6)
    turned[270] = f"A {HOSTILE}"
    turned.get_ifd(0x8825).update({1: "N", 2: (51.0, 30.0, 0.0)})
    pages = [Image.fromarray(photograph(left=100 * number)) for number in range(3)]
    greys = np.repeat([[0.1499, 0.4231]], 32, 1).repeat(32, 0)[..., None].repeat(3, 2)  # 1 and 41.4 nits in PQ
    return LIBRARY | {
        "Holiday/turned.jpg": saved(photograph(400, 600, top=0, left=0), "jpeg", quality=95, exif=turned),
        "Holiday/phone.heic": _heic(photograph(192, 256)),
        "Kinds/wide.png": saved(photograph(32, 6000), "png"),
        "Kinds/pages.tif": saved(pages[0], "tiff", save_all=True, append_images=pages[1:]),
        "Kinds/moving.gif": saved(pages[0], "gif", save_all=True, append_images=pages[1:]),
        "Kinds/hdr.png": png(np.round(greys * 65535).astype(np.uint16), chunk(b"cICP", b"\x09\x10\0\1")),
        "Kinds/linear.png": png(np.full((32, 32, 3), 128, np.uint8), chunk(b"gAMA", (100_000).to_bytes(4))),
        "Kinds/silence.wav": _sound(),
        "Kinds/notes.txt": f"A {HOSTILE}".encode(),
        f"{ODD_ALBUM}/Café.jpg": picture(200, "2020:01:01 08:00:00"),
        f"{ODD_ALBUM}/spare [me].jpg": picture(230, "2020:01:02 08:00:00"),
        f"{HOSTILE}/{HOSTILE}.jpg": picture(260, "2018:01:01 08:00:00"),
        os.fsdecode(b"Kinds/latin \xe9.jpg"): picture(290),
    }


@pytest.fixture(scope="session")
def _backed_up(tmp_path_factory, key):
    folder = tmp_path_factory.mktemp("viewer")
    key.save(folder / "key")
    fill(folder / "photos", _files())
    for path in (folder / "photos").rglob("*"):
        os.utime(path, (1.5e9, 1.5e9))  # July 2017
    assert main(["encrypt", f"{folder}/photos", "-k", f"{folder}/key", "-o", f"{folder}/store", "--floor", "none"]) == 0
    return folder


@pytest.fixture
def library(_backed_up, command):
    """The test's folder gets `photos`, and their archive `store`."""
    for name in ("photos", "store"):
        shutil.copytree(_backed_up / name, name)


@pytest.fixture(scope="module")
def _browser():
    if not shutil.which("chromium"):
        pytest.skip("the program chromium is not installed")
    with browsers.browser() as launched:
        yield launched


@pytest.fixture
def visit(_browser, library, key):
    """Starts a viewer, and gives its page. That may throw no error, and may ask no other server for anything."""
    wrong = []
    with ExitStack() as stack:

        def start(store="store", model=None, phone=False):
            address = stack.enter_context(viewer_thread(store, key, model))
            page = stack.enter_context(browsers.new_page(_browser, **(browsers.PHONE if phone else {})))
            allowed = address.partition("#")[0], "data:"
            page.on("pageerror", lambda error: wrong.append(error.stack or str(error)))
            page.on("request", lambda request: request.url.startswith(allowed) or wrong.append(request.url))
            page.goto(address)
            return page

        yield start
    assert not wrong
