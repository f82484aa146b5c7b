"""Secret and public keys, in age's text format."""

import os
import secrets
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import bech32
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from blindpress.errors import UsageError, WrongKeyError
from blindpress.owner.key_files import key_lines, read_key_file, write_secret

_PUBLIC, _SECRET, _LOCKED = "age", "age-secret-key-", "blindpress-locked-key-"
_KEY_BYTES = 32
_SALT_BYTES = 16
_LOCKED_BYTES = 3 + _SALT_BYTES + _KEY_BYTES + 16
_COST = bytes([16, 3, 4])  # log2 of the memory in KiB, passes, lanes: RFC 9106's second recommendation
_MOST_COST = bytes([20, 8, 16])
_MAKE_ONE = "give the file that blindpress keygen or age-keygen wrote"


Passphrase = str | Callable[[], str] | None  # A function is called only if the key is locked.


@dataclass(frozen=True)
class Recipient:
    """A public key: it can encrypt, and never decrypt."""

    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `age1...`. The text never appears in an error, since it may be a secret given by mistake."""
        kind, data = _decode(_checked("public key", text).strip())
        if kind in (_SECRET, _LOCKED):
            raise WrongKeyError("a recipient is a secret key", "give its public key, which starts with age1")
        if kind != _PUBLIC or len(data) != _KEY_BYTES:
            raise WrongKeyError("a recipient is not an X25519 public key", "copy all of it: age1 and 58 characters")
        return cls(data)

    @classmethod
    def load_all(cls, path: str | os.PathLike[str]) -> list[Self]:
        """From a file with one public key a line."""
        recipients = []
        for number, line in key_lines(read_key_file(path)):
            try:
                recipients.append(cls.parse(line))
            except WrongKeyError as error:
                raise WrongKeyError(f"{path}, line {number}: {error}", error.hint) from None
        if not recipients:
            raise WrongKeyError(f"{path} lists no recipient", "put one public key on each line")
        return recipients

    def __str__(self) -> str:
        return _encode(_PUBLIC, self.public)


@dataclass(frozen=True)
class Key:
    """A secret key. Printing it shows nothing secret."""

    secret: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.secret, bytes) or len(self.secret) != _KEY_BYTES:
            raise UsageError(f"a key is {_KEY_BYTES} bytes", "use Key.generate(), Key.load(path) or Key.parse(text)")

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(_KEY_BYTES))

    @property
    def recipient(self) -> Recipient:
        """The public key."""
        return Recipient(X25519PrivateKey.from_private_bytes(self.secret).public_key().public_bytes_raw())

    @classmethod
    def parse(cls, text: str, passphrase: Passphrase = None) -> Self:
        """From the text of a key file."""
        if _checked("key", text).lstrip().startswith(("age-encryption.org/", "-----BEGIN AGE")):
            raise WrongKeyError("the key is encrypted by age", "pass it through age: -k <(age -d FILE)")
        lines = key_lines(text)
        found = list(dict.fromkeys(_decode(line) for _, line in lines))
        for number, line in lines:
            kind, data = _decode(line)
            if kind == _PUBLIC:
                raise WrongKeyError(f"line {number} is a public key, not a secret one", _MAKE_ONE)
            if len(data) != {_SECRET: _KEY_BYTES, _LOCKED: _LOCKED_BYTES}.get(kind):
                raise WrongKeyError(f"line {number} is not an X25519 secret key, or is mistyped", _MAKE_ONE)
        if len(found) != 1:
            raise WrongKeyError(f"expected one secret key, and found {len(found)}", _MAKE_ONE)
        kind, data = found[0]
        return cls(data if kind == _SECRET else _unlock(data, passphrase))

    @classmethod
    def load(cls, path: str | os.PathLike[str], passphrase: Passphrase = None) -> Self:
        text = read_key_file(path)
        try:
            return cls.parse(text, passphrase)
        except WrongKeyError as error:
            raise WrongKeyError(f"{path}: {error}", error.hint) from None

    def to_text(self, passphrase: str | None = None) -> str:
        """A key file. Without a passphrase, age reads it too."""
        kind, data = (_SECRET, self.secret) if passphrase is None else (_LOCKED, _lock(self.secret, passphrase))
        return f"# public key: {self.recipient}\n{_encode(kind, data).upper()}\n"

    def save(self, path: str | os.PathLike[str], passphrase: str | None = None) -> None:
        """Readable by its owner only, and never over another file."""
        write_secret(path, self.to_text(passphrase).encode())


def _checked(what: str, text: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"a {what} is text, not {type(text).__name__}", "pass a str")
    return text


def _encode(kind: str, data: bytes) -> str:
    return bech32.bech32_encode(kind, bech32.convertbits(data, 8, 5) or [])


def _decode(text: str) -> tuple[str, bytes]:
    """Empty if the text is not Bech32."""
    kind, groups = bech32.bech32_decode(text)
    return kind or "", bytes(bech32.convertbits(groups or [], 5, 8, pad=False) or [])


def _lock(secret: bytes, passphrase: str) -> bytes:
    if not passphrase:
        raise UsageError("the passphrase is empty", "choose a long one, or make a key without a passphrase")
    salt = secrets.token_bytes(_SALT_BYTES)
    return _COST + salt + _cipher(passphrase, _COST, salt).encrypt(bytes(12), secret, None)


def _unlock(locked: bytes, passphrase: Passphrase) -> bytes:
    cost, salt, sealed = locked[:3], locked[3 : 3 + _SALT_BYTES], locked[3 + _SALT_BYTES :]
    if cost[0] < 10 or not all(0 < value <= most for value, most in zip(cost, _MOST_COST, strict=True)):
        raise WrongKeyError("the key asks for an Argon2 cost outside the limits", _MAKE_ONE)
    if passphrase is None:
        raise WrongKeyError("the key needs its passphrase", "give it as the second argument")
    passphrase = passphrase() if callable(passphrase) else passphrase
    try:
        return _cipher(passphrase, cost, salt).decrypt(bytes(12), sealed, None)
    except InvalidTag:
        raise WrongKeyError("the passphrase is wrong", "try again") from None


def _cipher(passphrase: str, cost: bytes, salt: bytes) -> ChaCha20Poly1305:
    # Keyboards differ in how they spell an accented letter.
    password = unicodedata.normalize("NFC", _checked("passphrase", passphrase)).encode(errors="surrogateescape")
    argon2 = Argon2id(salt=salt, length=_KEY_BYTES, memory_cost=1 << cost[0], iterations=cost[1], lanes=cost[2])
    return ChaCha20Poly1305(argon2.derive(password))
