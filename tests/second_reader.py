"""A second reader of the container, written from docs/format.md alone. It shares no code with the package.

It parses, shrinks and unseals, and gives back a source whose bytes the file holds. It decodes no picture.
"""

import hashlib
import hmac
import io
import math
import zlib
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

WHOLE = 255
TAG = 16
SEGMENT = 1 << 20
SLOT_BYTES = {1: 16, 2: 80, 3: 1168}


class Rejected(Exception):
    pass


def require(condition, reason):
    if not condition:
        raise Rejected(reason)


class Cursor(io.BytesIO):
    def take(self, length):
        require(length <= len(self.getbuffer()) - self.tell(), "cut short")
        return self.read(length)

    def byte(self):
        return self.take(1)[0]

    def varint(self):
        value = 0
        for place in range(9):
            byte = self.byte()
            value |= (byte & 127) << 7 * place
            if byte < 128:
                require(byte or not place, "a varint is not in its shortest form")
                return value
        raise Rejected("a varint is too long")

    def is_done(self):
        return self.tell() >= len(self.getbuffer())

    def counted(self):
        return self.take(self.varint())


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def ladder(pixels, earlier):
    """The usual length of the layer that follows layers of these lengths."""
    first = min(max(pixels // 256, 144), 8192)
    return max(3 * (first + sum(earlier[1:])) // 20, 144) if earlier else first


def truncation_points(pixels):
    """Of a stream whose layers all follow the ladder."""
    lengths = []
    while len(lengths) < 127:
        lengths.append(ladder(pixels, lengths))
    return accumulate(length - TAG for length in lengths)


class Grade(NamedTuple):
    mark: int
    estimates: bytes = b""  # the quality and the side
    bound: int | None = None

    def reaches(self, floor, measure):
        quality = self.estimates[0] if self.estimates else max(math.floor(100 - 65 * 2 ** ((60 - self.mark) / 11)), 0)
        quality, bound = (100, 0) if self.mark == WHOLE else (quality, self.bound)
        return (self.mark >= floor, quality >= floor, bound is not None and bound <= floor)[measure]


@dataclass
class File:
    header: bytes
    version: int
    scheme: int
    sample_type: int
    shape: tuple  # frames, height, width, channels; empty with no samples
    model_id: bytes
    floor: int
    measure: int
    kept: tuple  # the counts of thumbnail layers and of lossy layers; empty without kept bytes
    slots: list  # (type, body)
    commitment: bytes
    grades: list = ()
    layers: list = ()
    filtered: bool = False
    announced: int = 0  # the attachments' length, as the header gives it
    attachments: bytes = b""  # sealed; empty if they are detached

    @property
    def marks(self):
        return [grade.mark for grade in self.grades]

    @property
    def pixels(self):
        return math.prod(self.shape[:3])

    @property
    def has_list(self):
        return bool(self.version > 1 and self.shape and not self.scheme)

    @property
    def may_filter(self):
        return self.has_list and all(grade.mark != WHOLE and grade.bound is None for grade in self.grades)

    @property
    def detached(self):
        return bool(self.announced and not self.attachments)

    @property
    def meets_floor(self):
        return any(grade.reaches(self.floor, self.measure) for grade in self.grades)

    def to_bytes(self):
        lengths, last = [len(layer) for layer in self.layers], len(self.layers) - 1
        estimates = b"".join(grade.estimates for grade in self.grades)
        table = bytes([len(self.grades), *self.marks]) + estimates[::2] + estimates[1::2]
        table += varint(lengths[0]) + (varint(lengths[-1]) if last else b"")
        entries = []
        for n, (grade, length) in enumerate(zip(self.grades, lengths, strict=True)):
            inner = 0 < n < last
            if grade.bound is not None or (inner and length != ladder(self.pixels, lengths[:n])):
                bound = 0 if grade.bound is None else grade.bound + 1
                entries.append(bytes([n]) + varint(bound) + (varint(length) if inner else b""))
        if self.has_list:
            table += bytes([len(entries) + 0xC0 * self.filtered + 0x20 * self.detached]) + b"".join(entries)
        return self.header + table + b"".join(self.layers) + self.attachments

    def taking(self, order):
        """With these of its layers. Whether that is a sound file is not checked."""
        grades, layers = [self.grades[n] for n in order], [self.layers[n] for n in order]
        file = replace(self, grades=grades, layers=layers)
        return replace(file, filtered=file.may_filter)


def parse(blob):
    cursor = Cursor(blob)
    require(cursor.take(2) == b"\xb1\x50" and (version := cursor.byte()) in (1, 2, 3), "unknown version")
    scheme, sample_type = divmod(cursor.byte(), 16)
    require(scheme <= 3 and sample_type <= 4 and (sample_type or not scheme), "unknown scheme or sample type")
    shape, flags = tuple(cursor.varint() for _ in range(4 if sample_type else 0)), cursor.byte()
    model_id, floor, kept = (
        cursor.take(flags & (11 if version >= 3 else 15)),
        cursor.byte(),
        tuple(cursor.take(2 if flags & 128 else 0)),
    )
    announced = cursor.varint() if flags & 4 else 0
    require(not flags & 4 or (shape and not scheme and announced >= TAG), "bad attachments")
    require(all(shape) and len(model_id) in (0, 1, 8) and kept[:1] <= kept[1:], "bad shape, model id or counts")
    require(flags < (16 if version == 1 else 256 if shape and not scheme else 64) and flags & 48 < 48, "bad flags")
    slots = []
    for _ in range(cursor.byte()):
        require((kind := cursor.byte()) in SLOT_BYTES, "unknown slot")
        slots.append((kind, cursor.take(SLOT_BYTES[kind])))
    require(1 <= len(slots) <= 64 and sum(1 + len(body) for _, body in slots) <= 5900, "too few slots, or too many")
    commitment = cursor.take(32 if len(slots) > 1 else 0)
    public = version, scheme, sample_type, shape, model_id, floor, flags >> 4 & 3, kept, slots, commitment
    file = File(blob[: cursor.tell()], *public, announced=announced)
    lengths, detached = read_table(cursor, file, has_estimates=flags & 64)
    file.layers = [cursor.take(length) for length in lengths]
    file.attachments = cursor.take(0 if detached else announced)

    require(file.to_bytes() == blob, "the table is not in its one form, or bytes follow the last layer")
    require(file.may_filter or not file.filtered, "it can't be filtered")
    require(shape or file.marks == [WHOLE], "a file with no samples has one whole layer")
    if kept:
        count = len(file.layers)
        require(count - 1 in kept if file.marks[-1] == WHOLE else count <= kept[1], "layers are missing")
    return file


def read_table(cursor, file, has_estimates):
    """Sets the file's grades, and returns its layers' lengths and whether it is detached."""
    marks = list(cursor.take(cursor.byte()))
    require(1 <= len(marks) <= 127 and marks == sorted(marks) and WHOLE not in marks[:-1], "bad marks")
    lossy = len(marks) - marks.count(WHOLE)
    qualities, sides = (cursor.take(lossy if has_estimates else 0) for _ in range(2))
    require(all(quality < 100 for quality in qualities), "bad quality")
    file.grades = [Grade(mark, qualities[n : n + 1] + sides[n : n + 1]) for n, mark in enumerate(marks)]
    stated = {n: cursor.varint() for n in sorted({0, len(marks) - 1})}
    flags = cursor.byte() if file.has_list else 0
    file.filtered = flags >= 0xC0
    for _ in range(flags & 31):
        n, bound = cursor.byte(), cursor.varint()
        require(n < lossy, "an entry is not for a lossy layer")
        file.grades[n] = file.grades[n]._replace(bound=bound - 1 if bound else None)
        stated[n] = stated[n] if n in stated else cursor.varint()
    lengths = []
    for n in range(len(marks)):
        lengths.append(stated.get(n, ladder(file.pixels, lengths)))
    return lengths, flags & 32


def shrink(blob, count, filtered=True):
    file = parse(blob)
    small = file.taking(range(count)) if count < len(file.layers) else file
    return replace(small, filtered=small.filtered and filtered).to_bytes()


def verbatim(blob):
    """A whole file with kept bytes, without the layers between its thumbnail and those."""
    file = parse(blob)
    return file.taking([*range(file.kept[0]), -1]).to_bytes()


def secret_key(text):
    """The 32 bytes of the first secret key in a key file. The checksum is not verified."""
    line = next(word for line in text.splitlines() if (word := line.split("#")[0].strip()).startswith("AGE-SECRET"))
    digits = line.partition("1")[2][:-6].lower()
    bits = "".join(f"{'qpzry9x8gf2tvdw0s3jn54khce6mua7l'.index(digit):05b}" for digit in digits)
    return int(bits[:256], 2).to_bytes(32)


def extract(salt, secret):
    return hmac.digest(salt, secret, hashlib.sha256)


def expand(key, info, length=32):
    return hmac.digest(key, info + b"\x01", hashlib.sha256)[:length]


def derive(secret, purpose, salt=b""):
    return expand(extract(salt, secret), b"blindpress/1/" + purpose)


def x25519_secret(secret, encapsulated):
    """DHKEM, from RFC 9180 section 4.1."""
    kem, private = b"HPKE-v1KEM\x00\x20", X25519PrivateKey.from_private_bytes(secret)
    agreed = private.exchange(X25519PublicKey.from_public_bytes(encapsulated))
    parties = encapsulated + private.public_key().public_bytes_raw()
    return expand(extract(b"", kem + b"eae_prk" + agreed), b"\x00\x20" + kem + b"shared_secret" + parties)


def x_wing_secret(secret, encapsulated):
    seeds, ephemeral = hashlib.shake_256(secret).digest(96), encapsulated[1088:]
    lattice = MLKEM768PrivateKey.from_seed_bytes(seeds[:64]).decapsulate(encapsulated[:1088])
    private = X25519PrivateKey.from_private_bytes(seeds[64:])
    agreed = private.exchange(X25519PublicKey.from_public_bytes(ephemeral))
    return hashlib.sha3_256(
        lattice + agreed + ephemeral + private.public_key().public_bytes_raw() + b"\\.//^\\"
    ).digest()


def unwrap(secret, body, info=b"blindpress/1/slot"):
    """HPKE's base mode, from RFC 9180 section 5.1."""
    kem, split, decapsulate = (0x0020, 32, x25519_secret) if len(body) == 80 else (0x647A, 1120, x_wing_secret)
    suite, shared = b"HPKE-v1HPKE" + kem.to_bytes(2) + b"\x00\x01\x00\x03", decapsulate(secret, body[:split])
    context = b"\x00" + extract(b"", suite + b"psk_id_hash") + extract(b"", suite + b"info_hash" + info)
    root = extract(shared, suite + b"secret")
    key = expand(root, b"\x00\x20" + suite + b"key" + context)
    nonce = expand(root, b"\x00\x0c" + suite + b"base_nonce" + context, 12)
    return ChaCha20Poly1305(key).decrypt(nonce, body[split:], None)


def layer_cipher(file, secret):
    types = bytes(kind for kind, _ in file.slots)
    for kind, body in file.slots:
        try:
            file_key = derive(secret, b"file key" + types, body) if kind == 1 else unwrap(secret, body)
        except (InvalidTag, ValueError):
            continue
        if not file.commitment or file.commitment == derive(file_key, b"commitment"):
            return ChaCha20Poly1305(derive(file_key, b"layers", file.header))
    raise Rejected("no slot opens with this key")


def associated(grade):
    return bytes([grade.mark]) + grade.estimates + (b"" if grade.bound is None else varint(grade.bound))


def unseal(file, secret):
    """Each layer's content."""
    cipher = layer_cipher(file, secret)
    return [
        unseal_layer(cipher, layer, 0xFFFF if file.kept and grade.mark == WHOLE else index, grade)
        for index, (grade, layer) in enumerate(zip(file.grades, file.layers, strict=True))
    ]


def unseal_layer(cipher, layer, place, grade):
    require(len(layer) >= TAG, "a layer has no tag")
    step, content = SEGMENT + TAG if grade.mark == WHOLE else len(layer), b""
    for number, start in enumerate(range(0, len(layer), step)):
        nonce = place.to_bytes(3) + number.to_bytes(8) + bytes([start + step >= len(layer)])
        try:
            content += cipher.decrypt(nonce, layer[start : start + step], associated(grade))
        except InvalidTag:
            raise Rejected("a layer is damaged") from None
    return content


class Attachment(NamedTuple):
    role: int
    parameters: bytes
    head: bytes
    pieces: dict  # by where each starts in the source


def read_attachments(file, secret):
    if not file.attachments:
        return []
    cursor = Cursor(unseal_layer(layer_cipher(file, secret), file.attachments, 0xFFFE, Grade(WHOLE)))
    attachments = []
    while not cursor.is_done():
        role, parameters, head = cursor.varint(), cursor.counted(), cursor.counted()
        places = [(cursor.varint(), cursor.varint()) for _ in range(cursor.varint())]
        attachments.append(Attachment(role, parameters, head, {at: cursor.take(length) for at, length in places}))
    return attachments


def with_attachments(source, attachments):
    for attachment in attachments:
        for at, piece in attachment.pieces.items():
            require(at + len(piece) <= len(source), "an attachment lies outside the source")
            source = source[:at] + piece + source[at + len(piece) :]
    return source


@dataclass
class Content:
    kind: int
    metadata: bytes
    size: int | None
    time: int | None
    name: bytes | None
    peak: int
    stream: list = ()  # each layer's share
    source: bytes | None = None  # of kind 1 or 2, if the file is whole
    attachments: list = ()


def read_preamble(cursor, version):
    flags = cursor.byte()
    kind = 7 + cursor.varint() if flags & 7 == 7 else flags & 7
    require(kind <= {1: 3, 2: 5, 3: 6}[version] and (version > 1 or flags < 128), "bad flags")
    metadata = cursor.counted() if flags & 8 else b""
    size = cursor.varint() if flags & 16 else None
    time = cursor.varint() if flags & 32 else None
    if time is not None:
        time = -(time >> 1) if time & 1 else time >> 1
    name = cursor.counted() if flags & 64 else None
    return Content(kind, metadata, size, time, name, cursor.varint() if flags & 128 else 255)


def read(blob, secret):
    """The content of a `sealed` file."""
    file = parse(blob)
    require(file.scheme == 0 and file.meets_floor and not file.detached, "scrambled, below its floor, or detached")
    stream, whole = unseal(file, secret), file.marks[-1] == WHOLE
    for n in sorted({0, len(stream) - 1 if whole and file.kept[:1] == (0,) else 0}):
        content = read_preamble(cursor := Cursor(stream[n]), file.version)
        stream[n] = cursor.read()
    require(file.version == 1 or not file.shape or (content.kind in (1, 2)) == bool(file.kept), "kept bytes, or not")
    content.stream = stream
    content.attachments = read_attachments(file, secret)
    if whole and content.kind in (1, 2):
        content.source = stream[-1] if content.kind == 1 else zlib.decompress(stream[-1], wbits=-15)
        require(len(content.source) == content.size, "the source has the wrong size")
        content.source = with_attachments(content.source, content.attachments)
    return content
