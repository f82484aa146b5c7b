import gc
import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Barrier, Thread

import httpx
import pytest
import s3fs
from archives import collection, container, contents, fill, stored_whole
from botocore.exceptions import ClientError
from pictures import photograph, psnr
from PIL import Image
from s3fs.errors import translate_boto_error
from servers import TOKEN, service

import blindpress
from blindpress.batch import bucket, bucket_conditions, locate
from blindpress.batch.bucket import BucketPlace
from blindpress.cli import main
from blindpress.errors import ChangedError, ExistsError, MissingError, StoreError
from blindpress.jobs import plan


@pytest.fixture
def url(s3, monkeypatch):
    monkeypatch.setattr(bucket_conditions, "lessons", {})
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture
def requests(monkeypatch):
    """The method and arguments of each request, as they are made. `refusals` has S3's code for those to refuse."""

    class Requests(list):
        refusals = staticmethod(lambda method, arguments: None)

    made, call = Requests(), BucketPlace._call

    def recording(place, method, **arguments):
        made.append((method, arguments))
        if code := made.refusals(method, arguments):
            raise translate_boto_error(ClientError({"Error": {"Code": code, "Message": code}}, method))
        return call(place, method, **arguments)

    monkeypatch.setattr(BucketPlace, "_call", recording)
    return made


def upload(url, files):
    s3fs.S3FileSystem().pipe({f"{url}/{name}": data for name, data in files.items()}, batch_size=8)


def download(url):
    store = s3fs.S3FileSystem(skip_instance_cache=True)
    return {path.removeprefix(url[5:] + "/"): store.cat_file(path) for path in store.find(url)}


def test_the_whole_job_runs(url, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path, {"in/sub/notes é+.txt": b"words"})
    Image.fromarray(image := photograph()).save("in/sub/a.png")
    for line in [
        "keygen -o key",
        f"encrypt in -k key -o {url}/whole --plain-names",
        f"decrypt {url}/whole -k key -o back",
        f"compress {url}/whole -o {url}/small --total 4kB",
        f"decrypt {url}/small -k key -o shrunk",
        f"info {url}/small/sub/a.png.bp --json",
    ]:
        capsys.readouterr()
        assert main(line.split()) == 0, line
    (row,) = json.loads(capsys.readouterr().out)
    assert contents(tmp_path / "back")["sub/notes é+.txt"] == b"words"
    assert psnr(image, Image.open("back/sub/a.png")) > psnr(image, Image.open("shrunk/sub/a.png")) >= row["psnr"]
    assert sum(map(len, download(f"{url}/small").values())) <= 4000


def test_a_listing_past_a_thousand_keys_is_complete(url):
    upload(url, files := {f"{number % 2}/{number:04}": b"" for number in range(1050)})
    assert [task.name for task in plan([url]).tasks] == sorted(files)
    assert [name for name, _ in locate(url).walk(after="1/1040")] == [name for name in sorted(files) if name > "1/1040"]


def test_previews_planning_and_info_move_under_a_tenth_of_the_file(url, tmp_path, monkeypatch):
    upload(url, {"a.bp": (blob := container(size=(512, 768), layers=32, last=330_000))})
    moved, read = [], BucketPlace.read
    monkeypatch.setattr(BucketPlace, "read", lambda *arguments: moved.append(data := read(*arguments)) or data)
    for line in [f"info {url}", f"compress {url} --total 1MB --dry-run", f"compress {url} -o {tmp_path} --bpp 0.5"]:
        moved.clear()
        assert main(line.split()) == 0
        assert 0 < sum(map(len, moved)) < len(blob) / 10
    assert contents(tmp_path) == {"a.bp": blindpress.compress(blob, bpp=0.5)}


def test_a_name_is_won_by_one_writer_and_a_broken_write_leaves_nothing(url):
    place = locate(f"{url}/a")
    with pytest.raises(ExistsError), place.create() as late:
        late.write(b"second")
        place.write(b"first")
    for size in (10, 17_000_000):  # in one request, and in parts
        with pytest.raises(KeyError), place.create(overwrite=True) as file:
            file.write(bytes(size))
            raise KeyError
    del file
    gc.collect()
    assert download(url) == {"a": b"first"}
    assert s3fs.S3FileSystem().list_multipart_uploads("bucket") == []


def test_another_spelling_of_a_bucket_replaces_no_input(url):
    upload(url, files := collection(2))
    assert main(["compress", url, "-o", url.replace("s3", "s3a", 1), "--bpp", "1", "--force"]) == 2
    assert download(url) == files


