"""What the page says of a file is true."""

import re
import shlex
from pathlib import Path

import numpy as np
import phone_files as phones
import pytest
from archives import contents, fill
from browsers import pixels_of
from libraries import picture, stored, succeeds, verdicts
from pictures import photograph, psnr
from PIL import Image, ImageOps
from playwright.sync_api import expect
from viewing import close, come_back, drawn, fact, flip, folder_of, go_to, open_file, press, search, tile

import blindpress
from blindpress.provider.target import parse_size

TURNED = "Holiday/turned.jpg"


def test_a_flipped_byte_is_never_called_sound(visit, command):
    flip(stored(command, TURNED), 0.9)
    page = visit()
    search(page, "turned")
    expect(tile(page, "turned.jpg")).to_have_attribute("aria-label", "turned.jpg, Not checked")
    expect(tile(page, "turned.jpg").locator("img")).to_be_visible()
    tile(page, "turned.jpg").click()
    press(page, "True pixels")
    expect(page.locator(".condition strong")).to_have_text("Damaged")
    expect(page.locator("dialog figcaption")).to_contain_text("only a rough preview")
    press(page, "Save")
    expect(page.locator(".notice")).to_contain_text("It can't be saved")
    close(page)
    expect(tile(page, "turned.jpg")).to_contain_text("Damaged")


def test_a_picture_that_fails_is_not_asked_for_again_and_again(visit, command):
    flip(stored(command, TURNED), 0.15)
    page, asked = visit(), []
    page.on("request", lambda request: "/preview" in request.url and asked.append(request))
    open_file(page, "turned.jpg")
    expect(page.locator(".condition strong")).to_have_text("Damaged")
    page.wait_for_timeout(1000)  # A slow machine can only make this pass.
    assert len(asked) < 6


def test_a_check_from_the_page_tells_every_state_apart(visit, command):
    flip(stored(command, TURNED), 0.15)
    stored(command, "Holiday/beach.jpg").unlink()
    succeeds(command, f"compress {stored(command, 'Screenshot bank.png')} --in-place --quality 50")
    Path("store/0123456789abcdef01234567.bp").write_bytes(blindpress.encrypt(photograph(), blindpress.Key.generate()))
    page = visit()
    go_to(page, "Check")
    expect(page.locator(".counts p").first).to_have_text("0Checked, nothing lost")
    press(page, "Check everything")
    page.get_by_role("button", name="Check again").wait_for()
    expect(page.locator(".headline h2")).to_have_text("3 problems found")
    tallies = {
        "16Checked, nothing lost",
        "1Checked, shrunk",
        "0Not checked",
        "1Damaged",
        "1Missing",
        "1Not made by you",
    }
    assert set(page.locator(".counts p").all_text_contents()) == tallies
    expect(page.locator(".faults li", has_text=TURNED)).to_contain_text("Damaged")
    for name, state in {"beach.jpg": "Missing", "Screenshot bank.png": "Checked, shrunk", "hdr.png": "Checked"}.items():
        search(page, name)
        expect(tile(page, name)).to_have_attribute("aria-label", re.compile(f"^{name}, {state}"))


def test_a_checked_file_is_unchecked_again_once_it_changes(visit, command):
    open_file(page := visit(), "turned.jpg")
    press(page, "Check this file")
    expect(page.locator(".condition")).to_contain_text("byte for byte")
    flip(stored(command, TURNED), 0.99)
    come_back(page)
    expect(page.locator(".condition strong")).to_have_text("Not checked")


def test_sizes_and_sides_are_those_of_the_upright_original(visit, command):
    open_file(page := visit(), "turned.jpg")
    expect(fact(page, "Pixels")).to_have_text("400 × 600")
    for name, path in {"Original file": Path("photos", TURNED), "In the store": stored(command, TURNED)}.items():
        assert parse_size(fact(page, name).inner_text()) == pytest.approx(path.stat().st_size, abs=50)
    assert psnr(ImageOps.exif_transpose(Image.open(f"photos/{TURNED}")), pixels_of(drawn(page))) > 30


def test_true_pixels_are_true_however_wide_the_picture(visit):
    open_file(page := visit(), "wide.png")
    press(page, "True pixels")
    expect(page.locator("dialog figcaption")).to_have_text("The original, at true pixels")
    assert drawn(page).bounding_box()["width"] == 6000
    page.locator(".scroller").evaluate("scroller => scroller.scrollTo(6000, 0)")
    page.wait_for_function("() => (d => d.offsetLeft + d.width === 6000)(document.querySelector('.detail'))")
    seen, top = pixels_of(scroller := page.locator(".scroller")), drawn(page).bounding_box()["y"]
    rows = seen[round(top - scroller.bounding_box()["y"]) :][:32]
    assert np.array_equal(rows[:, -800:-100], photograph(32, 6000)[:, -800:-100])  # clear of the buttons


def test_a_file_that_is_shrunk_while_it_is_open_is_no_longer_the_original(visit, command):
    open_file(page := visit(), "turned.jpg")
    press(page, "Compare")
    expect(page.locator("dialog figcaption").first).to_have_text("The original")
    succeeds(command, f"compress {stored(command, TURNED)} --in-place --quality 50")
    expect(page.locator("dialog figcaption").first).to_have_text("Shrunk: medium quality")
    expect(fact(page, "Shrunk")).to_contain_text("Yes")


