"""Every release reads the archives of every earlier one, and adds to them."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import second_archive
import second_reader
from libraries import files_in, listed, restored, succeeds

from blindpress import Key

FOLDERS = [path.parent for path in Path(__file__).parent.glob("*/archives/archives.json")]
ARCHIVES = {
    folder / name: expected
    for folder in FOLDERS
    for name, expected in json.loads((folder / "archives.json").read_text()).items()
}
pytestmark = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parents[1].name}/{path.name}")


@pytest.fixture
def expected(archive, command):
    shutil.copytree(archive, "store")
    for name in ("owner", "friend"):
        shutil.copy(archive.parent / f"{name}.key", name)
    return ARCHIVES[archive]


def digests(files):
    return {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}


def test_each_listing_restores_for_its_readers(command, expected):
    succeeds(command, "verify store -k owner")
    for listing in expected["listings"]:
        option = f"--as-of {listing['as_of']}" if listing["as_of"] else ""
        assert digests(restored(command, option, key="owner")) == listing["files"]
    assert digests(restored(command, key="friend")) == expected["friend"]
    now = listed(command, key="owner")
    # Format 2's set lists a sidecar's stars in place of its picture's five. Now the highest counts.
    for path, (date, _) in expected["dates_and_ratings"].items():
        assert (now[path]["date"], now[path]["rating"]) == (date, 5)


def test_a_backup_knows_its_contents_and_its_marker(command, archive, expected):
    before = files_in()
    restored(command, key="owner")
    shutil.copytree(f"{archive}-restored", "home", copy_function=shutil.copy)
    succeeds(command, "encrypt back -k owner -o store --mirror", "encrypt home -k owner -o store --update")
    assert files_in() == before


def test_a_lost_catalogue_is_rebuilt_from_the_identities(command, expected):
    shutil.rmtree("store/_catalogue")
    succeeds(command, "accept store -k owner", "verify store -k owner")
    assert digests(restored(command, key="owner"))["notes.txt"] == expected["friend"]["notes.txt"]


def test_a_second_reader_gives_the_same_listing(archive):
    id, listing = second_archive.current_listing(archive, Key.load(archive.parent / "owner.key").secret)
    sources = ARCHIVES[archive]["listings"][-1]["files"]
    assert listing.keys() == sources.keys()
    for path, (stored, pin, digest) in listing.items():
        assert digest == second_archive.mac(id, b"digest", bytes.fromhex(sources[path]), 16)
        assert pin == second_archive.mac(b"", b"pin", second_reader.parse((archive / stored).read_bytes()).header, 12)