def test_a_name_that_a_bucket_cannot_hold_is_named(url):
    with pytest.raises(StoreError, match="not UTF-8"):
        locate(f"{url}/caf\udce9").write(b"x")


def test_reads_behave_as_on_a_disk(url):
    upload(url, {"a": b"0123456789", "empty": b""})
    place = locate(f"{url}/a")
    assert [place.read(2, 3), place.read(8, 9), place.read(10, 5), place.read(7)] == [b"234", b"89", b"", b"789"]
    assert locate(f"{url}/empty").read(0, 100) == b""
    with pytest.raises(MissingError):
        locate(f"{url}/absent").read(0, 1)
    with place.open() as file, pytest.raises(StoreError, match="changed"):
        file.read(2)
        place.write(b"another version", overwrite=True)
        file.read(2)


def test_the_service_runs_on_a_bucket(url):
    blob, headers = container(), {"Authorization": f"Bearer {TOKEN}"}
    with service(url) as (_, base), httpx.Client(base_url=base, headers=headers, trust_env=False, timeout=60) as client:
        assert client.put("/files/x/a.bp", content=blob).status_code == 201
        assert client.get("/files/x/a.bp?bpp=1").content == blindpress.compress(blob, bpp=1)
        assert client.patch("/files/x/a.bp?psnr=25").status_code == 200
        assert download(url) == {"x/a.bp": blindpress.compress(blob, psnr=25)}
        assert [file["name"] for file in client.get("/files").json()["files"]] == ["x/a.bp"]
        assert client.delete("/files/x/a.bp").status_code == 204
        assert client.get("/files/x/a.bp").status_code == 404


def test_a_server_that_goes_away_midway_is_a_clear_error_and_loses_nothing(s3, url, monkeypatch, capsys):
    upload(url, files := collection(12))
    shrunk = {name: blindpress.compress(data, psnr=25) for name, data in files.items()}
    command = ["compress", url, "--in-place", "--psnr", "25", "--threads", "1"]
    written, create = [], BucketPlace.create

    def create_until_killed(place, **options):
        written.append(place)
        if len(written) == 5:
            s3.kill_gateway()
        return create(place, **options)

    with monkeypatch.context() as patch:
        patch.setattr(BucketPlace, "create", create_until_killed)
        patch.setenv("AWS_MAX_ATTEMPTS", "1")  # Or the client waits for the server to come back.
        s3fs.S3FileSystem.clear_instance_cache()
        assert main(command) == 1
    s3fs.S3FileSystem.clear_instance_cache()
    said = capsys.readouterr().err
    assert "can't write s3://" in said
    assert "7 of 12 files to go" in said
    s3.start_gateway()
    assert download(url) == files | {name: shrunk[name] for name in sorted(files)[:4]}
    assert main(command) == 0
    assert download(url) == shrunk


@pytest.mark.parametrize("size", [10, 17_000_000], ids=["one request", "parts"])
def test_the_server_refuses_a_change_that_comes_after_the_last_look(url, requests, size):
    def intrude(method, arguments):
        if method in ("put_object", "complete_multipart_upload", "delete_object"):
            upload(url, {"a": b"theirs %d" % len(requests)})

    upload(url, {"a": b"first"})
    place, requests.refusals = locate(f"{url}/a"), intrude
    with pytest.raises(ChangedError):
        place.write(bytes(size), overwrite=place.stat().version)
    with pytest.raises(ChangedError):
        place.delete(place.stat().version)
    assert download(url)["a"].startswith(b"theirs")


def test_a_server_without_conditional_writes_is_still_written_to(url, requests):
    requests.refusals = lambda method, arguments: "IfMatch" in arguments and "NotImplemented"
    upload(url, {"a": b"first"})
    version = (place := locate(f"{url}/a")).stat().version
    place.write(b"second", overwrite=version)
    with pytest.raises(ChangedError):
        place.write(b"third", overwrite=version)
    assert download(url) == {"a": b"second"}


