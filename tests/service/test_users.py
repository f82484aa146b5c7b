"""Each user's folder, rights and quota."""

import io
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from archives import container, contents, fill, stored_whole
from fastapi.testclient import TestClient
from servers import TOKEN, service

from blindpress import Key
from blindpress.errors import UsageError
from blindpress.format.container import Index
from blindpress.service.app import create_app
from blindpress.service.users import Rights, User, read_users

FILE = stored_whole(1000)


def users_file(folder, text):
    path = folder / "users.toml"
    path.touch(0o600)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


@pytest.fixture
def serve(store):
    """Starts a service for ann, with these settings, and for bob. Gives a client with her token."""
    with ExitStack() as running:

        def start(origins=(), **settings):
            users = [
                User("ann", "anns-token-0123456789", **{"folder": "ann"} | settings),
                User("bob", "bobs-token", "bob"),
            ]
            app = create_app(store, users, origins=origins)
            return running.enter_context(TestClient(app, headers={"Authorization": "Bearer anns-token-0123456789"}))

        yield start


def used(folder):
    return sum(map(len, contents(folder).values()))


def test_a_users_file_is_read_with_safe_defaults(tmp_path):
    text = '\ufeff[ann]\r\ntoken = "a1-0123456789abcdef"\r\n'
    text += '[b]\ntoken="b1-0123456789abcdef"\nfolder="x/b/"\nrights="All"\nquota="5GB"\nshrink=true'
    assert read_users(users_file(tmp_path, text)) == [
        User("ann", "a1-0123456789abcdef", "ann", Rights.ADD, quota=None, shrink=False),
        User("b", "b1-0123456789abcdef", "x/b", Rights.ALL, quota=5_000_000_000, shrink=True),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no user"),
        ("[ann]\ntoken = s3cret", "not TOML"),
        ('[ann]\ntoken = "s3cret-0123456789"'.encode("utf-16"), "not UTF-8"),
        ('token = "s3cret-0123456789"', "not a user"),
        ("[ann]", "no token"),
        ('[ann]\ntoken = "..."', "fewer than 16"),
        ('[ann]\ntoken = "s3cret"', "fewer than 16"),
        ('[ann]\ntoken = "s3cret 0123456789"', "the token must"),
        ('[ann]\ntoken = "s3cret-0123456789"\nshrink = true', "quota, and there is none"),
        ('[ann]\ntoken = "s3cret-0123456789"\nqouta = "1GB"', "no setting 'qouta'"),
        ('[ann]\ntoken = "s3cret-0123456789"\nquota = "5,5GB"', "not a size"),
        ('[ann]\ntoken = "s3cret-0123456789"\nquota = true', "quota has the wrong kind"),
        ('[ann]\ntoken = "s3cret-0123456789"\nshrink = "false"', "shrink has the wrong kind"),
        ('[ann]\ntoken = "s3cret-0123456789"\nrights = "write"', "no rights"),
        *(
            (f'[ann]\ntoken = "s3cret-0123456789"\nfolder = "{each}"', "not a folder")
            for each in ("", "/", "../x", "/a", "a//b")
        ),
        ('[ann]\ntoken = "s3cret-0123456789"\n[bob]\ntoken = "s3cret-0123456789"', "same token"),
        ('[ann]\ntoken = "s3cret-0123456789"\nfolder = "bob/ann"\n[bob]\ntoken = "bobs-token-0123456789"', "overlap"),
        ('[ann]\ntoken = "s3cret-0123456789"\n[Ann]\ntoken = "bobs-token-0123456789"', "overlap"),
    ],
)
def test_a_malformed_users_file_is_refused_and_no_token_is_shown(tmp_path, text, cause):
    with pytest.raises(UsageError, match=f"users.toml.*{cause}") as refusal:
        read_users(users_file(tmp_path, text))
    assert "s3cret" not in f"{refusal.value}{refusal.value.hint}"


@pytest.mark.parametrize("mode", [0o640, 0o604, 0o620])
def test_a_users_file_that_others_can_read_or_change_is_refused(command, tmp_path, mode):
    users_file(tmp_path, '[ann]\ntoken = "a"').chmod(mode)
    result = command("serve . --users users.toml")
    assert result.status == 2 and "chmod 600 users.toml" in result.err


