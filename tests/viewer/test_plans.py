"""The commands that the page gives free the bytes that it said."""

import re
import tomllib
from pathlib import Path

from archives import contents
from libraries import listed, picture, stored, succeeds, verdicts
from playwright.sync_api import expect
from viewing import (
    ODD_ALBUM,
    close,
    come_back,
    drawn,
    flip,
    folder_of,
    go_to,
    in_shell,
    open_file,
    press,
    saved_by,
    tile,
)

from blindpress.batch import locate
from blindpress.format.container import split


def promised(page, ending):
    """The command that ends so, and the bytes that it is said to free."""
    expect(command := page.locator(".task .command code")).to_have_text(re.compile(f"{ending}$"))
    said = page.get_by_text("It frees").inner_text()
    return command.text_content(), int(re.search(r"\(([\d,]+) bytes\)", said)[1].replace(",", ""))


def bytes_in(store):
    return sum(stat.size for name, stat in locate(store).walk() if name.endswith(".bp"))


def shrunk(command, store="store"):
    files = {path: Path(store, row["stored"]).read_bytes() for path, row in listed(command, store=store).items()}
    return {path for path, data in files.items() if not split(data)[0].whole}


def test_a_plan_for_the_whole_store_frees_what_it_said_and_says_what_it_leaves(visit, command):
    before, page = contents(Path("store")), visit()
    go_to(page, "Free space")
    page.get_by_role("radio", name="Medium").check()
    line, freed = promised(page, "--quality 50")
    assert contents(Path("store")) == before
    page.get_by_text("videos and other files that can't be shrunk").click()
    expect(page.get_by_role("link", name="Holiday/film.mp4")).to_be_visible()
    size = bytes_in("store")
    in_shell(line)
    assert size - bytes_in("store") == freed > 0
    assert shrunk(command) and not verdicts(command, "--quick")
    come_back(page)
    expect(page.locator(".choice", has_text="Medium")).to_contain_text("Frees nothing")


def test_missing_files_and_those_known_to_be_damaged_are_not_counted(visit, command):
    stored(command, "Holiday/beach.jpg").unlink()
    flip(stored(command, "Holiday/turned.jpg"), 0.9)
    open_file(page := visit(), "turned.jpg")
    press(page, "Check this file")
    expect(page.locator(".condition strong")).to_have_text("Damaged")
    close(page)
    go_to(page, "Free space")
    (line, freed), size = promised(page, "--quality 70"), bytes_in("store")
    expect(page.locator("summary", has_text="missing or damaged")).to_contain_text("2 files left alone")
    in_shell(line, status=1)
    assert size - bytes_in("store") == freed > 0


def test_any_picture_is_protected_from_its_page_through_a_rename_and_without_its_namesake(visit, command):
    files = {"a.jpg": picture(0, "2020:01:02 08:00:00"), "b/a.jpg": picture(50, "2020:01:01 08:00:00")}
    page = visit(folder_of(command, files | {"c.jpg": picture(100, "2019:01:01 08:00:00")}))
    expect(tile(page, "a.jpg")).to_have_count(2)  # Either may be drawn first.
    for name in "a.jpg", "c.jpg":
        tile(page, name).first.click()
        press(page, "Protect")
        close(page)
    Path("files/c.jpg").rename("files/d [1].jpg")
    succeeds(command, "encrypt files -k key -o own --mirror")
    go_to(page, "Free space")
    expect(page.get_by_role("button", name="Don't protect d [1].jpg")).to_be_visible()
    in_shell(promised(page, "--quality 70")[0])
    assert shrunk(command, "own") == {"b/a.jpg"}

    Path("files/a.jpg").rename("files/e.jpg")
    succeeds(command, "encrypt files -k key -o own --mirror")
    succeeds(command, "tidy own -k key --quality 50")
    assert shrunk(command, "own") == {"b/a.jpg"}


def test_a_plan_keeps_to_its_album_and_outlasts_a_look_at_another_page(visit, command):
    go_to(page := visit(), "Albums")
    page.get_by_role("link", name=ODD_ALBUM).click()
    page.get_by_role("link", name="Free space here").click()
    page.locator(".worst").get_by_role("button", name="spare [me].jpg").click()
    expect(page.locator(".compared strong")).to_have_text("spare [me].jpg")
    expect(page.locator(".task .pane[data-state=ready] figcaption")).to_contain_text(["Now: ", "After: "])
    press(page, "Protect this one")
    expect(page.locator(".task .command code")).to_contain_text("[[protect]]")
    page.get_by_role("link", name="Check them").click()
    go_to(page, "Free space")
    in_shell(promised(page, "--quality 70")[0])
    assert shrunk(command) == {f"{ODD_ALBUM}/Café.jpg"}


def test_a_plan_adds_to_the_policy_that_there_is_and_keeps_to_its_dates(visit, command):
    Path("policy").write_text('# mine\n[[protect]]\ninclude = ["turned.jpg"]\n')
    succeeds(command, "policy store -k key --set policy")
    go_to(page := visit(), "Free space")
    page.get_by_label("Taken from").fill("2019-01-01")
    page.get_by_label("Taken before").fill("2020-01-01")
    page.get_by_role("combobox", name="Leave new pictures").select_option("30d")
    page.get_by_role("combobox", name="Protect favourites").select_option("4")
    expect(page.locator(".task .command code")).to_contain_text("min-rating = 4")
    in_shell(promised(page, "--quality 70")[0])
    assert shrunk(command) == {"Anna's birthday/candles.jpg"}
    policy = command("policy store -k key").out
    assert "# mine" in policy and tomllib.loads(policy) == {
        "shrink-after": "30d",
        "protect": [{"include": ["turned.jpg"]}, {"min-rating": 4}],
    }


def test_a_budget_is_met(visit, command):
    budget = sum(stat.size for _, stat in locate("store").walk()) - 30_000
    go_to(page := visit(), "Free space")
    page.get_by_label("Budget").fill(str(budget))
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio", name="Fit the budget")).to_be_checked()
    line, freed = promised(page, "/key")
    in_shell(line)
    assert freed >= 30_000 and sum(stat.size for _, stat in locate("store").walk()) <= budget


def test_a_store_in_s3_is_browsed_checked_and_shrunk(visit, command, s3):
    store = "s3://bucket/viewer"
    succeeds(command, f"encrypt photos/Holiday -k key -o {store}")
    open_file(page := visit(store), "turned.jpg")
    drawn(page).wait_for()
    assert saved_by(page, "Save")[1] == Path("photos/Holiday/turned.jpg").read_bytes()
    close(page)
    go_to(page, "Check")
    press(page, "Check everything")
    expect(page.locator(".headline h2")).to_have_text("Every file is there and sound")
    go_to(page, "Free space")
    (line, freed), size = promised(page, "--quality 70"), bytes_in(store)
    in_shell(line)
    assert size - bytes_in(store) == freed > 0