@pytest.mark.parametrize("last", [3000, 17_000_000], ids=["one request", "parts"])
def test_in_place_an_object_keeps_its_class_tags_and_metadata(url, key, tmp_path, last):
    call, where = s3fs.S3FileSystem().call_s3, {"Bucket": "bucket", "Key": f"{url[12:]}/a.bp"}
    kept = {"StorageClass": "STANDARD_IA", "ContentType": "application/x-mine", "CacheControl": "max-age=5"}
    (tmp_path / "video").write_bytes(random.Random(0).randbytes(last))
    blob, metadata = blindpress.encrypt(tmp_path / "video", key), {"album": "holiday", "md5chksum": "AAAA"}
    call("put_object", Body=blob, Metadata=metadata, Tagging="who=us%20two&year=2026", **kept, **where)
    key.save(tmp_path / "key")
    assert main(["rekey", url, "--in-place", "-k", str(tmp_path / "key")]) == 0
    head = call("head_object", **where)
    assert download(url)["a.bp"] != blob
    assert {name: head.get(name) for name in kept} == kept
    metadata = {name.lower(): value for name, value in head["Metadata"].items()}
    assert (metadata.keys(), metadata["album"]) == ({"album", "blindpress-upload"}, "holiday")
    tags = {tag["Key"]: tag["Value"] for tag in call("get_object_tagging", **where)["TagSet"]}
    assert tags == {"who": "us two", "year": "2026"}


def test_a_pages_files_get_the_types_that_a_browser_needs(url):
    for name, expected in {"index.html": "text/html; charset=utf-8", "js/main.js": "text/javascript"}.items():
        locate(url).child(name).write(b"x")
        assert s3fs.S3FileSystem().info(f"{url}/{name}")["ContentType"] == expected


def test_in_place_an_object_keeps_its_kms_key(url, monkeypatch):
    """SeaweedFS has no key service here, so the object is only said to have a key."""
    kms, sent, call = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "key-1"}, {}, BucketPlace._call

    def with_kms(place, method, **arguments):
        sent.update({name: arguments.pop(name) for name in kms if name in arguments})
        return call(place, method, **arguments) | (kms if method == "head_object" else {})

    upload(url, collection(1))
    monkeypatch.setattr(BucketPlace, "_call", with_kms)
    assert main(["compress", url, "--in-place", "--psnr", "20"]) == 0
    assert sent == kms


def test_a_versioned_bucket_is_not_said_to_have_freed_anything(url, capsys):
    store, versioned = s3fs.S3FileSystem(), f"s3://{uuid.uuid4().hex}"
    store.mkdir(versioned)
    store.call_s3("put_bucket_versioning", Bucket=versioned[5:], VersioningConfiguration={"Status": "Enabled"})
    for each, frees in [(url, True), (versioned, False)]:
        upload(each, collection(2))
        assert main(["compress", each, "--in-place", "--psnr", "20"]) == 0
        said = capsys.readouterr().err
        assert ("freed 0 B" not in said, "history keep the old bytes of 2 files" not in said) == (frees, frees)


def test_parts_are_of_one_size_that_grows_with_the_file(url, requests, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket, "PART_BYTES", 5 << 20)
    monkeypatch.setattr(bucket, "PLANNED_PARTS", 3)
    fill(tmp_path, files := {"a.bp": stored_whole(21_000_000)})
    assert main(["compress", str(tmp_path), "-o", url, "--psnr", "30"]) == 0
    *parts, last = [len(arguments["Body"]) for method, arguments in requests if method == "upload_part"]
    assert len(parts) == 2 and parts[0] == parts[1] >= last
    assert download(url) == files


def test_credentials_for_one_prefix_are_enough(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "limited")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "limited-secret")
    fill(tmp_path / "in", files := collection(3))
    s3fs.S3FileSystem.clear_instance_cache()
    try:
        assert main(["compress", str(tmp_path / "in"), "-o", "s3://bucket/limited", "--bytes", "1MB"]) == 0
        assert main(["compress", "s3://bucket/limited", "--in-place", "--psnr", "25"]) == 0
        assert [name for name, _ in locate("s3://bucket/limited").walk()] == sorted(files)
        assert locate("s3://bucket/limited").can_hold_files()
        with pytest.raises(StoreError, match=r"Forbidden|Denied"):
            locate("s3://bucket/ready").stat()
    finally:
        s3fs.S3FileSystem.clear_instance_cache()


def test_an_archived_object_is_not_blamed_on_permissions(url, requests, capsys):
    upload(url, collection(1))
    requests.refusals = lambda method, arguments: method == "get_object" and "InvalidObjectState"
    assert main(["info", url]) == 1
    said = capsys.readouterr().err
    assert "it is archived" in said and "permissions" not in said


def test_each_thread_gets_a_connection(s3, monkeypatch):
    everyone = Barrier(40, timeout=30)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            everyone.wait()
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(40) as pool:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        s3fs.S3FileSystem.clear_instance_cache()
        try:
            assert list(pool.map(lambda _: locate("s3://bucket/a").read(), range(40))) == [b""] * 40
        finally:
            server.shutdown()
            s3fs.S3FileSystem.clear_instance_cache()
