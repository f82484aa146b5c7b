import os
import shlex
import shutil
from pathlib import Path

import pytest
from browsers import chromium
from pictures import photograph
from PIL import Image

NAME = "<img src=x onerror=\"document.title='run'\"><b id=bold>{{ 7*7 }}&amp;.png"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_reports_load_nothing_and_show_a_name_as_text(command):
    Image.fromarray(photograph()).save(NAME)
    assert command(f"audit {shlex.quote(NAME)} -o audit.html --scheme unitary").status == 0
    assert command("reproduce -o .").status == 0
    with chromium() as page:
        requests, messages = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))  # where a blocked load shows
        pages = [Path(name).resolve().as_uri() for name in ("report.html", "audit.html")]
        for address in pages:
            page.goto(address)
            assert page.evaluate("document.images.length > 3 && [...document.images].every(i => i.naturalWidth)")
        assert [url for url in requests if not url.startswith("data:")] == pages and not messages
        assert page.locator("h2").all_inner_texts()[:2] == ["Conclusion", NAME]
        assert page.title() == "What a provider can see" and not page.locator("#bold").count()


def test_a_name_that_is_not_unicode_still_gives_a_report(command):
    Path("in").mkdir()
    Image.fromarray(photograph()).save(os.fsdecode(b"in/caf\xe9.png"))
    assert command("audit in -o audit.html --scheme sealed --json").status == 0
    assert "in/caf" in Path("audit.html").read_text("utf-8")
