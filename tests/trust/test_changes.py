"""Whoever holds a sealed file can shrink it, and do nothing else to it unnoticed."""

import random
from collections import Counter

import pytest
import second_reader as second
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from image_files import noise, png
from jpegs import by_pillow
from pictures import photograph

import blindpress

CHANGES = 10_000
OTHERS = [blindpress.Key(bytes([n]) * 32).recipient for n in (1, 2)]
PIXELS = photograph(40, 48, top=230, left=330)
SOURCES = [
    (png(PIXELS), {}),
    (png(PIXELS), {"floor": 34}),
    (png(PIXELS), {"floor": "whole", "keep_bytes": True}),
    (png(PIXELS[..., 0].astype("u2") * 16), {"recipients": OTHERS}),
    (by_pillow(PIXELS, quality=97), {}),
    (by_pillow(PIXELS, quality=97, progressive=True), {"floor": 34, "recipients": OTHERS[:1]}),
    (noise(700).tobytes(), {}),
    (b"sidecar " * 200, {"recipients": OTHERS}),
]


def flip_a_bit(file, twin, rng):
    blob = bytearray(second.assemble(file.header, file.marks, file.layers))
    blob[rng.randrange(rng.choice([len(blob), len(file.header) + len(file.marks) + 4]))] ^= 1 << rng.randrange(8)
    return bytes(blob)


def cut(file, twin, rng):
    blob = second.assemble(file.header, file.marks, file.layers)
    start = rng.randrange(len(blob))
    return rng.choice([blob[:start], blob[: -len(file.layers[-1])], blob[:start] + blob[start + 16 :]])


def extend(file, twin, rng):
    more = rng.choice([file.layers[-1], twin.layers[-1], b"\0"])
    marks, layers = file.marks, file.layers
    if rng.random() < 0.5:
        return second.assemble(file.header, marks, layers) + more
    return second.assemble(file.header, marks, [*layers[:-1], layers[-1] + more])


def swap_layers(file, twin, rng):
    order = list(range(len(file.layers)))
    one, other = rng.choices(order, k=2)
    order[one], order[other] = other, one
    marks = rng.choice([file.marks, [file.marks[n] for n in order]])
    return second.assemble(file.header, marks, [file.layers[n] for n in order])


def repeat_or_drop_a_layer(file, twin, rng):
    order = list(range(len(file.layers)))
    at = rng.choice(order)
    order[at : at + 1] = rng.choice([[at, at], [rng.choice(order)], [] if len(order) > 1 else [0, 0]])
    return second.assemble(file.header, [file.marks[n] for n in order], [file.layers[n] for n in order])


def take_foreign_parts(file, twin, rng):
    """From another encryption of the same source, with the same key."""
    at = rng.randrange(len(file.layers))
    layers = [*file.layers[:at], twin.layers[at], *rng.choice([file, twin]).layers[at + 1 : len(file.layers)]]
    return second.assemble(rng.choice([file.header, file.header, twin.header]), file.marks, layers)


def change_the_count(file, twin, rng):
    count = rng.randint(1, len(file.marks))
    if rng.random() < 0.5:
        return second.assemble(file.header, file.marks[:count], file.layers[:count])
    blob = second.assemble(file.header, file.marks, file.layers)
    return file.header + bytes([rng.choice([0, count, count + 1])]) + blob[len(file.header) + 1 :]


def change_a_mark(file, twin, rng):
    count = rng.randint(1, len(file.marks))
    marks, at = file.marks[:count], rng.choice([count - 1, rng.randrange(count)])
    marks[at] = rng.choice([255, 254, file.floor, (marks[at] + 1) % 256, (marks[at] - 1) % 256])
    return second.assemble(file.header, marks, file.layers[:count])


def change_the_header(file, twin, rng):
    """Take the floor away and shrink, or leave one reader."""
    slots = [bytes([kind]) + body for kind, body in file.slots]
    start = file.header[: -len(b"".join(slots) + file.commitment) - 2]
    floor, kept = rng.choice([(0, slots), (file.floor, [rng.choice(slots)]), (file.floor, slots[::-1])])
    header = start + bytes([floor, len(kept)]) + b"".join(kept) + file.commitment * (len(kept) > 1)
    count = rng.randint(1, len(file.marks))
    return second.assemble(header, file.marks[:count], file.layers[:count])


KINDS = [
    flip_a_bit, flip_a_bit, cut, extend, swap_layers, repeat_or_drop_a_layer, take_foreign_parts, change_the_count,
    change_a_mark, change_the_header,
]  # fmt: skip


def shrinks_of(blob):
    """Those that the floor allows."""
    file = second.parse(blob)
    return [second.shrink(blob, n) for n, mark in enumerate(file.marks, 1) if mark >= file.floor]


def test_no_change_but_a_shrink_gets_past_decrypt(key, tmp_path):
    pairs = []
    for data, options in SOURCES:
        (tmp_path / "source").write_bytes(data)
        pairs.append([blindpress.encrypt(tmp_path / "source", key, **options) for _ in range(2)])
    allowed = {small for pair in pairs for blob in pair for small in shrinks_of(blob)}
    for small in allowed:
        assert blindpress.decrypt_file(small, key)
    rng, rejected = random.Random(0), Counter()
    while rejected.total() < CHANGES:
        (blob, twin), kind = rng.choice(pairs), rng.choice(KINDS)
        start = rng.choice([blob, rng.choice(shrinks_of(blob))])
        if (changed := kind(second.parse(start), second.parse(twin), rng)) not in allowed:
            with pytest.raises(blindpress.Error):
                blindpress.decrypt_file(changed, key)
            with pytest.raises(second.Rejected):
                second.read(changed, key.secret)
            rejected[kind] += 1
    assert min(rejected[kind] for kind in KINDS) > 300


def test_a_recipient_cannot_make_a_file_that_has_only_the_owners_slot(key):
    other = blindpress.Key.generate()
    shared = second.parse(blindpress.encrypt(PIXELS / 255, key, recipients=[other.recipient]))
    (_, salt), (_, wrapped) = shared.slots
    file_key = second.unwrap(other.secret, wrapped)

    def forged(header):
        cipher = ChaCha20Poly1305(second.derive(file_key, b"layers", header))
        return second.assemble(header, [255], [cipher.encrypt(bytes(11) + b"\1", b"\x11\x06forged", b"\xff")])

    assert blindpress.decrypt_file(forged(shared.header), key) == b"forged"  # as docs/security.md warns
    for slots in (b"\1\1" + salt, b"\2" + (b"\1" + salt) * 2 + shared.commitment):
        with pytest.raises(blindpress.WrongKeyError):
            blindpress.decrypt_file(forged(shared.header[:6] + slots), key)
