"""What is particular to rclone's remotes. The one here is a WebDAV server."""

import pytest
from archives import contents, fill
from servers import Answer, proxy

from blindpress.batch import locate
from blindpress.errors import StoreError, UnreachableError, UsageError


@pytest.mark.parametrize("root", ["rclone:dav:", "rclone:dav:/", "rclone::webdav,url='https://host:1/a':"])
def test_a_path_follows_its_remote_as_in_rclone(root):
    place = locate(root).child("a/b:c")
    assert (place.address, place.name) == (f"{root}a/b:c", "b:c")
    assert place.parent == locate(f"{root}a/") and place.parent.parent == locate(root)
    assert locate(root).holds(place) and not locate(f"{root}a/b").holds(place)


def test_an_address_with_no_remote_is_refused():
    with pytest.raises(UsageError, match="names no remote"):
        locate("rclone:photos/2020")


def test_a_password_among_a_remotes_settings_is_not_shown():
    assert str(locate("rclone::webdav,user=me,pass='a:b':x")) == "rclone::webdav,user=me,pass=***:x"


def test_a_missing_rclone_is_named(command, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = command("info rclone:drive:photos")
    assert result.status and "needs the program rclone" in result.err and "rclone config" in result.err


def test_an_unknown_remote_is_named(webdav):
    with pytest.raises(UnreachableError, match="didn't find section"):
        locate("rclone:absent:photos").stat()


def test_a_remote_that_is_down_is_not_taken_for_an_empty_one(webdav):
    _, process, _ = webdav
    process.terminate()
    process.wait()
    with pytest.raises(UnreachableError, match="refused"):
        locate("rclone:dav:photos").stat()


@pytest.mark.parametrize("size", [10, 3_000_000])
def test_an_upload_that_the_remote_refuses_is_noticed(webdav, monkeypatch, size):
    folder, _, url = webdav
    fill(folder, {"a": b"old"})
    with proxy(url, lambda request, forward: Answer(403) if request.method == "PUT" else forward()) as refusing:
        monkeypatch.setenv("RCLONE_CONFIG_DAV_URL", refusing)
        with pytest.raises(StoreError, match="can't write"):
            locate("rclone:dav:a").write(bytes(size), overwrite=True)
    assert contents(folder) == {"a": b"old"}


def test_a_remote_that_fails_in_the_middle_of_a_replacement_keeps_the_new_content(webdav, monkeypatch):
    def fails_at_the_last_step(request, forward):
        return Answer(403) if request.headers.get("destination", "").endswith("/a") else forward()

    folder, _, url = webdav
    fill(folder, {"a": b"old"})
    with proxy(url, fails_at_the_last_step) as failing:
        monkeypatch.setenv("RCLONE_CONFIG_DAV_URL", failing)
        with pytest.raises(StoreError) as failure:
            locate("rclone:dav:a").write(b"new", overwrite=True)
    assert contents(folder) == {"a.bp-new": b"new"}
    assert "rclone:dav:a.bp-new" in failure.value.hint
