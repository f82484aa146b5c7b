"""S3 servers that differ from Amazon's. Each is SeaweedFS, behind a proxy that answers as its users report."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import s3fs
from servers import QUIRKS, proxy, s3_endpoint

from blindpress.batch import bucket, locate
from blindpress.errors import ChangedError, ExistsError


@pytest.fixture(params=QUIRKS)
def server(request, s3):
    """A folder on it, and the requests that it got."""
    requests = []

    def behave(asked, forward):
        requests.append(asked)
        return QUIRKS[request.param](asked, forward)

    with proxy(s3.url, behave) as url, s3_endpoint(url):
        yield locate(f"s3://bucket/{uuid.uuid4().hex}"), requests


@pytest.mark.parametrize("size", [10, 5_300_000], ids=["one request", "parts"])
def test_a_file_is_made_replaced_read_and_deleted_only_at_its_version(server, monkeypatch, size):
    monkeypatch.setattr(bucket, "PART_BYTES", 5 << 20)
    place = server[0].child("a")
    place.write(b"a" * size)
    first = place.stat().version
    place.write(b"b" * size, overwrite=first)
    with pytest.raises(ExistsError):
        place.write(b"c")
    for attempt in (lambda: place.write(b"c", overwrite=first), lambda: place.delete(first)):
        with pytest.raises(ChangedError):
            attempt()
    second = place.stat().version
    assert place.read(1, 2, second) == b"bb"
    place.delete(second)
    assert place.stat() is None


def test_a_servers_way_is_learned_from_one_file_however_many_threads_there_are(server):
    def make_and_replace(number):
        place = folder.child(str(number))
        place.write(b"old")
        place.write(b"new", overwrite=place.stat().version)

    folder, requests = server
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(make_and_replace, range(12)))
    for body in (b"old", b"new"):
        assert sum(each.body == body for each in requests) in (12, 13)


def test_a_server_that_takes_only_bare_etags_still_refuses_a_change_that_comes_after_the_last_look(s3):
    def intruding(asked, forward):
        if asked.method == "PUT" and asked.headers.get("if-match", '"')[0] != '"':
            other.pipe(place.address, b"theirs")
        return QUIRKS["Ceph"](asked, forward)

    other = s3fs.S3FileSystem(endpoint_url=s3.url, skip_instance_cache=True)
    place = locate(f"s3://bucket/{uuid.uuid4().hex}")
    with proxy(s3.url, intruding) as url, s3_endpoint(url):
        place.write(b"first")
        with pytest.raises(ChangedError):
            place.write(b"ours", overwrite=place.stat().version)
        assert place.read() == b"theirs"
