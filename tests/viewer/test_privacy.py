"""Names stay text, and nobody else gets an answer."""

import re
from pathlib import Path

import httpx
from playwright.sync_api import expect
from viewing import HOSTILE, TOKEN, close, go_to, open_file, search, tile, viewer_thread

from blindpress.viewer.routes import router


def test_names_captions_and_texts_stay_text(visit):
    go_to(page := visit(), "Albums")
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    open_file(page, f"{HOSTILE}.jpg")
    close(page)
    go_to(page, "Pictures")
    for name, selector in {"turned.jpg": ".caption", "notes.txt": "pre"}.items():
        open_file(page, name)
        expect(page.locator(selector)).to_have_text(f"A {HOSTILE}")
    close(page)
    search(page, "latin")
    expect(tile(page, "latin \ufffd.jpg").locator("img")).to_be_visible()
    assert page.title() == "blindpress" and not page.locator("[onerror]").count()


def test_no_other_user_or_site_gets_an_answer(library, key):
    with (
        viewer_thread("store", key) as address,
        httpx.Client(base_url=address.partition("#")[0], timeout=300, trust_env=False) as client,
    ):
        for route in router.routes:
            if route.path != "/file":
                assert client.request(*route.methods, route.path).status_code == 401
        owner = {"Authorization": f"Bearer {TOKEN}"}
        assert client.get("/api/listing", headers=owner | {"Host": "rebound.example"}).status_code == 400
        listing = client.get("/api/listing", headers=owner | {"Origin": "https://other.example"})
        assert listing.headers["Cache-Control"] == "no-store" and "Access-Control-Allow-Origin" not in listing.headers
        assert client.get("/api/facts?id=../key", headers=owner).status_code == 400
        one, other = (item["id"] for item in listing.json()["first"][:2])
        link = client.get(f"/api/link?id={one}&form=file", headers=owner).json()["url"]
        assert client.get(link).content == Path("photos/Holiday/beach.jpg").read_bytes()
        assert client.get(link.replace(one, other)).status_code == 401
        assert client.get(re.sub("ticket=.*", "ticket=", link)).status_code == 401
