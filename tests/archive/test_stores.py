"""An archive's life on each kind of store."""

import uuid

import pytest
from archives import contents, fill
from libraries import LIBRARY, listed, restored, succeeds, verdicts
from servers import TOKEN, ftp_server, service

from blindpress.batch import locate
from blindpress.batch.bucket import BucketPlace

FILM = "Holiday/film.mp4"


@pytest.fixture(params=["s3", "service", "sftp", "ftp"])
def address(request, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("served")
    if request.param == "s3":
        yield request.getfixturevalue("s3") and f"s3://bucket/{uuid.uuid4().hex}"
    elif request.param == "sftp":
        yield f"{request.getfixturevalue('sftp')}{folder}/store"
    elif request.param == "ftp":
        with ftp_server(folder) as url:
            yield f"{url}/store"
    else:
        monkeypatch.setenv("BLINDPRESS_TOKEN", TOKEN)
        with service(folder) as (_, url):
            yield f"blindpress+{url}/store"


@pytest.mark.parametrize("naming", ["", "--plain-names"])
def test_an_archive_is_kept_checked_pruned_and_restored(command, photos, friend, address, naming):
    back_up = f"encrypt photos -k key -o {address} --mirror {naming}"
    succeeds(command, back_up)
    fill(photos, {FILM: b"the new cut", "copy.jpg": LIBRARY["Holiday/beach.jpg"]})
    succeeds(command, back_up, f"rekey {address} --in-place -k key --new-key friend")
    assert "deleted 1 file" in succeeds(command, f"prune {address} -k friend --older-than 0")
    assert restored(command, "--exclude '*.png'", address, "friend").items() < contents(photos).items()
    succeeds(command, f"compress {address} --in-place --psnr 28", f"verify {address} -k friend --source photos")
    locate(address).child(listed(command, "", address, "friend")[FILM]["stored"]).delete()
    assert verdicts(command, "--quick", address, "friend") == {FILM: "missing"}


def test_on_s3_a_backup_with_nothing_new_makes_no_request_for_a_file_or_an_old_record(command, s3, photos, monkeypatch):
    monkeypatch.setattr("blindpress.archive.catalogue.RECORDS_PER_SNAPSHOT", 4)
    back_up = f"encrypt photos -k key -o s3://bucket/{uuid.uuid4().hex}"
    for run in range(30):
        fill(photos, {f"{run}.txt": b"%d" % run})
        succeeds(command, back_up)
    calls, call = [], BucketPlace._call
    monkeypatch.setattr(
        BucketPlace, "_call", lambda place, method, **rest: calls.append(method) or call(place, method, **rest)
    )
    assert "36 skipped" in succeeds(command, back_up)
    assert len(calls) < 25 and "put_object" not in calls
