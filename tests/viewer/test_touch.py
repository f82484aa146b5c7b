"""Fingers work as in a phone's gallery. They are emulated, and go through the browser's own handling of touch."""

import pytest
from image_files import saved
from pictures import photograph
from playwright.sync_api import expect
from viewing import Fingers, drawn, expect_open, folder_of, tile


@pytest.fixture
def page(visit, command):
    """On a phone, with the second of three large pictures open."""
    pixels = photograph(400, 600, top=0, left=0).repeat(3, 0).repeat(3, 1)
    page = visit(folder_of(command, {f"{n}.jpg": saved(pixels[n:], "jpeg") for n in (1, 2, 3)}), phone=True)
    tile(page, "2.jpg").tap()
    expect_open(page, "2.jpg")
    drawn(page).wait_for()
    return page


def point_of(page, x, y):
    """The shares of the picture's width and height at a point of the screen."""
    box = page.locator("dialog .sheet").bounding_box()
    return (x - box["x"]) / box["width"], (y - box["y"]) / box["height"]


def width_of(page):
    return page.locator("dialog .sheet").bounding_box()["width"]


def test_a_swipe_goes_to_a_neighbour_and_never_closes_the_picture(page):
    for across, name in (-200, "3.jpg"), (200, "2.jpg"), (300, "1.jpg"), (300, "1.jpg"):
        Fingers(page).drag((195 - across / 2, 330), (195 + across / 2, 340))
        expect_open(page, name)
    Fingers(page).drag((200, 330), (200, 530))
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_pinch_magnifies_around_the_fingers_and_sharpens_the_picture(page):
    held = point_of(page, 150, 400)
    rough = page.locator("dialog .base").evaluate("image => image.naturalWidth")
    Fingers(page).pinch((150, 400), 40, 160)
    page.wait_for_url("**zoom=*")
    assert width_of(page) == pytest.approx(4 * 390, rel=0.02)
    assert point_of(page, 150, 400) == pytest.approx(held, abs=0.02)
    assert page.evaluate("visualViewport.scale") == 1
    detail = page.locator("dialog .detail[src]")
    expect(detail).to_be_visible()
    assert detail.evaluate("image => image.naturalWidth / image.width") > 1 > rough / width_of(page)

    Fingers(page).pinch((150, 400), 200, 20)
    page.wait_for_url(lambda url: "zoom" not in url)
    assert width_of(page) == 390
    expect_open(page, "2.jpg")


def test_a_drag_moves_a_magnified_picture_and_stops_at_its_edge(page):
    Fingers(page).pinch((195, 400), 40, 120)
    page.wait_for_url("**zoom=*")
    before = page.locator("dialog .sheet").bounding_box()["x"]
    Fingers(page).drag((250, 330), (150, 330))
    assert page.locator("dialog .sheet").bounding_box()["x"] == pytest.approx(before - 100, abs=15)
    for _ in range(3):
        Fingers(page).drag((370, 330), (20, 330))
    assert point_of(page, 390, 400)[0] == pytest.approx(1, abs=0.005)
    expect_open(page, "2.jpg")
    page.get_by_role("button", name="Next").tap()
    expect_open(page, "3.jpg")
    drawn(page).wait_for()
    assert width_of(page) == 390


def test_a_double_tap_magnifies_and_another_fits_again_but_one_tap_does_nothing(page):
    Fingers(page).tap((100, 420))
    page.wait_for_timeout(500)
    assert width_of(page) == 390
    Fingers(page).tap((100, 420), times=2)
    page.wait_for_url("**zoom=*")
    assert width_of(page) > 2 * 390 and point_of(page, 195, 420)[0] == pytest.approx(100 / 390, abs=0.02)
    Fingers(page).tap((100, 420), times=2)
    page.wait_for_url(lambda url: "zoom" not in url)
    assert width_of(page) == 390
