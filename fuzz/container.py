"""The container and its preamble, files that are stored verbatim, model files, key files and the service's arrays."""

import io
import tempfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import bech32
import numpy as np

import blindpress
from blindpress.batch import locate
from blindpress.owner.models import open_model
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Kind, Preamble
from blindpress.service import arrays
from fuzz import Parts, forging
from fuzz.forging import KEY
from fuzz.mutating import choices_for, mutated
from tests.image_files import noise


def _npy(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def _key_line(kind: str, data: bytes) -> bytes:
    return bech32.bech32_encode(kind, bech32.convertbits(data, 8, 5)).upper().encode()


FILES = [seed.blob for seed in forging.SEEDS]
STORED = [seed.blob for seed in forging.SEEDS if not forging.header_of(seed).shape.pixels]
MODEL = forging.model_of("unitary.bpmodel")
ARRAYS = [_npy((noise(6, 4) - 99.0).astype(kind, order)) for kind in ("<f4", ">f8", "<c8", "<i2") for order in "CF"]
# The locked key asks for little memory, so that trying a passphrase is quick.
KEYS = {"age": KEY.recipient.public, "age-secret-key-": KEY.secret, "blindpress-locked-key-": b"\x0a\1\1" + bytes(64)}


def case(rng: Random) -> Parts:
    match rng.randrange(10):
        case 0 | 1 | 2:
            return {"file": mutated(rng.choice(FILES), rng)}
        case 3 | 4:
            index, (content,) = forging.opened(rng.choice(STORED))
            return {"file": forging.sealed(index.header, b"", mutated(content, rng), 1, True)}
        case 5:
            return {"file": _stored(mutated(rng.choice(ARRAYS), rng), b"", rng)}
        case 6:
            return {"model": _stored(mutated(MODEL.to_bytes(), rng, [0, *range(20, 500, 20)]), MODEL.id, rng)}
        case 7:
            kind, data = rng.choice([*KEYS.items()])
            text = b"# a comment\r\n" + _key_line(kind, rng.choice([data, mutated(data, rng)])) + b"\n"
            return {"keys": rng.choice([text, mutated(text, rng)])}
    bodies = [rng.choice([body, mutated(body, rng)]) for body in rng.choices(ARRAYS, k=2)]
    return dict(zip(("dictionary", "signals"), bodies, strict=True))


def _stored(data: bytes, model_id: bytes, rng: Random) -> bytes:
    header = replace(forging.opened(STORED[0])[0].header, model_id=model_id)
    deflated, body = rng.choice([(False, data), (True, zlib.compress(data, 1, -15))])
    return forging.sealed(header, Preamble(Kind.KEPT_BYTES, deflated, size=len(data)).to_bytes(), body, 1, True)


def check(parts: Parts) -> None:
    rng = choices_for(parts)
    if blob := parts.get("file"):
        for use in (
            lambda: blindpress.info(blob),
            lambda: blindpress.compress(blob, threads=1, **rng.choice([{"psnr": 30}, {"max_bytes": 400}, {"bpp": 3}])),
            lambda: blindpress.rekey(blob, KEY, None, recipients=[KEY.recipient]),
            lambda: read_preamble(io.BytesIO(blob), KEY),
            lambda: blindpress.decrypt(blob, KEY, MODEL, salvage=True, threads=1),
        ):
            with suppress(blindpress.Error):
                use()
        blindpress.decrypt_file(blob, KEY, MODEL, threads=1)
    elif "model" in parts:
        blindpress.plain_vectors(open_model(io.BytesIO(parts["model"]), KEY, "model"))
    else:
        with tempfile.NamedTemporaryFile(buffering=0, prefix=f"{rng.getrandbits(64):x}") as file:
            file.write(parts.get("keys", parts.get("dictionary", b"")))
            _read(Path(file.name), parts, rng)


def _read(path: Path, parts: Parts, rng: Random) -> None:
    if "signals" in parts:
        limits = rng.choice([(2, None), (None, 0.1), (4, 0.0)])
        arrays.codes_for(parts["signals"], locate(path), *limits, rng.choice(["classic", "ols"]))
    elif rng.random() < 0.3:
        blindpress.encrypt(np.eye(2), None, recipients=blindpress.Recipient.load_all(path))
    else:
        blindpress.Key.load(path, "passphrase")
