"""The command itself, and a browser that keeps a profile on disk."""

import base64
import os
from pathlib import Path

from archives import contents
from browsers import chromium, needs_chromium
from servers import viewer
from viewing import drawn, expect_open, open_file


@needs_chromium
def test_a_restart_keeps_the_owners_place_and_nothing_decrypted_is_on_the_disk(library, tmp_path_factory):
    home, profile, before = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("profile"), contents(Path())
    environment = os.environ | {"TMPDIR": str(home), "XDG_STATE_HOME": str(home)}
    with chromium(profile) as page:
        with viewer("store", "key", env=environment) as (_, first):
            page.goto(first)
            open_file(page, "moving.gif")
            page.locator(".other img[src]").wait_for()
            open_file(page, "turned.jpg")
            shown = drawn(page).locator(".base").get_attribute("src").partition(",")[2]
        with viewer("store", "key", env=environment) as (_, second):
            assert second != first and second.partition("#")[0] == first.partition("#")[0]
            (page := page.context.new_page()).goto(second)
            expect_open(page, "turned.jpg")
    assert contents(Path()) == before
    secrets = [b"turned", "turned".encode("utf-16-le"), b"Holiday", before["photos/Kinds/moving.gif"][1000:1100]]
    secrets += [shown[2000:2100].encode(), base64.b64decode(shown)[2000:2100]]
    written = contents(home) | contents(profile)
    assert any(first.partition("#")[0].encode() in data for data in written.values())  # Its history is there.
    assert not [name for name, data in written.items() for secret in secrets if secret in data]
