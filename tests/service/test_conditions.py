"""Entity tags and stalled clients."""

import socket
from contextlib import ExitStack

import psutil
import pytest
from archives import container, contents, fill, stored_whole
from servers import TOKEN

OLD, NEW = container(1), container(2)  # of one size


@pytest.fixture
def tags(client):
    """The tag of a version that was replaced, and of the one that is stored."""
    found = []
    for blob in (OLD, NEW):
        client.put("/files/a?overwrite=true", content=blob)
        found.append(client.get("/files/a").headers["etag"])
    return found


def test_a_version_has_one_tag_and_a_preview_another(client, tags):
    assert (
        tags[0] != tags[1] == client.head("/files/a").headers["etag"] == client.get("/files").json()["files"][0]["etag"]
    )
    preview = client.get("/files/a?bpp=1").headers["etag"]
    assert preview not in tags
    assert client.get("/files/a?bpp=1", headers={"If-None-Match": preview}).status_code == 304


def test_a_resumed_download_never_splices_two_versions(client, tags):
    stale, fresh = (client.get("/files/a", headers={"Range": "bytes=100-", "If-Range": tag}) for tag in tags)
    assert (stale.status_code, stale.content, fresh.status_code, fresh.content) == (200, NEW, 206, NEW[100:])


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_read_heeds_its_conditions(client, tags, method):
    old, new = tags
    asked = [("If-Match", value) for value in (old, f"W/{new}", f"{old}, {new}", "*")]
    asked += [("If-None-Match", value) for value in (old, f"W/{new}", f"{old}, {new}", "*")]
    statuses = [client.request(method, "/files/a", headers=[header]).status_code for header in asked]
    assert statuses == [412, 412, 200, 200, 200, 304, 304, 304]


@pytest.mark.parametrize(
    ("method", "query"), [("PUT", ""), ("PUT", "?overwrite=1"), ("PATCH", "?bpp=1"), ("DELETE", "")]
)
def test_a_change_heeds_its_conditions(client, store, tags, method, query):
    def status(header, value):
        body = OLD if method == "PUT" else None
        return client.request(method, f"/files/a{query}", content=body, headers={header: value}).status_code

    assert [status("If-Match", tags[0]), status("If-None-Match", "*"), status("If-None-Match", tags[1])] == [412] * 3
    assert contents(store) == {"a": NEW}
    assert status("If-Match", tags[1]) < 300
    assert contents(store) != {"a": NEW}


def test_an_upload_to_a_new_name_heeds_its_conditions(client):
    assert client.put("/files/a", content=NEW, headers={"If-Match": "*"}).status_code == 412
    assert client.put("/files/a", content=NEW, headers={"If-None-Match": "*"}).status_code == 201


@pytest.mark.parametrize("size", [8_000_000, 40_000_000])
def test_a_hundred_stalled_readers_cost_at_most_100_mb(running, client, store, size):
    fill(store, {"video": stored_whole(size)})
    server = psutil.Process(running[1].pid)
    before = server.memory_info().rss
    with ExitStack() as readers:
        for _ in range(100):
            reader = readers.enter_context(socket.create_connection((client.base_url.host, client.base_url.port)))
            reader.sendall(f"GET /files/video HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
            assert reader.recv(12) == b"HTTP/1.1 200"
        assert len(client.get("/files/video").content) > size  # By now the others have sent all that they can.
        assert server.memory_info().rss - before <= 100e6
