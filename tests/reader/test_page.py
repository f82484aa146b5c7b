"""Links and archives in the reader's page, in Chromium, from hosts on this machine."""

import io
import json
import os
import re
import shutil
import subprocess
import time
import zipfile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from albums import ALBUM, HOSTILE, PLACE, back_up
from archives import contents
from browsers import PHONE, needs_chromium, new_page
from image_files import opened
from libraries import listed, restored, succeeds
from pictures import psnr
from playwright.sync_api import expect
from runtimes import Host
from servers import TOKEN, SeaweedFS, s3_endpoint, service
from viewing import Fingers, close, drawn, expect_open, flip, go_to, saved_by, search

import blindpress
from blindpress.jobs.owner import link

pytestmark = [pytest.mark.slow, needs_chromium]
ROOT = Path(__file__).parents[2]
PICTURES = ["beach.jpg", "large.jpg", f"{HOSTILE}.png"]
SMALL = {name: ALBUM[name] for name in ("Holiday/beach.jpg", "Private/passport.jpg")}
PIXELS = """async (image) => {
  await image.decode?.();
  const bitmap = await createImageBitmap(image);
  const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  const { data, height, width } = context.getImageData(0, 0, bitmap.width, bitmap.height);
  return [height, width, Array.from(data, (byte) => byte.toString(16).padStart(2, "0")).join("")];
}"""


@pytest.fixture(autouse=True)
def _built(reader, monkeypatch):
    monkeypatch.setattr(link, "READER", reader)


@pytest.fixture
def page(launched):
    with new_page(launched) as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        yield page
        assert not faults


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path) as host:
        yield host


@pytest.fixture
def trusted(reader):
    """The address of a copy of the page, under another host's name."""
    with Host(reader) as host:
        yield host.url.replace("127.0.0.1", "localhost")


def linked(command, url, options="", site="site"):
    """Its address. The key is also in the file `guest`."""
    result = command(f"link store -k key -o {site} --url {url} {options}")
    assert result.status == 0, result.err
    Path("guest").write_text(result.out.partition("#")[2])
    return result.out.strip()


def tile(page, name):
    """Once it has been drawn."""
    return page.locator(".grid .tile[data-state]").and_(page.get_by_label(re.compile(f"^{re.escape(name)}(,|$)")))


def expect_names(page, names):
    for name in names:
        tile(page, name).wait_for()
    expect(page.locator(".grid .tile")).to_have_count(len(names))


def open_file(page, name):
    if page.locator("dialog.photo").is_visible():
        close(page)
    tile(page, name).click()
    expect_open(page, name)


def pixels_in(image):
    height, width, digits = image.evaluate(PIXELS)
    return np.frombuffer(bytes.fromhex(digits), np.uint8).reshape(height, width, 4)[..., :3]


def expect_picture(page, command, path, store="site/store", key="guest"):
    """Open it, and see that it is what the library draws."""
    open_file(page, Path(path).name)
    shown = pixels_in(drawn(page).locator(".base"))
    file = Path(store, listed(command, store=store, key=key)[path]["stored"])
    assert psnr(blindpress.decrypt(file, blindpress.Key.load(key), fit=max(shown.shape)), shown) > 45


def alert(page):
    return page.locator("main [role=alert]")


def test_a_link_shows_its_pictures_and_its_requests_say_nothing(page, command, host, reader):
    back_up(command)
    address = linked(command, f"{host.url}/site", "--include Holiday")
    urls = []
    page.context.on("request", lambda request: urls.append(request.url))
    page.goto(address)
    for name in PICTURES:
        assert pixels_in(tile(page, name).locator("img")).std() > 20
    assert page.get_by_role("navigation", name="Pages").get_by_role("link").all_inner_texts() == ["Pictures", "Albums"]
    expect_picture(page, command, "Holiday/Walks/large.jpg")
    fetched = [request.line.split()[1].partition("?")[0] for request in host.requests if "/store/" not in request.line]
    assert "/site/runtime/image-files.bin" not in fetched
    page.reload()
    drawn(page).wait_for()
    close(page)
    search(page, "beach")
    expect_names(page, ["beach.jpg"])
    go_to(page, "Albums")
    expect(page.locator("main")).to_contain_text("Walks")
    assert "Private" not in page.content()
    heard = " ".join(request.line + request.headers for request in host.requests).lower()
    assert not [word for word in ("age-secret", "holiday", "beach", "walks") if word in heard]
    assert all(url.startswith((host.url, "data:", "blob:")) for url in urls)
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_a_thumbnail_fetches_only_the_start_of_its_file(page, command, host):
    back_up(command, {"large.jpg": ALBUM["Holiday/Walks/large.jpg"]})
    page.goto(linked(command, f"{host.url}/site", "--whole"))
    tile(page, "large.jpg").wait_for()
    (file,) = Path("site/store").glob("*.bp")
    assert sum(request.bytes_sent for request in host.requests if file.name in request.line) < file.stat().st_size / 4