def test_users_who_share_a_folder_share_its_quota(tmp_path, store):
    text = f'[ann]\ntoken = "{"a" * 16}"\nquota = {len(FILE)}\n[laptop]\ntoken = "{"b" * 16}"\nfolder = "ann"\n'
    app = create_app(store, read_users(users_file(tmp_path, text)))
    with TestClient(app, headers={"Authorization": f"Bearer {'b' * 16}"}) as laptop:
        assert [laptop.put(f"/files/ann/{name}", content=FILE).status_code for name in "ab"] == [201, 507]
    with pytest.raises(UsageError, match="different quotas"):
        read_users(users_file(tmp_path, text + 'quota = "1GB"'))


@pytest.mark.parametrize("target", ["bob", "bob/inner", "."])
def test_a_folder_that_is_a_link_may_not_overlap_anothers(serve, store, target):
    (store / "ann").symlink_to(target)
    with pytest.raises(UsageError, match="overlap"):
        serve()


def test_a_folder_may_be_a_link_to_another_disk(serve, store, tmp_path):
    (tmp_path / "disk").mkdir()
    (store / "ann").symlink_to(tmp_path / "disk")
    assert serve(quota=5000).put("/files/ann/" + "d/" * 16 + "a", content=FILE).status_code == 201


def test_a_user_who_may_only_add_is_not_told_to_replace_or_delete(serve, store):
    fill(store, {"ann/a": FILE})
    client = serve(rights=Rights.ADD, quota=len(FILE))
    hints = [client.put(f"/files/ann/{name}", content=FILE).json()["hint"] for name in "ab"]
    assert hints == ["use another name", "ask for more room"]


def test_nobody_learns_anothers_names(serve, store):
    before = contents(fill(store, {"ann/a": FILE, "bob/secret": FILE, "anna/b": FILE, "top": FILE}))
    (store / "ann/link").symlink_to(store / "bob")
    client = serve()
    for method in ("GET", "HEAD", "PUT", "PATCH", "DELETE"):
        for folder in ("bob", "anna", "Ann", "ann/%2e%2e/bob", "ann/link"):
            query = "?psnr=20" if method == "PATCH" else ""
            there, absent = (client.request(method, f"/files/{folder}/{name}{query}") for name in ("secret", "absent"))
            assert there.status_code == absent.status_code and there.status_code in (400, 403)
            assert there.text.replace("secret", "absent") == absent.text
    for query in ("", "?prefix=ann", "?after=a"):
        assert [each["name"] for each in client.get(f"/files{query}").json()["files"]] == ["ann/a", "ann/link"]
    assert client.get("/files?after=anna").json()["files"] == []
    assert client.get("/files?prefix=bob").text == client.get("/files?prefix=nobody").text
    assert contents(store) == before


def test_a_folder_above_a_users_own_shows_only_hers(serve, store):
    fill(store, {"family/ann/a": FILE, "family/eve/b": FILE})
    listed = serve(folder="family/ann").get("/files?prefix=family").json()
    assert [each["name"] for each in listed["files"]] == ["family/ann/a"]


@pytest.mark.parametrize("rights", Rights)
def test_rights_decide_what_may_be_changed(serve, store, rights):
    fill(store, {"ann/a": (old := container())})
    client = serve(rights=rights)
    tag = client.get("/files/ann/a").headers["etag"]
    assert client.get("/files/ann/a?psnr=22").status_code == 200
    added = [client.put(f"/files/ann/{name}", content=FILE) for name in ("b", "c?overwrite=true")]
    assert [each.status_code for each in added] == [403 if rights == Rights.READ else 201] * 2
    changes = [
        client.put("/files/ann/a", content=old, headers={"If-Match": tag}),
        client.put("/files/ann/a?overwrite=true", content=container(1)),
        client.patch("/files/ann/a?psnr=22"),
        client.delete("/files/ann/a"),
    ]
    assert [each.status_code for each in changes] == ([201, 201, 200, 204] if rights == Rights.ALL else [403] * 4)
    assert contents(store).get("ann/a") == (None if rights == Rights.ALL else old)


