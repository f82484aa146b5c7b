"""The runtime of `make reader`, in Chromium. There, integers have 32 bits, and no Numba can step in."""

import hashlib
import io
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from browsers import needs_chromium
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from image_files import builtin_profile, camera_tags, opened
from jpegs import by_pillow
from pictures import photograph, psnr
from runtimes import worker_in
from vector_sets import SETS, vectors_in

import blindpress

pytestmark = [pytest.mark.slow, needs_chromium]
ROOT = Path(__file__).parents[2]
VECTORS = [vector for vector in vectors_in(*SETS) if not vector.model]
# Only their pictures are checked: to write a file of them, `decrypt_file` decodes a gain map that is itself a HEIC.
NEED_LIBHEIF = ("heic-apples-map-shrunk", "heic-samsungs-map-shrunk")


@pytest.fixture(scope="module")
def site(reader, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(reader, site / "reader")
    return site


def send(worker, site, files):
    """Into the worker's own folder."""
    name = f"{len(list(site.iterdir()))}.zip"
    with zipfile.ZipFile(site / name, "w") as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    worker.ask("unpack", name)


@pytest.fixture(scope="module")
def worker(launched, site):
    with worker_in(launched, site) as worker:
        worker.ask("addImageFiles")
        paths = [ROOT / "tests/vector_sets.py", *filter(Path.is_file, (ROOT / "tests/vectors").rglob("*"))]
        send(worker, site, {path.relative_to(ROOT / "tests").as_posix(): path.read_bytes() for path in paths})
        worker.ask("run", "import blindpress, dataclasses, numpy as np; from pathlib import Path; import vector_sets")
        worker.ask("run", "vectors = {(v.folder.name, v.name): v for v in vector_sets.vectors_in(*vector_sets.SETS)}")
        yield worker


def array_from(worker, expression):
    worker.ask("run", f"import io; saved = io.BytesIO(); np.save(saved, {expression})")
    return np.load(io.BytesIO(bytes.fromhex(worker.value_of("saved.getvalue().hex()"))))


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: f"{vector.folder.name}/{vector.name}")
def test_a_vector_gives_what_its_manifest_says(worker, vector):
    chosen = f"vectors[{(vector.folder.name, vector.name)}]"
    if vector.name in NEED_LIBHEIF:
        chosen = f"dataclasses.replace({chosen}, contains=None, stops=None)"
    worker.ask("run", f"{chosen}.check()")


def test_a_wrong_result_would_be_noticed(worker):
    with pytest.raises(AssertionError, match="AssertionError: jpeg"):
        worker.ask("run", "dataclasses.replace(vectors['2', 'jpeg'], bytes='0').check()")


NOISE = np.random.default_rng(1).integers(-(2**15), 2**15, (256, 2560), np.int16)
LARGE = {
    "photograph": photograph(300, 2600),
    "deep": photograph(260, 2560).astype(np.uint16) * 257,
    "extremes": np.where(NOISE > 0, 32767, -32768).astype(np.int16).repeat(8, 0).repeat(8, 1)[:256, :2560],
    "noise": NOISE,
    "a.jpg": by_pillow(photograph(300, 2600), quality=90),
    "coarse.jpg": by_pillow(np.dstack([NOISE > 0] * 3).astype(np.uint8) * 255, quality=5, progressive=True),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_picture_is_drawn_as_it_is_natively(worker, site, key, tmp_path, name):
    """Vectors are small, and a sum that passes 32 bits may need a large picture."""
    source = LARGE[name]
    if isinstance(source, bytes):
        source = tmp_path / name
        source.write_bytes(LARGE[name])
    whole = blindpress.encrypt(source, key)
    shrunk = blindpress.compress(whole, max_bytes=len(whole) // 2)
    send(worker, site, {"whole": whole, "shrunk": shrunk, "key": key.to_text()})
    worker.ask("run", "key = blindpress.Key.load('key'); read = lambda name: Path(name).read_bytes()")
    if isinstance(source, Path):
        assert worker.value_of("blindpress.decrypt_file(read('whole'), key).hex()") == LARGE[name].hex()
    else:
        assert np.array_equal(array_from(worker, "blindpress.decrypt(read('whole'), key)"), source)
    for fit in (None, 256, 1600):
        theirs = array_from(worker, f"blindpress.decrypt(read('shrunk'), key, fit={fit})")
        ours = blindpress.decrypt(shrunk, key, fit=fit)
        assert (theirs.dtype, theirs.shape) == (ours.dtype, ours.shape)
        assert np.abs(theirs.astype(int) - ours).max() <= 256 ** (ours.itemsize - 1)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_shrunk_photograph_is_saved_as_a_jpeg_with_its_tags(worker, site, key, encrypt_bytes, mode):
    tags = {"exif": camera_tags(), "xmp": b"<x:xmpmeta xmlns:x='adobe:ns:meta/'/>", "dpi": (300, 300), "comment": b"Hi"}
    profile = {"icc_profile": builtin_profile("sRGB")} if mode == "RGB" else {}
    source = by_pillow(photograph(200, 300), mode, quality=92, **tags, **profile)
    shrunk = blindpress.compress(encrypt_bytes(source), psnr=34)
    send(worker, site, {"shrunk": shrunk, "key": key.to_text()})
    call = "blindpress.decrypt_file(Path('shrunk').read_bytes(), blindpress.Key.load('key'))"
    data = bytes.fromhex(worker.value_of(f"{call}.hex()"))
    theirs, ours = opened(data), opened(blindpress.decrypt_file(shrunk, key))
    assert (theirs.format, theirs.mode) == ("JPEG", mode) and len(data) <= len(source)
    assert psnr(blindpress.decrypt(shrunk, key), theirs) > 40
    for name in (*tags, *profile):
        assert theirs.info[name] == ours.info[name]


def test_signatures_are_checked_as_cryptography_checks_them(worker):
    secret, digest = bytes(range(32)), hashlib.sha256(b"record").digest()
    signer = Ed25519PrivateKey.from_private_bytes(secret)
    author, signature = signer.public_key().public_bytes_raw(), signer.sign(digest)
    worker.ask("run", "from blindpress.crypto.archive_keys import Ed25519PrivateKey, is_signed")
    derived = worker.value_of(f"Ed25519PrivateKey.from_private_bytes({secret}).public_key().public_bytes_raw().hex()")
    assert derived == author.hex()
    cases = [(author, signature, b"record"), (author, signature, b"other"), (b"\xff" * 32, signature, b"record")]
    cases += [(author, signature[:-1], b"record"), (author, bytes(64), b"record")]
    assert worker.value_of(f"[is_signed(*case) for case in {cases}]") == [True, False, False, False, False]


@pytest.mark.parametrize("post_quantum", [False, True])
def test_a_key_has_the_same_public_key(worker, post_quantum):
    key = blindpress.Key.generate(post_quantum=post_quantum)
    assert worker.value_of(f"str(blindpress.Key.parse({key.to_text()!r}).recipient)") == str(key.recipient)


def test_every_package_is_pinned_by_its_hash_and_names_no_registry():
    lock = (ROOT / "reader/package-lock.json").read_text()
    assert '"resolved"' not in lock and lock.count('"integrity"') == len(re.findall('"node_modules/.*": {', lock))
