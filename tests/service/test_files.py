import http.client
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from archives import collection, container, contents, fill, scrambled, stored_whole
from servers import TOKEN

import blindpress
from blindpress.batch import locate
from blindpress.cli import main
from blindpress.errors import StoreError, UnreachableError

BLOB = container(floor=26)


def status_of(client, method, path, headers=()):
    """Without httpx, which tidies a path before it sends it."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port)
    connection.request(method, path, BLOB if method == "PUT" else None, {**client.headers, **dict(headers)})
    status = connection.getresponse().status
    connection.close()
    return status


@pytest.mark.parametrize("name", ["a.bp", "two words/é ?#%+.bp", "two\nlines", "ends a line\n"])
def test_a_file_is_uploaded_fetched_and_deleted(client, store, name):
    url = f"/files/{quote(name)}"
    uploaded = client.put(url, content=BLOB)
    assert (uploaded.status_code, uploaded.json()) == (201, blindpress.info(BLOB))
    assert contents(store) == {name: BLOB}
    assert client.get(url).content == BLOB
    assert client.head(url).headers["content-length"] == str(len(BLOB))
    assert [client.request(method, url).status_code for method in ("DELETE", "DELETE", "GET")] == [204, 404, 404]


def test_a_file_larger_than_one_piece_is_streamed_both_ways(client):
    video = stored_whole(9_000_000)
    assert client.put("/files/video.bp", content=video).status_code == 201
    assert client.get("/files/video.bp").content == video


@pytest.mark.parametrize(
    ("wanted", "status", "part"),
    [
        ("0-9", 206, slice(10)),
        ("100-", 206, slice(100, None)),
        ("-7", 206, slice(-7, None)),
        ("5-999999", 206, slice(5, None)),
        ("0-0", 206, slice(1)),
        ("9-2", 200, slice(None)),
        ("0-1,5-6", 200, slice(None)),
    ],
)
def test_a_range_gives_those_bytes(client, store, wanted, status, part):
    fill(store, {"a": BLOB})
    answer = client.get("/files/a", headers={"Range": f"bytes={wanted}"})
    assert (answer.status_code, answer.content) == (status, BLOB[part])
    assert client.get("/files/a", headers={"Range": f"bytes={len(BLOB)}-"}).status_code == 416


@pytest.mark.parametrize(
    ("query", "target"), [("bytes=0.5kB", {"max_bytes": 500}), ("bpp=0.7", {"bpp": 0.7}), ("psnr=22", {"psnr": 22})]
)
def test_a_preview_is_what_compress_gives_and_changes_nothing(client, store, query, target):
    fill(store, files := {"free": container(), "floor": BLOB})
    expected = blindpress.compress(files["free"], **target)
    assert client.get(f"/files/free?{query}").content == expected
    assert len(client.get(f"/files/floor?{query}").content) == len(expected)
    assert contents(store) == files


def test_shrinking_a_stored_file_respects_its_floor(client, store):
    fill(store, {"a": BLOB})
    refused = client.patch("/files/a?bytes=500")
    assert (refused.status_code, contents(store)) == (422, {"a": BLOB})
    assert "floor of 26 dB" in refused.json()["error"]
    assert client.patch("/files/a?psnr=27").json()["psnr"] == 27
    assert contents(store) == {"a": blindpress.compress(BLOB, psnr=27)}


def test_a_scrambled_file_is_coded_for_a_preview_and_for_a_shrink(client, store):
    fill(store, files := scrambled(1) | {"floor.bp": scrambled(1, floor=40)["0.bp"]})
    assert client.get("/files/0.bp?bpp=1").content == blindpress.compress(files["0.bp"], bpp=1)
    assert blindpress.info(client.get("/files/floor.bp?bpp=1").content)["bpp"] <= 1
    assert client.patch("/files/floor.bp?bpp=1").status_code == 422
    assert contents(store) == files
    assert client.patch("/files/0.bp?psnr=30").json()["coded"]
    assert contents(store)["0.bp"] == blindpress.compress(files["0.bp"], psnr=30)


@pytest.mark.parametrize("query", ["bpp=x", "bpp=nan", "bpp=-1", "bytes=", "psnr=1e999", "bpp=1&psnr=30", "size=5"])
def test_a_malformed_target_is_400(client, store, query):
    fill(store, {"a": BLOB})
    assert client.get(f"/files/a?{query}").status_code == client.patch(f"/files/a?{query}").status_code == 400


def test_pages_list_every_file_once_in_order(client, store):
    fill(store, (files := collection(25)) | {".blindpress-dictionaries/d.npy": b"", os.fsdecode(b"\xff"): b""})
    names, after = [], ""
    while after is not None:
        page = client.get("/files", params={"limit": 4, "after": after}).json()
        names, after = names + [file["name"] for file in page["files"]], page["next"]
    assert names == sorted(files)
    inside = client.get("/files?prefix=1&after=1/0010.png.bp").json()["files"]
    assert [file["name"] for file in inside] == [name for name in names if "1/0010.png.bp" < name < "2"]
    assert client.get("/files?limit=0").status_code == 400


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}x", "é"])
def test_nothing_but_health_and_the_description_is_open_without_the_token(client, store, authorization):
    fill(store, {"a": BLOB})
    paths, headers = client.get("/openapi.json").json()["paths"], {"authorization": authorization}
    assert status_of(client, "GET", "/health", headers) == status_of(client, "GET", "/openapi.json", headers) == 200
    routes = [(method.upper(), path) for path in paths for method in paths[path] if path != "/health"]
    assert len(routes) == 9
    assert {status_of(client, method, path.format(name="a"), headers) for method, path in routes} == {401}
    assert contents(store) == {"a": BLOB}


def test_the_description_says_that_a_range_is_answered_with_bytes(client):
    fetch = client.get("/openapi.json").json()["paths"]["/files/{name}"]["get"]
    assert {each["name"] for each in fetch["parameters"]} >= {"name", "bytes", "quality", "fit", "Range"}
    assert list(fetch["responses"]["206"]["content"]) == ["application/octet-stream"]


def test_a_wrong_method_is_told_the_right_ones(client):
    assert set(client.post("/files/a").headers["allow"].split(", ")) == {"GET", "HEAD", "PUT", "PATCH", "DELETE"}
    assert client.post("/openapi.json").headers["allow"] == "GET"


def test_an_oversized_body_is_413_whether_or_not_it_says_so(client, store):
    assert status_of(client, "PUT", "/files/a", {"Content-Length": str(10**12)}) == 413
    assert client.put("/files/a", content=iter([stored_whole(12_000_000)])).status_code == 413
    assert contents(store) == {}


@pytest.mark.parametrize("body", [b"", b"a plain picture", BLOB[:-1], BLOB + b"x"], ids=len)
def test_a_malformed_body_is_422(client, store, body):
    assert client.put("/files/a", content=body).status_code == 422
    assert contents(store) == {}


def test_an_upload_that_breaks_off_leaves_nothing(client, store):
    head = (
        f"PUT /files/a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {len(BLOB) + 1}\r\n\r\n"
    )
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall(head.encode() + BLOB)
    assert client.get("/files/a").status_code == 404
    assert contents(store) == {}


@pytest.mark.parametrize(
    "name",
    [
        "../beside",
        "%2e%2e%2fbeside",
        "a/../../beside",
        "/beside",
        "link/beside",
        "a%00",
        "",
        "n" * 300,
        ".blindpress-dictionaries/d",
    ],
    ids=lambda name: name[:16],
)
def test_a_name_that_leaves_the_store_is_400(client, store, name):
    fill(store.parent, {"beside": container(1)})
    (store / "link").symlink_to(store.parent)
    for method, query in [("GET", ""), ("HEAD", ""), ("PUT", "?overwrite=1"), ("PATCH", "?bpp=1"), ("DELETE", "")]:
        assert status_of(client, method, f"/files/{name}{query}") == 400, method
    assert (store.parent / "beside").read_bytes() == container(1)


def test_a_file_and_a_folder_cannot_share_a_name(client, store):
    fill(store, {"folder/file": BLOB})
    assert client.put("/files/folder?overwrite=1", content=BLOB).status_code == 409
    assert client.put("/files/folder/file/below", content=BLOB).status_code == 409
    assert client.get("/files/folder").status_code == client.delete("/files/folder").status_code == 404


@pytest.mark.parametrize(("query", "statuses"), [("", [201, 409, 409, 409]), ("?overwrite=true", [201] * 4)])
def test_uploads_to_one_name_leave_one_whole_file(client, store, query, statuses):
    bodies = [stored_whole(1_500_000 + seed, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda body: client.put(f"/files/a{query}", content=body).status_code, bodies))
    assert sorted(answers) == statuses
    assert contents(store) in [{"a": body} for body, status in zip(bodies, answers, strict=True) if status == 201]


def test_commands_use_the_service_as_a_store(client, store, tmp_path, monkeypatch):
    monkeypatch.setenv("BLINDPRESS_TOKEN", TOKEN)
    url, files = f"blindpress+{client.base_url}/photos", collection(6) | {"odd ?#%.bp": container()}
    assert main(["compress", str(fill(tmp_path / "in", files)), "-o", url, "--bytes", "1MB"]) == 0
    assert contents(store / "photos") == files
    assert main(["compress", url, "--in-place", "--total", "9kB", "--min-quality", "0"]) == 0
    assert (
        main(["compress", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--total", "9kB", "--min-quality", "0"])
        == 0
    )
    assert contents(store / "photos") == contents(tmp_path / "out")


def test_a_long_listing_reaches_the_commands_whole(client, store, monkeypatch):
    monkeypatch.setenv("BLINDPRESS_TOKEN", TOKEN)
    fill(store, files := {f"{number:04}": b"" for number in range(1100)})
    assert [name for name, _ in locate(f"blindpress+{client.base_url}").walk()] == list(files)


def test_a_service_that_gives_no_etags_is_named_as_the_cause(monkeypatch):
    page = {"files": [{"name": "a.bp", "bytes": 1, "modified_ns": 0, "error": None}], "next": None}
    monkeypatch.setattr("blindpress.batch.served.ServedPlace._page", lambda *_: page)
    with pytest.raises(StoreError, match="no ETag") as refusal:
        list(locate("blindpress+http://127.0.0.1").walk())
    assert "upgrade" in refusal.value.hint


def test_a_wrong_token_and_an_absent_service_are_clear_errors(client, monkeypatch):
    monkeypatch.setenv("BLINDPRESS_TOKEN", "wrong")
    with pytest.raises(StoreError, match="refuses the token"):
        locate(f"blindpress+{client.base_url}/a").read()
    with socket.socket() as silent, pytest.raises(UnreachableError):
        silent.bind(("127.0.0.1", 0))
        locate(f"blindpress+http://127.0.0.1:{silent.getsockname()[1]}/a").read()


def test_the_service_does_not_start_without_a_token_or_a_store(tmp_path, monkeypatch):
    monkeypatch.setenv("BLINDPRESS_TOKEN", "")
    assert main(["serve", str(tmp_path), "--port", "0"]) == 2
    monkeypatch.setenv("BLINDPRESS_TOKEN", TOKEN)
    assert main(["serve", str(tmp_path / "absent"), "--port", "0"]) == 2


def test_it_listens_on_loopback_and_is_unhealthy_without_its_store(client, store):
    assert client.base_url.host == "127.0.0.1"
    store.rmdir()
    assert client.get("/health").status_code == 503
    store.mkdir()