def test_hdr_and_gamma_are_shown_in_the_screens_colours(visit):
    """1 and 41.4 nits, where 203 are white; and half of the light. The values are from sRGB's curve."""
    page = visit()
    for name, greys in {"hdr.png": [15, 125], "linear.png": [188, 188]}.items():
        open_file(page, name)
        assert pixels_of(drawn(page))[16, [4, -4], 1] == pytest.approx(greys, abs=3)


@pytest.mark.parametrize("path", [TURNED, "Holiday/phone.heic", "Screenshot bank.png"])
def test_every_size_on_the_slider_is_what_compress_then_gives(visit, command, path):
    file, page = stored(command, path), visit()
    open_file(page, Path(path).name)
    press(page, "Compare")
    (slider := page.get_by_role("slider", name="Size")).wait_for()
    steps = slider.evaluate("""slider => Array.from({ length: +slider.max + 1 }, (_, step) => {
        slider.value = step;
        slider.dispatchEvent(new Event("input"));
        return [slider.ariaValueText, document.querySelector(".sizes code").textContent];
    })""")
    page.close()
    whole, sizes = file.read_bytes(), []
    for said, line in steps:
        succeeds(command, shlex.join(shlex.split(line)[1:]))
        sizes.append(file.stat().st_size)
        assert sizes[-1] == pytest.approx(parse_size(said.partition(": ")[2]), abs=100)
        file.write_bytes(whole)
    assert len(set(sizes)) == len(steps) > 5


def test_the_comparison_shows_what_that_size_decrypts_to(visit, command, key):
    open_file(page := visit(), "Screenshot bank.png")
    press(page, "Compare")
    page.get_by_role("slider", name="Size").fill("2")
    size = page.locator(".reading strong").inner_text().partition(": ")[2]
    expect(page.locator("dialog figcaption")).to_have_text(["The original", f"At {size}"])
    shrunk = blindpress.compress(stored(command, "Screenshot bank.png").read_bytes(), max_bytes=parse_size(size))
    assert np.array_equal(pixels_of(drawn(page, 1))[:96, :128], blindpress.decrypt(shrunk, key))
    assert np.array_equal(pixels_of(drawn(page, 0))[:96, :128], photograph(left=160))


def test_no_command_is_offered_below_the_floor(visit, command):
    Path("a.jpg").write_bytes(picture())
    succeeds(command, "encrypt a.jpg -k key -o floored/ --floor 35")
    before, page = contents(Path("floored")), visit("floored")
    open_file(page, "a.jpg")
    press(page, "Compare")
    page.get_by_role("slider", name="Size").press("Home")
    expect(page.locator(".sizes")).to_contain_text("below your floor")
    assert not page.locator(".sizes code").count() and contents(Path("floored")) == before


def test_a_check_names_the_stored_file_all_of_its_paths_and_a_repair_that_works(visit, command):
    own = folder_of(command, {"a.jpg": picture(), "twin.jpg": picture(), "b.jpg": picture(40), "c.jpg": picture(80)})
    old = stored(command, "c.jpg", own)
    Path("files/c.jpg").write_bytes(picture(80, stars=2))
    succeeds(command, "encrypt files -k key -o own --update")
    flip(twins := stored(command, "a.jpg", own), 0.9)
    flip(old, 0.9)
    header = stored(command, "b.jpg", own)
    header.write_bytes(header.read_bytes()[:2] + b"\x77" + header.read_bytes()[3:])
    Path("own/0123456789abcdef01234567.bp").write_bytes(blindpress.encrypt(photograph(), blindpress.Key.generate()))
    go_to(page := visit(own), "Check")
    story = page.locator(".faults li", has_text="Not made by you").text_content()
    press(page, "Check everything")
    page.get_by_role("button", name="Check again").wait_for()
    expect(page.locator(".faults li", has_text="Not made by you")).to_have_text(story)
    expect(page.locator(".faults li", has_text=twins.name)).to_contain_text("a.jpg, twin.jpg")
    expect(page.locator(".faults li", has_text=old.name)).to_contain_text("c.jpg (an earlier version)")
    expect(page.locator(".faults li", has_text=header.name)).to_contain_text("Damaged")
    line = page.locator(".command code").text_content()
    header.unlink()
    mended = command(line.replace("YOUR_FOLDER", "files").removeprefix("blindpress "))
    assert not {"a.jpg", "twin.jpg", "b.jpg"} & verdicts(command, store=own).keys(), mended.err


def test_no_command_is_offered_that_would_lose_a_video(visit, key):
    model = blindpress.model_from("unitary", np.eye(64))
    source = phones.jpeg(photograph(32, 32)) + phones.video(100)
    open_file(page := visit(fill(Path("loose"), {"a.jpg.bp": blindpress.encrypt(source, key, model)}), model), "a.jpg")
    press(page, "Compare")
    expect(page.locator(".sizes")).to_contain_text("may lose its video")
    assert not page.locator(".sizes code").count()
