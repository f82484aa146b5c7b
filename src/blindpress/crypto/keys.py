"""Secret and public keys, in age's text format. A key is X25519, or post-quantum: ML-KEM-768 with X25519 (X-Wing)."""

import functools
import hashlib
import os
import secrets
from dataclasses import dataclass, field, replace
from typing import Self

import bech32
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hpke import MLKEM768X25519PrivateKey, MLKEM768X25519PublicKey

from blindpress.crypto.key_files import (
    MAKE_ONE,
    at_line,
    checked_text,
    key_lines,
    read_key_file,
    refuse_other_kinds,
    write_secret,
)
from blindpress.crypto.key_locks import LOCK_BYTES, Passphrase, lock, unlock
from blindpress.errors import UsageError, WrongKeyError

# Bech32's prefixes. Each pair is indexed by whether the key is post-quantum.
_PUBLIC = "age", "age1pq"
_SECRET = "age-secret-key-", "age-secret-key-pq-"
_LOCKED = "blindpress-locked-key-", "blindpress-locked-key-pq-"
_KEY_BYTES = 32
_ML_KEM_BYTES = 1184  # of a public key
_BYTES = {_PUBLIC[False]: _KEY_BYTES, _PUBLIC[True]: _ML_KEM_BYTES + _KEY_BYTES}
_BYTES |= dict.fromkeys(_SECRET, _KEY_BYTES) | dict.fromkeys(_LOCKED, _KEY_BYTES + LOCK_BYTES)
_MOST_KEYS = 64  # in one file. Each is tried on every slot.


@dataclass(frozen=True)
class Recipient:
    """A public key: it can encrypt, and never decrypt."""

    public: bytes

    @property
    def post_quantum(self) -> bool:
        return len(self.public) > _KEY_BYTES

    def for_hpke(self) -> X25519PublicKey | MLKEM768X25519PublicKey:
        curve = X25519PublicKey.from_public_bytes(self.public[-_KEY_BYTES:])
        if not self.post_quantum:
            return curve
        return MLKEM768X25519PublicKey(MLKEM768PublicKey.from_public_bytes(self.public[:-_KEY_BYTES]), curve)

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `age1...`. The text never appears in an error, since it may be a secret given by mistake."""
        kind, data = _decode(checked_text("public key", text).strip())
        if kind in _SECRET + _LOCKED:
            raise WrongKeyError("a recipient is a secret key", "give its public key, which starts with age1")
        if kind not in _PUBLIC:
            hint = "copy all of it, as one line: age1 and 58 characters, or age1pq1 and 1,952"
            raise WrongKeyError("a recipient is not a public key, or is mistyped", hint)
        return cls(data)

    @classmethod
    def load_all(cls, path: str | os.PathLike[str]) -> list[Self]:
        """From a file with one public key a line."""
        recipients = []
        for number, line in key_lines(read_key_file(path)):
            with at_line(number, path):
                recipients.append(cls.parse(line))
        if not recipients:
            raise WrongKeyError(f"{path} lists no recipient", "put one public key on each line")
        return recipients

    def __str__(self) -> str:
        return _encode(_PUBLIC[self.post_quantum], self.public)


@dataclass(frozen=True)
class Key:
    """A secret key. Printing it shows nothing secret.

    From a file of several keys, it is the first. The `others` open files too, but nothing is sealed for them.
    """

    secret: bytes = field(repr=False)
    post_quantum: bool = field(default=False, repr=False)
    others: tuple["Key", ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.secret, bytes) or len(self.secret) != _KEY_BYTES:
            raise UsageError(f"a key is {_KEY_BYTES} bytes", "use Key.generate(), Key.load(path) or Key.parse(text)")

    @classmethod
    def generate(cls, *, post_quantum: bool = False) -> Self:
        return cls(secrets.token_bytes(_KEY_BYTES), bool(post_quantum))

    @property
    def recipient(self) -> Recipient:
        """The public key."""
        parts = self._halves() if self.post_quantum else [X25519PrivateKey.from_private_bytes(self.secret)]
        return Recipient(b"".join(part.public_key().public_bytes_raw() for part in parts))

    def for_hpke(self) -> X25519PrivateKey | MLKEM768X25519PrivateKey:
        if self.post_quantum:
            return MLKEM768X25519PrivateKey(*self._halves())
        return X25519PrivateKey.from_private_bytes(self.secret)

    def _halves(self) -> tuple[MLKEM768PrivateKey, X25519PrivateKey]:
        """A post-quantum secret is a seed, which X-Wing expands to both keys."""
        seeds = hashlib.shake_256(self.secret).digest(96)
        return MLKEM768PrivateKey.from_seed_bytes(seeds[:64]), X25519PrivateKey.from_private_bytes(seeds[64:])

    @classmethod
    def parse(cls, text: str, passphrase: Passphrase = None) -> Self:
        """From the text of a key file."""
        return cls._parse(checked_text("key", text), passphrase, "the key")

    @classmethod
    def load(cls, path: str | os.PathLike[str], passphrase: Passphrase = None) -> Self:
        return cls._parse(read_key_file(path), passphrase, path)

    @classmethod
    def _parse(cls, text: str, passphrase: Passphrase, name: object) -> Self:
        lines = key_lines(text)
        if not lines:
            raise WrongKeyError(f"{name} holds no secret key", MAKE_ONE)
        asked_once = functools.cache(passphrase) if callable(passphrase) else passphrase
        keys: list[Self] = []
        for number, line in lines:
            with at_line(number, name):
                if len(keys) == _MOST_KEYS:
                    raise WrongKeyError(f"there are more than {_MOST_KEYS} keys", "leave out those that you don't use")
                keys.append(cls._parse_line(line, asked_once))
        first, *others = dict.fromkeys(keys)
        return replace(first, others=tuple(others))

    @classmethod
    def _parse_line(cls, line: str, passphrase: Passphrase) -> Self:
        kind, data = _decode(line)
        if kind in _PUBLIC:
            raise WrongKeyError("this is a public key, not a secret one", MAKE_ONE)
        if not kind:
            raise WrongKeyError("this is not a secret key, or is mistyped", MAKE_ONE)
        return cls(unlock(data, passphrase) if kind in _LOCKED else data, kind in (_SECRET[True], _LOCKED[True]))

    def to_text(self, passphrase: str | None = None) -> str:
        """A key file. Without a passphrase, age reads it too."""
        kinds, data = (_SECRET, self.secret) if passphrase is None else (_LOCKED, lock(self.secret, passphrase))
        text = f"# public key: {self.recipient}\n{_encode(kinds[self.post_quantum], data).upper()}\n"
        return text + "".join(other.to_text(passphrase) for other in self.others)

    def save(self, path: str | os.PathLike[str], passphrase: str | None = None) -> None:
        """Readable by its owner only, and never over another file."""
        write_secret(path, self.to_text(passphrase).encode())


def _encode(kind: str, data: bytes) -> str:
    return bech32.bech32_encode(kind, bech32.convertbits(data, 8, 5) or [])


def _decode(text: str) -> tuple[str, bytes]:
    """A key's prefix and bytes. Both are empty if the text is no key, and another program's key is an error."""
    refuse_other_kinds(text)
    kind, groups = bech32.bech32_decode(text)
    data = bytes(bech32.convertbits(groups or [], 5, 8, pad=False) or [])
    return (kind, data) if kind and len(data) == _BYTES.get(kind) else ("", b"")
