import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fsspec
import pytest
from archives import collection, container, contents, fill

import blindpress
from blindpress.batch import locate
from blindpress.cli import main
from blindpress.errors import ExistsError, UsageError
from blindpress.jobs import plan


@pytest.fixture
def url():
    return f"memory://{uuid.uuid4().hex}"


def test_files_go_through_memory_and_back(url, tmp_path):
    files = collection(4)
    assert main(["compress", f"file://{fill(tmp_path / 'in', files)}", "-o", url, "--bytes", "1MB"]) == 0
    assert main(["compress", url, "-o", str(tmp_path / "out"), "--bytes", "1MB"]) == 0
    assert contents(tmp_path / "out") == files


def test_a_broken_or_refused_write_leaves_the_old_file_alone(url):
    place = locate(f"{url}/a")
    place.write(b"old")
    with pytest.raises(ExistsError):
        place.write(b"new")
    with pytest.raises(KeyError), place.create(overwrite=True) as file:
        file.write(b"new")
        raise KeyError
    assert list(fsspec.filesystem("memory").cat(url, recursive=True, on_error="omit").values()) == [b"old"]


def test_a_key_that_would_lead_out_of_the_output_is_left_out(url, tmp_path):
    fsspec.filesystem("memory").pipe({f"{url}/a/../../up": b"x", f"{url}/fine": b"x"})
    planned = plan([url], tmp_path)
    assert ([task.name for task in planned.tasks], len(planned.left_out)) == (["fine"], 1)


@pytest.mark.parametrize("address", ["nonsense://a", "webdav://a/b", "gdrive://a", "dropbox://a", "az://a/b"])
def test_a_url_of_another_kind_is_refused_with_the_way_that_works(address):
    with pytest.raises(UsageError) as refusal:
        locate(address)
    assert "rclone:REMOTE:PATH" in refusal.value.hint


def test_a_file_is_read_from_a_web_server_that_ignores_ranges(tmp_path):
    fill(tmp_path, {"a.bp": (blob := container(size=(512, 768)))})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/a.bp"
            assert main(["compress", url, "-o", str(tmp_path / "b.bp"), "--bytes", "8kB"]) == 0
            with pytest.raises(UsageError, match="can only be read"):
                locate(f"{url}.copy").write(b"x")
        finally:
            server.shutdown()
    assert (tmp_path / "b.bp").read_bytes() == blindpress.compress(blob, max_bytes=8000)