def test_one_file_or_all_are_saved_byte_for_byte_from_a_whole_link(page, command, host):
    back_up(command)
    page.goto(linked(command, f"{host.url}/site", "--whole --include Holiday --exclude '*.xmp'"))
    for path in ("Holiday/beach.jpg", "Holiday/phone.heic", "Holiday/film.mp4"):
        open_file(page, Path(path).name)
        assert saved_by(page, "Save") == (Path(path).name, ALBUM[path])
    page.goto(page.url.partition("&")[0])
    name, data = saved_by(page, "Save all")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        saved = {path: archive.read(path) for path in archive.namelist()}
    wanted = restored(command, store="site/store", key="guest")
    assert name == "pictures.zip" and saved.keys() == wanted.keys()
    for path, content in wanted.items():
        assert np.array_equal(opened(saved[path]), opened(content)) if ".png" in path else saved[path] == content


def test_a_shrunk_picture_and_its_small_copy_are_saved_as_jpegs_with_no_place(page, command, host):
    back_up(command)
    page.goto(linked(command, f"{host.url}/site", "--include Walks"))
    open_file(page, "large.jpg")
    name, data = saved_by(page, "Save")
    assert name == "large.jpg" and PLACE not in data
    assert psnr(opened(ALBUM["Holiday/Walks/large.jpg"]), opened(data)) > 30
    assert opened(data).getexif().get_ifd(0x8769)[0x9003] == "2022:07:02 10:00:00"
    name, data = saved_by(page, "Small copy")
    assert (name, opened(data).format, opened(data).width) == ("large (small).jpg", "JPEG", 1600)


@pytest.mark.parametrize("option", ["--whole", "--quality 50"])
def test_a_heic_with_a_gain_map_is_drawn_and_saved(page, command, host, option):
    source = (ROOT / "tests/vectors/3/heic-apples-map.bp").read_bytes()
    source = blindpress.decrypt_file(source, blindpress.Key.load(ROOT / "tests/vectors/3/owner.key"))
    back_up(command, {"a.heic": source})
    page.goto(linked(command, f"{host.url}/site", option))
    open_file(page, "a.heic")
    upright = blindpress.decrypt(next(Path("store").glob("*.bp")), blindpress.Key.load("key"))
    assert psnr(upright, pixels_in(drawn(page).locator(".base"))) > 24
    name, data = saved_by(page, "Save")
    if option == "--whole":
        assert (name, data) == ("a.heic", source)
    else:
        assert name == "a.heic.jpg" and psnr(upright, opened(data)) > 24


def test_a_swipe_on_a_phone_goes_to_the_next_picture(launched, command, host):
    back_up(command, SMALL)
    with new_page(launched, **PHONE) as page:
        page.goto(linked(command, f"{host.url}/site"))
        tile(page, "beach.jpg").tap()
        drawn(page).wait_for()
        Fingers(page).drag((295, 330), (95, 340))
        expect_open(page, "passport.jpg")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="the program ffmpeg is not installed")
def test_a_video_plays(page, command, host):
    line = "ffmpeg -v error -f lavfi -i testsrc=d=2:s=160x120 -c:v libvpx-vp9 -pix_fmt yuv420p a.mp4"
    subprocess.run(line.split(), check=True)
    back_up(command, {"a.mp4": Path("a.mp4").read_bytes()})
    page.goto(linked(command, f"{host.url}/site"))
    open_file(page, "a.mp4")
    video = page.locator("video[src]")
    assert video.evaluate("async (video) => (await video.play(), video.videoWidth)") == 160


def test_the_page_goes_on_while_a_provider_shrinks_the_link(page, command, host):
    back_up(command)
    page.goto(linked(command, f"{host.url}/site", "--include Walks --quality 90"))
    tile(page, "large.jpg").wait_for()
    before = sum(map(len, contents(Path("site/store")).values()))
    succeeds(command, "compress site/store --in-place --quality 55")
    assert sum(map(len, contents(Path("site/store")).values())) < 0.7 * before
    expect_picture(page, command, "Holiday/Walks/large.jpg")


