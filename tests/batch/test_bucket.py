import gc
import json
import shutil
import uuid

import httpx
import pytest
import s3fs
from archives import collection, container, contents, fill
from pictures import photograph, psnr
from PIL import Image
from servers import S3_ENVIRONMENT, TOKEN, SeaweedFS, service

import blindpress
from blindpress.batch import locate, plan
from blindpress.batch.remote import BucketPlace
from blindpress.cli import main
from blindpress.errors import ExistsError, MissingError, StoreError

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS (weed) is not on the PATH")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with SeaweedFS(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in (S3_ENVIRONMENT | {"AWS_ENDPOINT_URL": server.url}).items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        server.start()
        yield server
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def url(server):
    return f"s3://bucket/{uuid.uuid4().hex}"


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
        f"encrypt in -k key -o {url}/whole",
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


def test_a_server_that_goes_away_midway_is_a_clear_error_and_loses_nothing(server, url, monkeypatch, capsys):
    upload(url, files := collection(12))
    shrunk = {name: blindpress.compress(data, psnr=25) for name, data in files.items()}
    command = ["compress", url, "--in-place", "--psnr", "25", "--threads", "1"]
    written, create = [], BucketPlace.create

    def create_until_killed(place, **options):
        written.append(place)
        if len(written) == 5:
            server.kill_gateway()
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
    server.start_gateway()
    assert download(url) == files | {name: shrunk[name] for name in sorted(files)[:4]}
    assert main(command) == 0
    assert download(url) == shrunk
