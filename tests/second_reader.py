"""A second reader of the container, written from docs/format.md alone. It shares no code with the package.

It parses, shrinks and unseals, and gives back a source whose bytes the file holds. It decodes no picture.
"""

import hashlib
import hmac
import io
import zlib
from dataclasses import dataclass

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

    def counted(self):
        return self.take(self.varint())


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def rungs(pixels, count):
    sizes = [min(max(pixels // 256, 144), 8192)]
    while len(sizes) < count:
        sizes.append(max(3 * sum(sizes) // 20, 144))
    return sizes


@dataclass
class File:
    header: bytes
    scheme: int
    sample_type: int
    shape: tuple  # frames, height, width, channels; empty if stored whole
    model_id: bytes
    floor: int
    slots: list  # (type, body)
    commitment: bytes
    marks: list
    layers: list


def parse(blob):
    cursor = Cursor(blob)
    require(cursor.take(3) == b"\xb1\x50\x01", "not version 1")
    scheme, sample_type = divmod(cursor.byte(), 16)
    require(scheme <= 3 and sample_type <= 4, "unknown scheme or sample type")
    shape = tuple(cursor.varint() for _ in range(4 if sample_type else 0))
    model_id, floor = cursor.counted(), cursor.byte()
    require(all(shape) and len(model_id) in (0, 1, 8), "bad shape or model id")
    slots = []
    for _ in range(cursor.byte()):
        kind = cursor.byte()
        require(kind in SLOT_BYTES, "unknown slot")
        slots.append((kind, cursor.take(SLOT_BYTES[kind])))
    require(sum(1 + len(body) for _, body in slots) <= 5900, "the slots are too long")
    commitment = cursor.take(32 if len(slots) > 1 else 0)
    header = blob[: cursor.tell()]

    marks = list(cursor.take(cursor.byte()))
    require(1 <= len(slots) <= 64 and 1 <= len(marks) <= 127, "bad count")
    require(marks == sorted(marks) and WHOLE not in marks[:-1], "bad marks")
    require(shape or (scheme, floor, marks) == (0, WHOLE, [WHOLE]), "bad stored file")
    lengths = [cursor.varint()]
    if len(marks) > 1:
        lengths += [*rungs(shape[0] * shape[1] * shape[2], len(marks))[1:-1], cursor.varint()]
    layers = [cursor.take(length) for length in lengths]
    require(not cursor.read(), "bytes follow the last layer")
    return File(header, scheme, sample_type, shape, model_id, floor, slots, commitment, marks, layers)


def assemble(header, marks, layers):
    last = varint(len(layers[-1])) if len(layers) > 1 else b""
    return header + bytes([len(marks), *marks]) + varint(len(layers[0])) + last + b"".join(layers)


def shrink(blob, count):
    file = parse(blob)
    return assemble(file.header, file.marks[:count], file.layers[:count])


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


def unseal(file, secret):
    """Each layer's content."""
    cipher, contents = layer_cipher(file, secret), []
    for index, (mark, layer) in enumerate(zip(file.marks, file.layers, strict=True)):
        require(len(layer) >= TAG, "a layer has no tag")
        step = SEGMENT + TAG if mark == WHOLE else len(layer)
        content = b""
        for number, start in enumerate(range(0, len(layer), step)):
            nonce = index.to_bytes(3) + number.to_bytes(8) + bytes([start + step >= len(layer)])
            try:
                content += cipher.decrypt(nonce, layer[start : start + step], bytes([mark]))
            except InvalidTag:
                raise Rejected("a layer is damaged") from None
        contents.append(content)
    return contents


@dataclass
class Content:
    ending: int
    metadata: bytes
    size: int | None
    time: int | None
    name: bytes | None
    stream: list  # each layer's share
    source: bytes | None  # with ending 1 or 2, if the file is whole


def read(blob, secret):
    """The content of a `sealed` file."""
    file = parse(blob)
    require(file.scheme == 0 and file.marks[-1] >= file.floor, "scrambled, or below its floor")
    first, *rest = unseal(file, secret)
    cursor = Cursor(first)
    flags = cursor.byte()
    ending = flags & 7
    require(flags < 128 and ending <= 3, "bad flags")
    metadata = cursor.counted() if flags & 8 else b""
    size = cursor.varint() if flags & 16 else None
    time = cursor.varint() if flags & 32 else None
    if time is not None:
        time = -(time >> 1) if time & 1 else time >> 1
    name = cursor.counted() if flags & 64 else None
    stream, source = [cursor.read(), *rest], None
    if file.marks[-1] == WHOLE and ending in (1, 2):
        source = stream[-1] if ending == 1 else zlib.decompress(stream[-1], wbits=-15)
        require(len(source) == size, "the source has the wrong size")
    return Content(ending, metadata, size, time, name, stream, source)
