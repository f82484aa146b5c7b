"""What every store promises, against a real server of each kind."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from archives import collection, container, contents, fill, stored_whole
from servers import TOKEN, Answer, ftp_server, proxy, s3_endpoint, s3_error, service

import blindpress
from blindpress.batch import locate
from blindpress.cli import main
from blindpress.errors import ChangedError, ExistsError, MissingError, StoreError

EXACT = ["disk", "s3", "service"]  # whose conditions no race can pass
KINDS = [*EXACT, "sftp", "rclone", "ftp", "ftp without MLSD", "memory"]
A, B, C = (stored_whole(length) for length in (100, 200, 300))  # The service takes nothing else.


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with service(tmp_path_factory.mktemp("served")) as (_, url):
        yield url


@pytest.fixture(params=KINDS)
def folder(request, tmp_path, monkeypatch):
    """A folder that is not there yet."""
    name, kind = uuid.uuid4().hex, request.param
    if kind.startswith("ftp"):
        with ftp_server(tmp_path, mlsd=kind == "ftp") as url:
            yield locate(f"{url}/{name}")
        return
    monkeypatch.setenv("BLINDPRESS_TOKEN", TOKEN)
    above = {
        "disk": lambda: tmp_path,
        "s3": lambda: request.getfixturevalue("s3") and "s3://bucket",
        "service": lambda: f"blindpress+{request.getfixturevalue('served')}",
        "sftp": lambda: f"{request.getfixturevalue('sftp')}{tmp_path}",
        "rclone": lambda: request.getfixturevalue("webdav") and "rclone:dav:photos",
        "memory": lambda: "memory:/",
    }[kind]()
    yield locate(f"{above}/{name}")


def test_a_file_is_created_only_if_it_is_absent(folder):
    place = folder.child("a")
    with pytest.raises(ExistsError), place.create() as late:
        late.write(B)
        place.write(A)
    assert [(name, stat.size) for name, stat in folder.walk()] == [("a", len(A))]


def test_a_listing_a_stat_and_a_reader_give_one_version(folder):
    (place := folder.child("sub/a")).write(A)
    with place.open() as file:
        assert dict(folder.walk())["sub/a"].version == place.stat().version == file.stat.version != ""


def test_a_file_is_replaced_read_or_deleted_only_at_its_version(folder):
    (place := folder.child("a")).write(A)
    first = place.stat().version
    with pytest.raises(ChangedError), place.create(overwrite=first) as late:
        late.write(C)
        place.write(B, overwrite=first)
    with pytest.raises(ChangedError):
        place.read(version=first)
    with pytest.raises(ChangedError):
        place.delete(first)
    second = place.stat().version
    assert place.read(version=second) == B
    place.delete(second)
    with pytest.raises(ChangedError):
        place.write(C, overwrite=second)
    assert place.stat() is None
    for attempt in (place.read, place.open):
        with pytest.raises(MissingError):
            attempt()


@pytest.mark.parametrize("folder", EXACT, indirect=True)
def test_writers_that_race_lose_no_change(folder):
    (place := folder.child("count")).write(A[:-2] + bytes(2))

    def add_one(writer):  # Every state has one size, and all come within a second or so.
        while True:
            with suppress(ChangedError), place.open() as file:
                return place.write(A[:-2] + bytes([writer, file.read()[-1] + 1]), overwrite=file.stat.version)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_one, range(24)))
    assert place.read()[-1] == 24


@pytest.mark.parametrize("size", [100, 17_000_000], ids=["one request", "parts"])
def test_an_upload_to_a_bucket_that_succeeded_but_answered_500_is_a_success(s3, size):
    place = locate(f"s3://bucket/{uuid.uuid4().hex}")
    last_request = "PUT" if size == 100 else "POST"

    def fails_once(request, forward):
        answer = forward()
        if request.method == last_request and "?uploads" not in request.path and not failed:
            failed.append(request)
            return s3_error(500, "InternalError")
        return answer

    with proxy(s3.url, fails_once) as url, s3_endpoint(url):
        for fill_byte in b"ab":
            failed = []
            before = place.stat()
            place.write(bytes([fill_byte]) * size, overwrite=before.version if before else False)
            assert failed and place.read(0, 1) == bytes([fill_byte])


@pytest.mark.parametrize("twice", [False, True], ids=["answered 500", "sent again by a proxy"])
def test_an_upload_to_the_service_that_succeeded_but_seemed_to_fail_is_a_success(served, monkeypatch, twice):
    def loses_the_answer(request, forward):
        answer = forward()
        if request.method != "PUT":
            return answer
        return forward() if twice else Answer(500)

    monkeypatch.setenv("BLINDPRESS_TOKEN", TOKEN)
    with proxy(served, loses_the_answer) as url:
        place = locate(f"blindpress+{url}/{uuid.uuid4().hex}")
        place.write(A)
        place.write(B, overwrite=place.stat().version)
        with pytest.raises(StoreError):
            place.write(B[:-1] + bytes([B[-1] ^ 1]))
        assert place.read() == B


def test_ranges_are_read_as_on_a_disk(folder):
    (place := folder.child("a")).write(data := stored_whole(3_000_000))
    for start, length in [(0, 10), (5, 2_000_000), (len(data) - 3, 10), (len(data), 5), (7, None), (7, 0)]:
        assert place.read(start, length) == data[start:][:length]


def test_a_write_that_breaks_off_leaves_the_old_file(folder):
    (place := folder.child("a")).write(A)
    with pytest.raises(KeyError), place.create(overwrite=True) as file:
        file.write(B)
        raise KeyError
    assert ([name for name, _ in folder.walk()], place.read()) == (["a"], A)


def test_odd_names_and_deep_folders_go_there_and_back_on_many_threads(folder, tmp_path):
    odd = ["what?.png.bp", "what?.jpg.bp", "50% #1 [é]*.bp", ".hidden", "-a; b=c "]
    files = {f"x/y/{name}": data for name, data in collection(9).items()} | dict.fromkeys(odd, container())
    source, back = fill(tmp_path / "in", files), tmp_path / "back"
    assert main(["compress", str(source), "-o", folder.address, "--bytes", "1MB", "--threads", "8"]) == 0
    assert main(["compress", folder.address, "--in-place", "--psnr", "25", "--threads", "8"]) == 0
    assert main(["compress", folder.address, "-o", str(back), "--bytes", "1MB", "--threads", "8"]) == 0
    assert contents(back) == {name: blindpress.compress(data, psnr=25) for name, data in files.items()}


@pytest.mark.parametrize("folder", [kind for kind in KINDS if kind != "service"], indirect=True)
def test_the_programs_own_files_are_not_listed(folder):
    for name in ("a", ".blindpress-dictionaries/d.npy", "sub/.0123456789abcdef.bp-partial"):
        folder.child(name).write(A)
    assert [name for name, _ in folder.walk()] == ["a"]


@pytest.mark.parametrize("folder", KINDS[:6], indirect=True)
def test_a_shrink_in_place_never_brings_back_what_was_replaced_meanwhile(folder, monkeypatch):
    (place := folder.child("a.bp")).write(container(1))
    create, newer = type(place).create, [container(2, last=4000)]

    def replaced_first(self, **options):
        if newer:
            self.write(newer.pop(), overwrite=True)
        return create(self, **options)

    monkeypatch.setattr(type(place), "create", replaced_first)
    assert main(["compress", folder.address, "--in-place", "--psnr", "25"]) == 0
    assert place.read() == blindpress.compress(container(2, last=4000), psnr=25)


def test_a_trial_of_changes_leaves_nothing(folder):
    folder.child("a").write(A)
    folder.try_changes()
    assert [name for name, _ in folder.walk(sources=True)] == ["a"]


def test_a_bucket_that_forbids_deleting_is_found_out_before_anything_is_written(s3):
    methods = []

    def add_only(request, forward):
        methods.append(request.method)
        return s3_error(403, "AccessDenied") if request.method == "DELETE" else forward()

    with proxy(s3.url, add_only) as url, s3_endpoint(url), pytest.raises(StoreError, match="can't delete"):
        locate(f"s3://bucket/{uuid.uuid4().hex}").try_changes()
    assert "PUT" not in methods


@pytest.mark.parametrize("token", ["s3cret\ns3cret", "s3cret\u20ac"])
def test_a_malformed_token_is_not_shown(served, monkeypatch, token):
    monkeypatch.setenv("BLINDPRESS_TOKEN", token)
    with pytest.raises(blindpress.UsageError, match="BLINDPRESS_TOKEN") as refusal:
        locate(f"blindpress+{served}/a").stat()
    assert "s3cret" not in str(refusal.value)


def test_a_credential_that_fits_no_header_is_not_shown():
    cause = ValueError("Invalid header value b's3cret\\nmore'")  # as http.client words it
    assert "s3cret" not in str(locate("s3://bucket/a").failure("read", cause))
