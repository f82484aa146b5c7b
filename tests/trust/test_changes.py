"""Whoever holds a sealed file can shrink it, and do nothing else to it unnoticed."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest
import second_reader as second
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from image_files import noise, png, saved
from jpegs import by_pillow
from pictures import photograph

import blindpress

CHANGES = 10_000
OTHERS = [blindpress.Key(bytes([n]) * 32).recipient for n in (1, 2)]
PIXELS = photograph(40, 48, top=230, left=330)
LARGER = photograph(60, 80, top=200, left=300)
SOURCES = [
    (png(PIXELS), {}),
    (png(PIXELS), {"floor": 34, "tune": "psnr"}),
    (png(PIXELS), {"floor": "quality=60"}),
    (png(PIXELS), {"floor": "whole", "keep_bytes": True}),
    (png(LARGER), {"keep_bytes": True}),  # with a thumbnail, and layers after it
    (png(LARGER[:30, :36]), {"keep_bytes": True}),  # with layers, but no thumbnail
    (png(PIXELS[..., 0].astype("u2") * 16), {"recipients": OTHERS, "floor": "error=13"}),
    (saved(PIXELS, "BMP"), {}),
    (by_pillow(PIXELS, quality=97), {}),
    (by_pillow(PIXELS, quality=97, progressive=True), {"floor": 34, "recipients": OTHERS[:1]}),
    (noise(700).tobytes(), {}),
    (b"sidecar " * 200, {"recipients": OTHERS}),
]


def flip_a_bit(file, twin, rng):
    blob = bytearray(file.to_bytes())
    blob[rng.randrange(rng.choice([len(blob), len(blob) - sum(map(len, file.layers))]))] ^= 1 << rng.randrange(8)
    return bytes(blob)


def cut(file, twin, rng):
    blob = file.to_bytes()
    start = rng.randrange(len(blob))
    return rng.choice([blob[:start], blob[: -len(file.layers[-1])], blob[:start] + blob[start + 16 :]])


def extend(file, twin, rng):
    more = rng.choice([file.layers[-1], twin.layers[-1], b"\0"])
    if rng.random() < 0.5:
        return file.to_bytes() + more
    return replace(file, layers=[*file.layers[:-1], file.layers[-1] + more]).to_bytes()


def swap_layers(file, twin, rng):
    order = list(range(len(file.layers)))
    one, other = rng.choices(order, k=2)
    order[one], order[other] = other, one
    swapped = file.taking(order)
    return replace(swapped, grades=rng.choice([file.grades, swapped.grades])).to_bytes()


def repeat_or_drop_a_layer(file, twin, rng):
    order = list(range(len(file.layers)))
    at = rng.choice(order)
    order[at : at + 1] = rng.choice([[at, at], [rng.choice(order)], [] if len(order) > 1 else [0, 0]])
    return file.taking(order).to_bytes()


def leave_out_the_middle(file, twin, rng):
    """Which kept bytes allow in exactly one way."""
    return file.taking([*range(rng.randrange(len(file.layers))), -1]).to_bytes()


def take_foreign_parts(file, twin, rng):
    """From another encryption of the same source, with the same key."""
    at = rng.randrange(len(file.layers))
    layers = [*file.layers[:at], twin.layers[at], *rng.choice([file, twin]).layers[at + 1 : len(file.layers)]]
    return replace(file, header=rng.choice([file.header, file.header, twin.header]), layers=layers).to_bytes()


def change_the_count(file, twin, rng):
    count = rng.randint(1, len(file.layers))
    if rng.random() < 0.5:
        return file.taking(range(count)).to_bytes()
    return file.header + bytes([rng.choice([0, count, count + 1])]) + file.to_bytes()[len(file.header) + 1 :]


def change_a_grade(file, twin, rng):
    file = file.taking(range(count := rng.randint(1, len(file.layers))))
    grade = file.grades[at := rng.choice([count - 1, rng.randrange(count)])]
    changes = [
        {"mark": rng.choice([255, 254, file.floor, (grade.mark + 1) % 256, (grade.mark - 1) % 256])},
        {"mark": 255, "estimates": b"", "bound": None},
        {"estimates": bytes((byte + rng.choice([0, 1])) % 256 for byte in grade.estimates)},
        {"bound": rng.choice([None, 0, 1, (grade.bound or 1) - 1])},
    ]
    file.grades[at] = grade._replace(**rng.choice(changes))
    return replace(file, filtered=file.may_filter).to_bytes()


def ask_for_the_filter(file, twin, rng):
    """It would break a bound on the errors."""
    return replace(file, filtered=True).to_bytes()


def change_the_header(file, twin, rng):
    """Take the floor away and shrink, leave one reader, or say that other layers may be left out."""
    slots = [bytes([kind]) + body for kind, body in file.slots]
    start = file.header[: -len(b"".join(slots) + file.commitment) - len(file.kept) - 2]
    order, floor, kept = range(count := rng.randint(1, len(file.layers))), file.floor, file.kept
    match rng.randrange(3):
        case 0:
            floor = 255 if file.measure == 2 else 0
        case 1:
            slots = rng.choice([[rng.choice(slots)], slots[::-1]])
        case 2 if kept:
            order, kept = [*order[:-1], -1], (count - 1, kept[1])
    header = start + bytes([floor, *kept, len(slots)]) + b"".join(slots) + file.commitment * (len(slots) > 1)
    return replace(file.taking(order), header=header).to_bytes()


KINDS = [
    flip_a_bit, flip_a_bit, cut, extend, swap_layers, repeat_or_drop_a_layer, leave_out_the_middle, take_foreign_parts,
    change_the_count, change_a_grade, change_a_grade, ask_for_the_filter, change_the_header,
]  # fmt: skip


@cache
def shrinks_of(blob):
    """Those that the floor allows, with the post filter and without."""
    file = second.parse(blob)
    counts = [n for n in range(1, len(file.layers) + 1) if file.taking(range(n)).meets_floor]
    shrunk = [second.shrink(blob, n, filtered) for n in counts for filtered in (True, False)]
    return shrunk + ([second.verbatim(blob)] if file.kept else [])


def test_no_change_but_a_shrink_gets_past_decrypt(key, tmp_path):
    pairs = []
    for data, options in SOURCES:
        (tmp_path / "source").write_bytes(data)
        pairs.append([blindpress.encrypt(tmp_path / "source", key, **options) for _ in range(2)])
    kept = {tuple(map(bool, second.parse(blob).kept)) for blob, _ in pairs}
    assert kept == {(), (False, False), (False, True), (True, True)}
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
    assert min(rejected[kind] for kind in KINDS) > 200


def test_a_recipient_cannot_make_a_file_that_has_only_the_owners_slot(key):
    other = blindpress.Key.generate()
    shared = second.parse(blindpress.encrypt(PIXELS / 255, key, recipients=[other.recipient]))
    (_, salt), (_, wrapped) = shared.slots
    file_key = second.unwrap(other.secret, wrapped)

    def forged(header):
        cipher = ChaCha20Poly1305(second.derive(file_key, b"layers", header))
        layer = cipher.encrypt(bytes(11) + b"\1", b"\x11\x06forged", b"\xff")
        return replace(shared, header=header, layers=[layer]).to_bytes()

    assert blindpress.decrypt_file(forged(shared.header), key) == b"forged"  # as docs/security.md warns
    for slots in (b"\1\1" + salt, b"\2" + (b"\1" + salt) * 2 + shared.commitment):
        with pytest.raises(blindpress.WrongKeyError):
            blindpress.decrypt_file(forged(shared.header[:6] + slots), key)
