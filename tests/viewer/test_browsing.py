"""Finding a picture, looking at it, saving it, and coming back to it."""

import io
import os
import re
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
    TOKEN,
    close,
    come_back,
    drawn,
    expect_names,
    expect_open,
    fact,
    folder_of,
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
    succeeds(command, "encrypt photos -k key -o store")  # This machine gets a journal of them.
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


def test_albums_keeps_its_place_through_a_reload_and_back(visit, command):
    page = visit(folder_of(command, {f"album {number:02}/a.txt": b"the same" for number in range(60)}))
    go_to(page, "Albums")
    card = page.get_by_role("link", name="album 40")
    card.evaluate("card => card.scrollIntoView({block: 'center'})")
    page.wait_for_url("**at=*")
    page.reload()
    expect(card).to_be_in_viewport()
    card.click()
    expect_names(page, ["a.txt"])
    page.go_back()
    expect(card).to_be_in_viewport()
    expect(page.get_by_role("link", name="album 00")).not_to_be_in_viewport()


def test_neither_a_search_nor_a_renamed_folder_moves_the_timeline(visit, command):
    page = visit(folder_of(command, {f"old/{number:03}.txt": b"%d" % number for number in range(150)}))
    tile(page, "000.txt").wait_for()
    page.evaluate("scrollTo(0, 2000)")
    page.wait_for_url("**at=*")
    first = page.evaluate("document.elementFromPoint(100, 300).closest('.tile').ariaLabel").partition(",")[0]
    page.get_by_role("searchbox").click()
    page.keyboard.type(" ")
    assert page.evaluate("scrollY") == 2000
    search(page, "149")
    page.get_by_role("searchbox").fill("")
    expect(tile(page, first)).to_be_in_viewport()

    address = tile(page, first).get_attribute("href")
    Path("files/old").rename("files/new")
    succeeds(command, "encrypt files -k key -o own --mirror")
    come_back(page)
    expect(tile(page, first)).not_to_have_attribute("href", address)
    expect(tile(page, first)).to_be_in_viewport()


def test_a_small_picture_can_be_enlarged_and_the_keys_are_listed(visit):
    open_file(page := visit(), "cake.jpg")
    assert drawn(page).bounding_box()["width"] == 128
    press(page, "Enlarge")
    expect(page.locator("dialog figcaption")).to_have_text("The original, at 200%")
    assert drawn(page).bounding_box()["width"] == 256
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_contain_text("Enlarge")


def test_a_viewer_that_stops_blames_no_file(visit):
    tile(page := visit(), "beach.jpg").wait_for()
    page.route("**/api/**", lambda route: route.abort())
    come_back(page)
    expect(page.get_by_role("alert")).to_contain_text("has stopped")
    page.wait_for_timeout(500)
    assert not page.get_by_text("Can't be read").count()


def test_a_guest_sees_only_the_pictures_and_the_browser_keeps_nothing(visit):
    def as_a_guest(route):
        text = route.fetch().text().replace("guest = false", "guest = true").replace("localStorage.token", repr(TOKEN))
        text = text.replace("fixed = {}", "fixed = {key: 'K'}").replace(
            "saveAll = undefined", "saveAll = async () => {}"
        )
        route.fulfill(body=text, content_type="text/javascript")

    page = visit()
    page.route("**/transport.js", as_a_guest)
    tile(page, "beach.jpg").wait_for()
    page.reload()
    page.get_by_role("button", name="Save all").wait_for()
    page.evaluate("localStorage.clear()")
    expect(page.get_by_role("navigation", name="Pages").get_by_role("link")).to_have_text(["Pictures", "Albums"])
    page.get_by_role("link", name="turned.jpg").click()
    drawn(page).wait_for()
    press(page, "Facts")
    expect(fact(page, "Camera")).to_have_text("Maker")
    assert not page.get_by_role("button", name=re.compile("Compare|Check")).count()
    assert "key=K" in page.url and page.evaluate("localStorage.length") == 0
