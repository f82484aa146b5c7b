"""A second reader of catalogues, written from docs/format/archive.md. It shares no code with the package."""

import hashlib
import hmac
import struct

import second_reader as second
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def mac(key, purpose, data, length):
    return hmac.new(key, b"blindpress/archive/" + purpose + b"\0" + data, "sha256").digest()[:length]


def items(cursor):
    return [item.decode() for item in cursor.counted().split(b"\0")[:-1]]


def read_record(path, secret):
    """Its archive's id, its parents, its files and its versions."""
    content = second.read(path.read_bytes(), secret).source
    cursor = second.Cursor(content[96:])
    version, flags, archive = cursor.take(1), cursor.take(1), cursor.take(12)
    author = Ed25519PrivateKey.from_private_bytes(mac(secret, b"author", archive, 32)).public_key()
    assert version in (b"\1", b"\2") and author.public_bytes_raw() == content[:32] and flags[0] < 4
    author.verify(content[32:96], hashlib.sha256(content[96:]).digest())
    assert cursor.counted().decode() == path.stem
    is_first = version == b"\1"
    for _ in range(1 if is_first else 2):
        cursor.varint()
    parents, _ = items(cursor), items(cursor)
    for _ in range(cursor.varint()):
        cursor.counted()
    for _ in range(cursor.varint()):
        cursor.counted(), cursor.take(2), cursor.counted(), cursor.counted(), cursor.take(1)
    file_row = "<12s12s16s12s12sQQqqbBII" + ("" if is_first else "2x")
    files = list(zip(struct.iter_unpack(file_row, cursor.counted()), items(cursor), strict=True))
    rows = zip(struct.iter_unpack("<12sqqqq16sI", cursor.counted()), items(cursor), strict=True)
    versions = [
        ((id, added if is_first else serial, ended, revision), path)
        for (id, added, ended, _, serial, _, revision), path in rows
    ]
    cursor.counted()
    if not is_first:
        for _ in range(cursor.varint()):
            cursor.counted()
        cursor.varint(), cursor.counted()
    return archive, parents, files, versions


def current_listing(store, secret):
    """The archive's id; and by path, the stored name, the pin and the digest."""
    files, versions, ended, paths = {}, {}, set(), sorted((store / "_catalogue").iterdir(), reverse=True)
    for path in paths:
        archive, parents, its_files, its_versions = read_record(path, secret)
        assert set(parents) <= {each.stem for each in paths}
        for (id, pin, digest, *_, revision), stored in its_files:
            files[id] = max(files.get(id, ()), (revision, pin, stored, digest))
        for (id, serial, end, revision), name in its_versions:
            versions[name, serial] = max(versions.get((name, serial), ()), (revision, id))
            ended |= {(name, serial)} if end else set()
    held = {name: files[id] for (name, serial), (_, id) in versions.items() if (name, serial) not in ended}
    return archive, {name: (stored, pin, digest) for name, (_, pin, stored, digest) in held.items()}