def test_a_wrong_withdrawn_or_damaged_link_says_so(page, command, host):
    back_up(command, SMALL)
    address = linked(command, f"{host.url}/site")
    front = address.partition("#")[0]
    other = blindpress.Key.generate().to_text().split()[-1]
    for given, words in [(front, "cut short"), (address[:-3], "mistyped"), (f"{front}#{other}", "key is wrong")]:
        page.goto(given)
        expect(alert(page)).to_contain_text(words)
    flip(Path("site/store", listed(command, store="site/store", key="guest")["Holiday/beach.jpg"]["stored"]), 0.1)
    page.goto(address)
    expect(tile(page, "beach.jpg")).to_contain_text("Damaged")
    tile(page, "passport.jpg").locator("img").wait_for()
    with zipfile.ZipFile(io.BytesIO(saved_by(page, "Save all")[1])) as archive:
        assert archive.namelist() == ["Private/passport.jpg", "Left out.txt"]
        assert b"Holiday/beach.jpg" in archive.read("Left out.txt")
    record = Path("site/store/_catalogue/00000000.bprecord")
    record.write_bytes(record.read_bytes()[:-5])
    page.reload()
    expect(alert(page)).to_contain_text("damaged")
    shutil.rmtree("site/store")
    page.reload()
    expect(alert(page)).to_contain_text("withdrawn")


@pytest.mark.parametrize("ranges", [True, False], ids=["ranges", "whole files"])
def test_a_trusted_page_opens_a_link_on_another_host(page, command, tmp_path, trusted, ranges):
    back_up(command)
    with Host(tmp_path, cors=True, ranges=ranges) as host:
        page.goto(linked(command, f"{host.url}/site", f"--include Walks --reader {trusted}"))
        expect_picture(page, command, "Holiday/Walks/large.jpg")
        host.cors = False
        page.reload()
        expect(alert(page)).to_contain_text("that host must allow it")


def unlock(page, **fields):
    for name, value in fields.items():
        field = page.locator(f"#unlock [name={name}]")
        field.set_input_files(value) if name == "file" else field.fill(value)
    page.get_by_role("button", name="Open").click()


def test_any_archive_opens_with_a_key_file_but_only_from_another_host(page, command, tmp_path, trusted, reader, key):
    back_up(command, {"Holiday/beach.jpg": ALBUM["Holiday/beach.jpg"]})
    back_up(command, SMALL)
    key.save("locked", "a long passphrase")
    shutil.copytree(reader, "page")
    with Host(tmp_path, cors=True) as host:
        page.goto(f"{host.url}/page/index.html?store=../store")
        expect(alert(page)).to_contain_text("asks for no key")
        assert not page.locator("#unlock").count()
        page.goto(f"{trusted}/index.html?store={host.url}/store")
        unlock(page, file="locked", passphrase="a long passphrase")
        expect(page.locator("#unlock [role=alert]")).to_contain_text("doesn't list")
        host.lists = True
        unlock(page)
        expect_names(page, ["beach.jpg", "passport.jpg"])
        expect_picture(page, command, "Private/passport.jpg", store="store", key="key")
        assert "AGE-SECRET" not in page.url


@pytest.mark.parametrize("name", ["owner", "friend"])
@pytest.mark.parametrize("version", ["2", "3"])
def test_an_archive_of_each_format_opens_for_its_owner_and_a_recipient(page, trusted, version, name):
    folder = ROOT / f"tests/vectors/{version}/archives"
    archive, expected = next(iter(json.loads((folder / "archives.json").read_text()).items()))
    paths = expected["friend"] if name == "friend" else expected["listings"][-1]["files"]
    with Host(folder, cors=True, lists=True) as host:
        page.goto(f"{trusted}/index.html?store={host.url}/{archive}")
        unlock(page, file=folder / f"{name}.key")
        with zipfile.ZipFile(io.BytesIO(saved_by(page, "Save all")[1])) as saved:
            assert {path for path in paths if not path.endswith(".xmp")} <= set(saved.namelist()) <= set(paths)


def test_the_service_serves_a_link_and_an_archive_to_a_trusted_page(page, command, trusted, monkeypatch):
    back_up(command, {"Holiday/beach.jpg": ALBUM["Holiday/beach.jpg"]})
    back_up(command, SMALL)
    shutil.copytree("store", "served/mine")
    monkeypatch.setenv("BLINDPRESS_TOKEN", TOKEN)
    with service("served", "--allow-origin", trusted) as (_, url):
        address = linked(command, f"{url}/files/site", f"--reader {trusted}", site=f"blindpress+{url}/site")
        page.goto(address)
        expect(alert(page)).to_contain_text("token")
        page.goto(f"{address}&token={TOKEN}")
        expect_picture(page, command, "Holiday/beach.jpg", store="served/site/store")
        page.goto(f"{trusted}/index.html?store={url}/files/mine")
        unlock(page, file="key", token=TOKEN)
        expect_names(page, ["beach.jpg", "passport.jpg"])


@pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS (weed) is not on the PATH")
def test_a_public_bucket_serves_a_link_and_an_archive(page, command, tmp_path_factory, trusted):
    back_up(command, SMALL)
    with SeaweedFS(tmp_path_factory.mktemp("s3")) as s3, s3_endpoint(s3.url):
        settings = json.loads((s3.folder / "s3.json").read_text())
        settings["identities"].append({"name": "anonymous", "actions": ["Read", "List"]})
        (s3.folder / "s3.json").write_text(json.dumps(settings))
        s3.start()
        page.goto(linked(command, f"{s3.url}/bucket/site", site="s3://bucket/site"))
        assert pixels_in(tile(page, "beach.jpg").locator("img")).std() > 20
        page.goto(linked(command, f"{s3.url}/bucket/bare", f"--reader {trusted}", site="s3://bucket/bare"))
        assert pixels_in(tile(page, "beach.jpg").locator("img")).std() > 20
        succeeds(
            command, "encrypt photos/Holiday -k key -o s3://bucket/mine", "encrypt photos -k key -o s3://bucket/mine"
        )
        page.goto(f"{trusted}/index.html?store={s3.url}/bucket/mine")
        unlock(page, file="key")
        tile(page, "passport.jpg").wait_for()


def test_the_module_s_example_draws_a_file_and_a_path_of_an_archive(page, command, host, reader, key, tmp_path):
    shutil.copytree(reader, "page")
    blob = blindpress.encrypt(ALBUM["Holiday/Walks/large.jpg"], key)
    Path("page/a.bp").write_bytes(blob)
    text = key.to_text().split()[-1]
    page.goto(f"{host.url}/page/example.html#{text}")
    assert psnr(blindpress.decrypt(blob, key, fit=800), pixels_in(page.locator("img[src]"))) > 45
    back_up(command, SMALL)
    host.lists = True
    call = """async ([key, path]) => {
      const { picture } = await import("./blindpress.js");
      return picture("../store", key, { path, fit: 100 }).then(createImageBitmap).then((made) => made.width, String);
    }"""
    assert page.evaluate(call, [text, "Holiday/beach.jpg"]) == 100
    assert "no file named" in page.evaluate(call, [text, "absent.jpg"])


# Playwright drives only its own build of Firefox. So this page frames the link, and tells the host what it saw.
DRIVER = """<!doctype html><iframe width=1200 height=700 src="%s"></iframe><script type="module">
const frame = document.querySelector("iframe");
const pause = () => new Promise((resolve) => setTimeout(resolve, 100));
async function found(selector) {
  for (;;) {
    const element = frame.contentDocument?.querySelector(selector);
    if (element) return element;
    await pause();
  }
}
const seen = [];
try {
  const thumbnail = await Promise.race([found(".tile img"), found("main [role=alert]")]);
  if (!thumbnail.src) throw new Error(thumbnail.textContent);
  thumbnail.closest(".tile").click();
  const picture = await found(".pane[data-state=ready] .base");
  seen.push(picture.width > 1000);
  (await found("button[aria-keyshortcuts=S]")).click();
  while (!/Saving|can't/.test((await found(".notice")).textContent)) await pause();
  seen.push((await found(".notice")).textContent.split(",")[0]);
} catch (error) {
  seen.push(String(error));
}
fetch(`seen?${encodeURIComponent(JSON.stringify(seen))}`);
</script>"""
OFFLINE = {"network.proxy.type": 1, "network.proxy.http": "127.0.0.1", "network.proxy.ssl": "127.0.0.1"}


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="the program firefox-esr is not installed")
def test_firefox_shows_and_saves_a_link_s_picture(command, host, tmp_path):
    back_up(command, {"large.jpg": ALBUM["Holiday/Walks/large.jpg"]})
    Path("driver.html").write_text(DRIVER % linked(command, f"{host.url}/site"))
    # Whatever Firefox would ask of its makers goes to this host as its proxy, which refuses it.
    ports = dict.fromkeys(["network.proxy.http_port", "network.proxy.ssl_port"], host.server_port)
    others = {"network.dns.disabled": True, "browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    Path("profile").mkdir()
    lines = [
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in (OFFLINE | ports | others).items()
    ]
    Path("profile/user.js").write_text("".join(lines))
    line = ["firefox-esr", "--headless", "--no-remote", "--profile", "profile", f"{host.url}/driver.html"]
    with subprocess.Popen(line, env=os.environ | {"HOME": str(tmp_path)}, stderr=subprocess.DEVNULL) as firefox:
        try:
            deadline = time.monotonic() + 180
            while not (seen := [each.line for each in host.requests if "/seen?" in each.line]):
                assert time.monotonic() < deadline and firefox.poll() is None
                time.sleep(0.2)
        finally:
            firefox.terminate()
    assert json.loads(unquote(seen[0].split()[1].partition("?")[2])) == [True, "Saving large.jpg"]
