import io
import os
import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest
from archives import contents, fill
from browsers import chromium
from pictures import photograph, psnr
from PIL import ExifTags, Image
from servers import viewer

import blindpress
from blindpress.batch import locate
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.viewer.pictures import Stored

PICTURE = photograph(200, 300)
HOSTILE = "<img src=x onerror=\"document.title='run'\">&+%41.png"


@pytest.fixture(scope="module")
def store(tmp_path_factory, key):
    folder = tmp_path_factory.mktemp("viewer")
    key.save(folder / "key")
    (folder / "notes.txt").write_text("not an image")
    whole = blindpress.encrypt(PICTURE, key, floor=30)
    files = {
        "a.png.bp": whole,
        f"b {HOSTILE}.bp": whole,
        os.fsdecode(b"caf\xe9.png.bp"): blindpress.encrypt(PICTURE[..., 0].astype(np.int16) * 4 - 500, key),
        "d.txt.bp": blindpress.encrypt(folder / "notes.txt", key),
        "e.bp": blindpress.encrypt(PICTURE, blindpress.Key.generate()),
        "f.png.bp": whole[:-2000] + bytes(2000),
    }
    return fill(folder / "store", files)


@pytest.fixture(scope="module")
def address(store):
    with viewer(store, store.parent / "key") as printed:
        yield printed


@pytest.fixture
def client(address):
    base, token = address.split("#")
    with httpx.Client(
        base_url=base, headers={"Authorization": f"Bearer {token}"}, timeout=300, trust_env=False
    ) as made:
        yield made


def drawn(answer):
    return np.asarray(Image.open(io.BytesIO(answer.raise_for_status().content)))


def test_each_size_looks_as_that_shrink_would(client, store, key):
    whole = (store / "a.png.bp").read_bytes()
    sizes = client.get("/sizes?id=a.png.bp").json()
    assert [size["below_floor"] for size in sizes] == [(size["psnr"] or 99) < 30 for size in sizes]
    expected = blindpress.decrypt(whole, key, max_bytes=sizes[3]["bytes"])
    assert np.array_equal(drawn(client.get("/picture?id=a.png.bp&layers=4")), expected)
    assert np.array_equal(drawn(client.get("/picture?id=a.png.bp")), PICTURE)


def test_a_thumbnail_needs_only_the_first_layers(client):
    assert drawn(client.get("/thumbnail?id=f.png.bp")).shape == PICTURE.shape
    assert client.get("/picture?id=f.png.bp").status_code == 422


@pytest.mark.parametrize("kind", ["jpg", "png", "scrambled"])
def test_a_large_picture_is_decoded_at_the_size_of_its_thumbnail(kind, key, tmp_path):
    picture, exif = Image.fromarray(PICTURE).resize((1931, 700)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.save(source := tmp_path / f"a.{'jpg' if kind == 'jpg' else 'png'}", exif=exif)
    model = blindpress.model_from("unitary", np.eye(64)) if kind == "scrambled" else None
    fill(tmp_path, {"a.bp": blindpress.encrypt(source, key, model)})
    shown = Image.open(io.BytesIO(Stored(locate(tmp_path / "a.bp"), "a.bp", ModelCache(key, model), 1).thumbnail()))
    assert psnr(picture.rotate(-90, expand=True).resize(shown.size, Image.Resampling.LANCZOS), shown) > 30


def test_the_thumbnail_of_many_frames_shows_the_first(key, tmp_path):
    pages = [Image.fromarray(photograph(200, 300, top=5 * number)) for number in range(12)]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    fill(tmp_path, {"a.bp": blindpress.encrypt(tmp_path / "a.tif", key)})
    shown = Image.open(io.BytesIO(Stored(locate(tmp_path / "a.bp"), "a.bp", ModelCache(key), 1).thumbnail()))
    assert psnr(pages[0], shown) > 30


def test_a_scrambled_file_has_sizes_without_an_embedded_model_and_above_a_high_floor(key, tmp_path):
    model = blindpress.model_from("unitary", np.eye(64))
    fill(tmp_path, {"a.bp": blindpress.encrypt(PICTURE[:64, :64], key, model, embed_model=False, floor=42)})
    sizes = Stored(locate(tmp_path / "a.bp"), "a.bp", ModelCache(key, model), 1).sizes()
    assert sizes[0]["below_floor"] and sizes[-1]["psnr"] >= 42


def test_a_deep_picture_is_stretched_over_the_screens_range(client):
    shown = drawn(client.get("/picture", params={"id": "caf%E9.png.bp"}))
    assert (shown.min(), shown.max()) == (0, 255)


def test_no_other_user_or_site_gets_an_answer(client, address):
    assert address.startswith("http://127.0.0.1:")
    for path in ("/files", "/facts?id=a.png.bp", "/thumbnail?id=a.png.bp", "/picture?id=a.png.bp"):
        assert client.get(path, headers={"Authorization": "Bearer guess"}).status_code == 401
        assert client.get(path, headers={"Host": "rebound.example"}).status_code == 400
        allowed = client.get(path, headers={"Origin": "https://other.example"})
        assert allowed.headers["Cache-Control"] == "no-store"
        assert "Access-Control-Allow-Origin" not in allowed.headers
    assert client.get("/ciphertext?id=../key").status_code == 400


@pytest.mark.skipif(not shutil.which("chromium"), reason="the program chromium is not installed")
def test_the_page_shows_a_gallery_and_a_slider_and_names_stay_text(address, store, client):
    client.get("/picture?id=a.png.bp&layers=2")  # compiles
    before = contents(Path(store.parent))
    with chromium() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        page.locator(".tile img[src]").nth(3).wait_for()
        assert page.locator(".name").nth(1).text_content() == f"b {HOSTILE}"
        page.get_by_text("this key doesn't open the file").wait_for()
        page.get_by_text("stored verbatim").wait_for()

        page.locator(".tile").nth(1).click()
        page.locator("#panels img[src]").nth(2).wait_for()
        assert page.locator("#title").text_content() == f"b {HOSTILE}"
        page.locator("#size").fill("1")
        assert "below your floor" in page.locator("#reading").text_content()
        page.locator("#size").press("End")
        page.locator(f'#shrunk[src="{page.locator("#stored").get_attribute("src")}"]').wait_for()
        assert page.title() == "blindpress"
    assert all(url.startswith((address.split("#")[0], "data:")) for url in requests)
    assert contents(Path(store.parent)) == before
