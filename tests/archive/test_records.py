"""Facts, and the records that hold them."""

import random
import shutil
from functools import reduce

import pytest
from libraries import records_in, succeeds

from blindpress import DamagedError, Key, Recipient
from blindpress.archive import packing, records
from blindpress.archive.facts import Claim, Facts, File, PolicyText, Version
from blindpress.archive.names import source_name
from blindpress.crypto.archive_keys import sign


@pytest.fixture
def terms(store, key):
    return next(iter(records.unseal(records_in()[1].read_bytes(), key).facts().files.values())).terms


def some_facts(rng, terms):
    """From few enough keys that two sets of them often disagree."""
    facts = Facts()
    for id in (bytes([number + 1]) * 12 for number in rng.sample(range(5), 3)):
        file = File(
            id=id,
            pin=rng.randbytes(12),
            stored=rng.choice(["", "a.bp", "caf\udce9\n.bp"]),
            terms=terms._replace(own_floor=rng.random() < 0.5, pictureless=rng.random() < 0.5),
            size=2**40,
            digest=rng.choice([b"", rng.randbytes(16)]),
            stored_size=9,
            made=7,
            taken=rng.choice([None, -(10**9)]),
            day_only=rng.random() < 0.5,
            rating=rng.choice([None, -1]),
            dated=rng.random() < 0.5,
            damaged=rng.random() < 0.5,
            accepted=rng.choice([0, 100]),
            stage=rng.randrange(3),
            revision=rng.randrange(3),
        )
        version = Version(
            path=rng.choice("abc"),
            serial=rng.randrange(2),
            file=id,
            added=rng.choice([1, 2]),
            ended=rng.choice([0, 20, 30]),
            modified=rng.choice([None, -5, 5]),
            revision=rng.randrange(3),
        )
        facts.add(file, version)
        facts.claims[Claim(id, 1)] = rng.random() < 0.5
    facts.recipients = {Recipient(bytes([rng.randrange(3)]) * 32)}
    facts.policy = PolicyText(rng.randrange(3), rng.choice(["", "# é"]))
    return facts


def test_facts_come_back_from_their_bytes_and_merge_alike_in_any_order(terms):
    rng = random.Random(0)
    for _ in range(300):
        parts = [some_facts(rng, terms) for _ in range(4)]
        assert all(packing.unpack(packing.pack(part)) == part for part in parts)
        merged = reduce(Facts.merge, parts, Facts())
        snapshot = reduce(Facts.merge, rng.sample(parts, 2), Facts())
        assert reduce(Facts.merge, rng.sample([*parts, snapshot], 5), Facts()) == merged


def test_any_change_to_a_record_s_content_is_refused(store, key):
    content = records.unseal(records_in()[0].read_bytes(), key).signed(key)
    for at in range(len(content)):
        with pytest.raises(DamagedError):
            records.Record.parse(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])


def test_a_record_of_a_later_release_asks_for_an_upgrade_and_cannot_be_waived(command, store, key, monkeypatch):
    record = records.unseal(records_in()[-1].read_bytes(), key)
    content = record.signed(key)
    body = b"\3" + content[97:]
    with monkeypatch.context() as patch:
        patch.setattr(records.Record, "signed", lambda *_: content[:32] + sign(key, record.archive, body) + body)
        records_in()[-1].write_bytes(records.seal(record, key, key))
    for line in ("verify store", "accept store", "prune store --older-than 0", "encrypt photos -o store"):
        result = command(f"{line} -k key")
        assert result.status == 1 and "upgrade blindpress" in result.err


def test_a_record_of_the_owner_s_other_archive_counts_for_nothing(command, store):
    succeeds(command, "encrypt photos/Holiday -k key -o other")
    shutil.copy(records_in("other")[-1], store / "_catalogue")
    result = command("ls store -k key")
    assert result.status == 1 and "not written for this archive" in result.err and len(result.out.splitlines()) == 6


def test_a_file_of_several_keys_writes_the_archive_of_any_of_them(command, store, key, photos):
    (photos / "new").write_bytes(b"new")
    (photos.parent / "both").write_text(Key.generate().to_text() + key.to_text())
    succeeds(command, "encrypt photos -k both -o store", "verify store -k both --source photos")


@pytest.mark.parametrize(
    ("stored", "sealed", "expected"),
    [
        ("a/b.jpg.bp", b"", "a/b.jpg"),
        ("day/0123.bp", b"a/b.jpg", "day/a/b.jpg"),
        ("a/b.jpg.bp", b"a/b.jpg", "a/b.jpg"),
        ("b.jpg.bp", b"a/b.jpg", "b.jpg"),
        ("top/a/b.jpg.bp", b"a/b.jpg", "top/a/b.jpg"),
        (f"_earlier/{'0' * 24}/a/b.jpg.bp", b"", "a/b.jpg"),
    ],
)
def test_a_file_by_itself_gives_its_path_below_the_folder_that_was_given(stored, sealed, expected):
    assert source_name(stored, sealed) == expected
