"""Finding a picture, looking at it, saving it, and coming back to it."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from archives import fill
from browsers import pixels_of
from libraries import picture, restored, stored, succeeds
from pictures import photograph, psnr
from PIL import Image
from playwright.sync_api import expect
from viewing import (
    close,
    come_back,
    drawn,
    expect_names,
    expect_open,
    fact,
    go_to,
    open_file,
    press,
    saved_by,
    search,
    tile,
)

import blindpress
from blindpress.viewer import saving


def test_the_timeline_is_in_months_with_the_newest_first(visit):
    page = visit()
    months = ["August 2022", "January 2020", "June 2019", "May 2019", "January 2018", "July 2017"]
    expect(page.get_by_label("Go to a month").locator("option")).to_have_text(months)
    page.get_by_label("Go to a month").select_option(label="January 2018")
    expect(page.get_by_role("heading", name="January 2018")).to_be_in_viewport()
    page.get_by_role("combobox", name="Stars").select_option("4")
    expect_names(page, ["cake.jpg", "beach.jpg"])  # The second has its stars from a sidecar.


def test_albums_and_search_find_their_pictures(visit):
    go_to(page := visit(), "Albums")
    page.get_by_role("link", name="Anna's birthday").click()
    expect_names(page, ["cake.jpg", "candles.jpg"])
    search(page, "CAN")
    expect_names(page, ["candles.jpg"])
    go_to(page, "Pictures")
    expect(page.get_by_role("searchbox")).to_have_value("")
    for words, names in {"cafe": ["Café.jpg"], "holiday june 2019": ["turned.jpg"], "videos": ["film.mp4"]}.items():
        search(page, words)
        expect_names(page, names)
    search(page, "no such thing")
    expect(page.locator(".empty")).to_contain_text("Nothing has those words")


def test_a_backup_shows_in_an_open_page_and_earlier_versions_can_be_saved(visit, command):
    page, old = visit(), Path("photos/Holiday/beach.jpg").read_bytes()
    go_to(page, "Earlier")
    expect(page.locator(".empty")).to_be_visible()
    Path("photos/Holiday/beach.jpg").write_bytes(picture(300, "2022:08:01 09:00:00"))
    Path("photos/Kinds/notes.txt").unlink()
    succeeds(command, "encrypt photos -k key -o store --mirror")
    come_back(page)
    expect_names(page, ["beach.jpg", "notes.txt"])
    go_to(page, "Pictures")
    open_file(page, "beach.jpg")
    page.get_by_role("link", name="Until").click()
    expect(page.locator("dialog h2")).to_contain_text("An earlier version")
    assert saved_by(page, "Save") == ("beach.jpg", old)


def test_a_picture_has_neighbours_facts_and_frames(visit):
    open_file(page := visit(), "pages.tif")
    expect(fact(page, "Frames")).to_have_text("3")
    drawn(page).wait_for()
    with page.expect_response(lambda answer: "preview" in answer.url and "frame=2" in answer.url):
        page.get_by_role("slider", name="Frame").fill("2")
    assert psnr(photograph(left=200), pixels_of(drawn(page))[:96, :128]) > 28
    close(page)
    search(page, "2019")
    tile(page, "turned.jpg").click()
    expect(fact(page, "Camera")).to_have_text("Maker")
    expect(fact(page, "Taken")).to_have_text("1 June 2019 at 12:00")
    for label, name in ("Next", "candles.jpg"), ("Next", "cake.jpg"), ("Previous", "candles.jpg"):
        press(page, label)
        expect_open(page, name)
    assert psnr(photograph(left=60), pixels_of(drawn(page))[:96, :128]) > 28


def test_every_kind_of_file_opens_and_is_saved_as_it_was(visit, monkeypatch):
    monkeypatch.setattr(saving, "HELD_BYTES", 10_000)  # The sound is larger, and so is decrypted while it is sent.
    page = visit()
    shown = {
        "Holiday/turned.jpg": ".pane[data-state=ready]",
        "Holiday/phone.heic": ".pane[data-state=ready]",
        "Holiday/film.mp4": "video[src]",
        "Kinds/notes.txt": "pre",
        "Kinds/moving.gif": ".other img[src]",
        "Kinds/silence.wav": "audio[src]",
    }
    for path, selector in shown.items():
        open_file(page, name := Path(path).name)
        page.locator(f"dialog {selector}").wait_for()
        assert saved_by(page, "Save") == (name, Path("photos", path).read_bytes())
    page.locator("audio").evaluate("player => player.play()")
    assert page.locator("audio").evaluate("player => player.duration") == 3


def test_an_animation_has_its_first_frame_for_a_thumbnail(visit):
    search(page := visit(), "moving")
    expect(tile(page, "moving.gif").locator("img")).to_have_js_property("naturalWidth", 128)


def test_a_shrunk_picture_is_saved_as_decrypt_writes_it(visit, command):
    succeeds(command, f"compress {stored(command, 'Holiday/phone.heic')} --in-place --quality 50")
    open_file(page := visit(), "phone.heic")
    name, data = saved_by(page, "Save")
    assert restored(command, "--include '*/phone.heic'") == {f"Holiday/{name}": data} and name == "phone.heic.jpg"


def test_a_small_copy_is_small_and_upright_and_has_no_place_in_it(visit):
    page = visit()
    for source, size in {"wide.png": (1600, 9), "turned.jpg": (400, 600)}.items():
        open_file(page, source)
        name, data = saved_by(page, "Small copy")
        copy = Image.open(io.BytesIO(data))
        assert (name, copy.size, dict(copy.getexif())) == (f"{source[:-4]} (small).jpg", size, {})


def test_reloading_and_back_keep_the_owners_place(visit):
    go_to(page := visit(), "Albums")
    page.get_by_role("link", name="Holiday").click()
    open_file(page, "turned.jpg")
    press(page, "True pixels")
    page.reload()
    expect_open(page, "turned.jpg")
    expect(page.get_by_role("button", name="True pixels")).to_have_attribute("aria-pressed", "true")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("turned.jpg")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.go_back()
    expect_names(page, ["beach.jpg", "turned.jpg", "phone.heic", "film.mp4"])
    page.go_back()
    expect(page.get_by_role("heading", name="Albums")).to_be_visible()


def test_a_long_timeline_holds_few_tiles_and_keeps_its_place(visit, command):
    fill(Path("many"), {f"{number:04}.txt": b"the same" for number in range(1500)})
    for path in Path("many").iterdir():
        os.utime(path, (1.5e9, 1.5e9 - 20_000 * int(path.stem)))
    succeeds(command, "encrypt many -k key -o long")
    tile(page := visit("long"), "0000.txt").press("End")
    expect(tile(page, "1499.txt")).to_be_focused()
    page.wait_for_url("**at=*")
    expect(tile(page, "1499.txt")).to_be_in_viewport()
    assert page.locator(".tile").count() < 80
    page.reload()
    expect(tile(page, "1499.txt")).to_be_in_viewport()


def test_the_keyboard_alone_is_enough(visit):
    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    def tab_to(target):
        target.wait_for()
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return
            keys("Tab")
        pytest.fail("Tab never gets there")

    tile(page := visit(), "beach.jpg").wait_for()
    keys("/", *"anna")
    expect(page.locator(".found")).to_have_text("2 files with “anna”")
    keys("Enter")
    expect(tile(page, "candles.jpg")).to_be_focused()
    keys("ArrowRight", "Enter")
    expect_open(page, "cake.jpg")
    keys("ArrowLeft")
    expect_open(page, "candles.jpg")
    with page.expect_download():
        keys("s")
    keys("z")
    expect(page.locator("dialog figcaption")).to_contain_text("at true pixels")
    keys("c")
    expect(page.get_by_role("slider", name="Size")).to_be_focused()
    tab_to(page.get_by_role("button", name="Check this file"))
    keys("Enter")
    expect(page.locator(".condition strong")).to_have_text("Checked")
    keys("Escape")
    expect(tile(page, "candles.jpg")).to_be_focused()
    tab_to(page.get_by_role("link", name="Free space"))
    keys("Enter")
    tab_to(page.get_by_role("radio", checked=True))
    keys("ArrowDown")
    expect(page.locator(".task .command code")).to_contain_text("--quality 50")
    tab_to(page.get_by_role("button", name="Copy"))


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])
def test_nothing_sticks_out_of_the_screen(visit, width, scheme):
    def check(ready, within="body"):
        page.locator(ready).first.wait_for()
        outside = """all => all.filter(each => each.checkVisibility())
            .filter(each => (box => box.left < -1 || box.right > innerWidth + 1)(each.getBoundingClientRect()))
            .map(each => each.outerHTML.slice(0, 80))"""
        assert not page.locator(f"{within} :is(a, button, input, select, p, h1, h2, code)").evaluate_all(outside)

    page = visit()
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    for name, ready in ("Check", ".counts p"), ("Free space", ".command"), ("Albums", ".album"):
        go_to(page, name)
        check(ready)
    assert (np.median(pixels_of(page)) > 128) == (scheme == "light")
    page.get_by_role("link", name="Holiday").click()
    check(".grid .tile img")
    tile(page, "turned.jpg").click()
    press(page, "Compare")
    check(".sizes code", "dialog")


def test_a_folder_with_no_catalogue_shows_its_files_scrambled_ones_too(visit, key):
    model = blindpress.model_from("unitary", np.eye(64))
    files = {
        "a.png.bp": blindpress.encrypt(photograph(64, 64), key, model),
        "b.png.bp": blindpress.encrypt(photograph(), blindpress.Key.generate()),
    }
    page = visit(fill(Path("loose"), files), model)
    expect(tile(page, "b.png")).to_contain_text("Another key's")
    tile(page, "a.png").click()
    expect(page.locator("aside")).to_contain_text("only scrambled")
    press(page, "Compare")
    assert psnr(photograph(64, 64), pixels_of(drawn(page, 1))[:64, :64]) > 25