def test_dictionaries_are_each_users_own_and_count_in_her_quota(serve, store):
    np.save(array := io.BytesIO(), np.eye(8))
    client = serve(rights=Rights.ADD, quota=1000)
    names = ("d", "d?overwrite=true", "e")
    answers = [client.put(f"/dictionaries/{name}", content=array.getvalue()) for name in names]
    assert [each.status_code for each in answers] == [201, 403, 507]
    assert client.delete("/dictionaries/d", headers={"Authorization": "Bearer bobs-token"}).status_code == 404
    assert list(contents(store)) == ["ann/.blindpress-dictionaries/d.npy"]


def test_uploads_that_race_fill_a_quota_and_never_pass_it(serve, store):
    fill(store, {"ann/old": FILE})
    client = serve(quota=6 * len(FILE))
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(lambda n: client.put(f"/files/ann/{n}", content=FILE).status_code, range(32)))
    assert sorted(statuses) == [201] * 5 + [507] * 27
    assert used(store) == 6 * len(FILE)


def test_an_upload_within_its_quota_lists_nothing_even_after_room_was_freed(serve, store, monkeypatch):
    picture = container(last=9000)
    fill(store, {"ann/a": FILE, "ann/p": picture})
    client = serve(quota=2 * len(FILE) + len(picture))
    monkeypatch.setattr(os, "scandir", None)
    assert client.put("/files/ann/b", content=FILE).status_code == 201
    assert client.put("/files/ann/b?overwrite=true", content=FILE).status_code == 201
    assert client.delete("/files/ann/a").status_code == 204
    assert client.put("/files/ann/c", content=FILE).status_code == 201
    assert client.patch("/files/ann/p?psnr=22").status_code == 200
    assert client.put("/files/ann/d", content=FILE).status_code == 201
    monkeypatch.undo()


def test_room_that_was_freed_behind_the_services_back_is_found(serve, store):
    fill(store, {"ann/a": FILE})
    client = serve(quota=len(FILE))
    assert client.put("/files/ann/b", content=FILE).status_code == 507
    (store / "ann/a").unlink()
    assert client.put("/files/ann/b", content=FILE).status_code == 201


def pictures():
    floors = {"floored": 36, "also floored": 38, "no floor": 0, "kept whole": "whole"}
    return {f"ann/{name}": container(lowest=30, floor=floor, last=20_000) for name, floor in floors.items()}


def test_shrinking_makes_room_only_among_her_files_that_have_a_floor(serve, store):
    before = contents(fill(store, pictures() | {"bob/a": container(lowest=30, floor=36, last=20_000)}))
    quota = used(store / "ann")
    client = serve(rights=Rights.ADD, quota=quota, shrink=True)
    assert client.put("/files/ann/new", content=(new := stored_whole(30_000))).status_code == 201
    after = contents(store)
    assert used(store / "ann") <= quota and after["ann/new"] == new
    assert {name for name in before if after[name] != before[name]} == {"ann/floored", "ann/also floored"}
    assert (
        Index.parse(after["ann/floored"]).promise >= 2 * 36 and Index.parse(after["ann/also floored"]).promise >= 2 * 38
    )


@pytest.mark.parametrize(
    ("name", "body", "status"),
    [
        pytest.param("new", stored_whole(60_000), 507, id="too large"),
        pytest.param("no floor", stored_whole(50_000), 409, id="a name that is taken"),
        pytest.param("new", bytes(30_000), 422, id="malformed"),
        pytest.param("floored/x", FILE, 409, id="in a file"),
        pytest.param("floored/x/y", FILE, 409, id="far below a file"),
        pytest.param("new/" + "x" * 256, FILE, 400, id="a name too long for a disk"),
        pytest.param("d/" * 17 + "x", FILE, 400, id="too deep"),
    ],
)
def test_nothing_is_shrunk_for_an_upload_that_fails(serve, store, name, body, status):
    before = contents(fill(store, pictures()))
    client = serve(quota=used(store), shrink=True)
    assert client.put(f"/files/ann/{name}", content=body).status_code == status
    assert contents(store) == before


