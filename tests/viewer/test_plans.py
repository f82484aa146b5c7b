"""The commands that the page gives free the bytes that it said."""

import re
from pathlib import Path

import pytest
from archives import contents
from libraries import listed, stored, succeeds, verdicts
from playwright.sync_api import expect
from viewing import ODD_ALBUM, close, come_back, drawn, go_to, in_shell, open_file, press, saved_by

from blindpress.batch import locate
from blindpress.format.container import split


def promised(page, ending):
    """The command that ends so, and the bytes that it is said to free."""
    expect(command := page.locator(".task .command code")).to_have_text(re.compile(f"{ending}$"))
    said = page.get_by_text("It frees").inner_text()
    return command.text_content(), int(re.search(r"\(([\d,]+) bytes\)", said)[1].replace(",", ""))


def bytes_in(store):
    return sum(stat.size for name, stat in locate(store).walk() if name.endswith(".bp"))


def shrunk(command):
    files = {path: Path("store", row["stored"]).read_bytes() for path, row in listed(command).items()}
    return {path for path, data in files.items() if not split(data)[0].whole}


@pytest.mark.parametrize(("choice", "ending"), [("Lose nothing", "--max-error 0"), ("Medium", "--quality 50")])
def test_a_plan_for_the_whole_store_frees_what_it_said(visit, command, choice, ending):
    before, page = contents(Path("store")), visit()
    go_to(page, "Free space")
    page.get_by_role("radio", name=choice).check()
    line, freed = promised(page, ending)
    assert contents(Path("store")) == before
    size = bytes_in("store")
    in_shell(line)
    assert size - bytes_in("store") == freed > 0
    assert bool(shrunk(command)) == (choice == "Medium") and not verdicts(command, "--quick")
    come_back(page)
    expect(page.locator(".choice", has_text=choice)).to_contain_text("Frees nothing")


def test_a_missing_file_is_not_counted_and_stops_nothing(visit, command):
    stored(command, "Holiday/beach.jpg").unlink()
    go_to(page := visit(), "Free space")
    (line, freed), size = promised(page, "--quality 70"), bytes_in("store")
    expect(page.get_by_text("1 file left out, for being missing")).to_be_visible()
    in_shell(line, status=1)
    assert size - bytes_in("store") == freed > 0


def test_a_plan_keeps_to_its_album_and_spares_what_the_owner_chose(visit, command):
    go_to(page := visit(), "Albums")
    page.get_by_role("link", name=ODD_ALBUM).click()
    page.get_by_role("link", name="Free space here").click()
    page.locator(".worst").get_by_role("button", name="spare [me].jpg").click()
    expect(page.locator(".compared strong")).to_have_text("spare [me].jpg")
    expect(page.locator(".task .pane[data-state=ready] figcaption")).to_contain_text(["Now: ", "After: "])
    press(page, "Spare this one")
    expect(page.locator(".task .command code")).to_contain_text("--exclude")
    (line, freed), size = promised(page, "--quality 70"), bytes_in("store")
    in_shell(line)
    assert size - bytes_in("store") == freed and shrunk(command) == {f"{ODD_ALBUM}/Café.jpg"}


def test_a_plan_keeps_to_its_dates_and_spares_favourites_and_their_duplicates(visit, command):
    Path("photos/Holiday/turned again.jpg").write_bytes(Path("photos/Holiday/turned.jpg").read_bytes())
    Path("photos/Holiday/turned again.jpg.xmp").write_bytes(Path("photos/Holiday/beach.jpg.xmp").read_bytes())
    succeeds(command, "encrypt photos -k key -o store --update")
    go_to(page := visit(), "Free space")
    page.get_by_label("Taken from").fill("2019-01-01")
    page.get_by_label("Taken before").fill("2020-01-01")
    page.get_by_role("combobox", name="Favourites").select_option("3")
    expect(page.locator(".task .command code")).to_contain_text("--max-rating=3")
    expect(page.get_by_text("1 file left out")).to_be_visible()
    (line, freed), size = promised(page, "--quality 70"), bytes_in("store")
    in_shell(line)
    assert size - bytes_in("store") == freed and shrunk(command) == {"Anna's birthday/candles.jpg"}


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