def test_after_any_changes_at_once_the_count_is_what_the_folder_holds(serve, store):
    client = serve(quota=(quota := 40_000), shrink=True)

    def change(seed):
        rng = random.Random(seed)
        method, query = rng.choice(
            [("PUT", "overwrite=true")] * 3 + [("PUT", ""), ("PATCH", "psnr=39"), ("DELETE", "")]
        )
        body = container(seed, lowest=30, floor=rng.choice([0, 36]), last=rng.randrange(1000, 9000))
        return client.request(method, f"/files/ann/{rng.randrange(12)}?{query}", content=body).status_code

    with ThreadPoolExecutor(8) as pool:
        statuses = set(pool.map(change, range(150)))
    assert 201 in statuses and max(statuses - {507}) < 500
    assert client.app.state.shared._ledgers["ann"]._used == used(store) <= quota


def test_only_pages_from_an_allowed_origin_may_call(serve, store):
    fill(store, {"ann/a": FILE})
    client = serve(origins=["https://Photos.example.org/"])
    del client.headers["Authorization"]
    ours, other = ({"Origin": f"https://{host}.example.org"} for host in ("photos", "other"))
    asking = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization,if-match"}
    leave = client.options("/files/ann/a", headers=ours | asking)
    assert (leave.status_code, leave.headers["access-control-allow-origin"]) == (200, ours["Origin"])
    assert "authorization" in leave.headers["access-control-allow-headers"]
    assert "access-control-allow-origin" not in client.options("/files/ann/a", headers=other | asking).headers
    refused = client.get("/files/ann/a", headers=ours)
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, ours["Origin"])
    part = client.get(
        "/files/ann/a", headers=ours | {"Authorization": "Bearer anns-token-0123456789", "Range": "bytes=0-9"}
    )
    assert part.status_code == 206 and "content-range" in part.headers["access-control-expose-headers"]
    assert "access-control-allow-origin" not in serve().get("/files/ann/a", headers=ours).headers
    with pytest.raises(UsageError, match="not an origin"):
        serve(origins=["photos.example.org"])


@pytest.mark.parametrize("target", ["fit=256", "quality=70", "psnr=30", "bpp=1", "bytes=500"])
def test_a_video_is_not_sent_whole_as_a_preview(serve, store, target):
    fill(store, {"ann/film": FILE})
    answer = serve().get(f"/files/ann/film?{target}")
    assert answer.status_code == 422 and "no picture" in answer.json()["error"]


def test_a_user_who_may_only_add_makes_backups_and_cannot_destroy_one(command, store, tmp_path, monkeypatch):
    users = users_file(tmp_path, '[ann]\ntoken = "anns-token-0123456789"\nrights = "add"\nquota = "5MB"')
    with service(store, "--users", str(users)) as (_, url):
        monkeypatch.setenv("BLINDPRESS_TOKEN", "anns-token-0123456789")
        address = f"blindpress+{url}/ann"
        fill(Path("notes"), {"a.txt": b"one", "b.txt": b"two", "c.txt": b"three"})
        assert command(f"encrypt notes -k key -o {address}").status == 0
        Path("notes/b.txt").unlink()
        fill(Path("notes"), {"a.txt": b"edited", "d.txt": b"four"})
        assert command(f"encrypt notes -k key -o {address} --mirror").status == 0
        stored = contents(store)
        Key.generate().save("new")
        for change in ("prune --older-than 0", "tidy --quality 50", "rekey --in-place --new-key new"):
            assert command(f"{change} {address} -k key --dry-run").status == 0
            refused = command(f"{change} {address} -k key")
            assert refused.status and "may add files, but not" in refused.err
            assert contents(store) == stored
        assert command(f"verify {address} -k key").status == 0
        assert command(f"decrypt {address} -k key -o back").status == 0
        assert contents(Path("back")) == contents(Path("notes"))
        elsewhere = command(f"encrypt notes -k key -o blindpress+{url}/bob")
        assert elsewhere.status and "only for the folder ann" in elsewhere.err
        assert "another service keeps the quotas" in command(f"serve {store} --users {users} --port 0").err
        monkeypatch.setenv("BLINDPRESS_TOKEN", TOKEN)  # The service has this one in its environment.
        assert "refuses the token" in command(f"ls {address} -k key").err
