"""Writes a new set of test vectors: python -m tests.vectors.write FOLDER [THREADS] [--only PART]"""

import argparse
import hashlib
import json
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import blindpress
from blindpress.codec.models.builtin import builtin_model
from tests import second_reader as second
from tests.image_files import SRGB, XMP, camera_tags, chunk, dicom, noise, png, saved, tiff
from tests.jpegs import by_cjpeg, by_mozjpeg, by_pillow
from tests.pictures import photograph
from tests.vector_sets import digest_of, vectors_in

RGB, GREY = photograph(27, 38, top=230, left=330), photograph(37, 45, grey=True, top=230, left=330)
SMALL = RGB[:14, :19]
DEEP = GREY[:21, :26].astype(np.uint16) * 16 + noise(21, 26) % 16
WIDE = photograph(3, 790, grey=True, top=60)  # two tiles
TITLE = chunk(b"tEXt", b"Title\0Harbour")
LESSON = [photograph(24, 32, top=100 + 7 * n, left=200 + 5 * n) for n in range(12)]
ATOMS, CODEWORDS = {"patch": 4, "atoms": 24}, {"patch": 4, "codewords": 12}
MODELS = {
    "unitary": {"scheme": "unitary", **ATOMS},
    "unitary-two-groups": {"scheme": "unitary", "patch": 5, "atoms": 70},
    "projection": {"scheme": "projection", **CODEWORDS},
    "projection-paper": {"scheme": "projection", "patch": 4, "codewords": [12, 8, 5]},
    **{
        f"dct-sign-{name}": {"scheme": "dct-sign", "variant": name, **CODEWORDS} for name in ("image", "shared", "each")
    },
    "examples": {"stages": "examples,planes,exact"},
    "atoms": {"stages": "atoms,exact", **ATOMS},
    "codewords": {"stages": "codewords,planes,exact", **CODEWORDS},
}


class Writer:
    def __init__(self, folder, threads):
        folder.mkdir(parents=True)
        self.folder, self.threads, self.manifest, self.blobs, self.models = folder, threads, {}, {}, {None: None}
        self.key, self.other = blindpress.Key.generate(), blindpress.Key.generate()
        self.key.save(folder / "owner.key")
        self.key.save(folder / "locked.key", "crème brûlée")
        self.other.save(folder / "other.key")

    def add(self, name, blob, model=None, **entry):
        """Entries for the same bytes share a file."""
        first = next((other for other, data in self.blobs.items() if data == blob), name)
        (self.folder / f"{first}.bp").write_bytes(blob)
        self.blobs[name] = blob
        self.manifest[name] = {"file": f"{first}.bp", **({"model": f"{model}.bpmodel"} if model else {}), **entry}

    def add_picture(self, name, blob, model=None, **entry):
        pixels = blindpress.decrypt(blob, self.key, self.models[model], **entry.get("options", {}))
        np.save(self.folder / f"{name}.npy", pixels)
        self.add(name, blob, model, picture=f"{name}.npy", **entry)

    def encrypt(self, source, model=None, **options):
        options = {"key": self.key, "model": self.models[model], "threads": self.threads, **options}
        if isinstance(source, np.ndarray):
            return blindpress.encrypt(source, **options)
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(source)
            return blindpress.encrypt(file.name, **options)

    def whole(self, name, source, model=None, samples=None, contains=None, **options):
        """A file must give its bytes back, unless its `samples` are given."""
        samples = source if isinstance(source, np.ndarray) else samples
        entry = {"bytes": hashlib.sha256(source).hexdigest()} if samples is None else {"samples": digest_of(samples)}
        self.add(name, self.encrypt(source, model, **options), model, **entry, **_present(contains=contains))
        return self.blobs[name]

    def both(self, name, source, model=None, samples=None, contains=None, **options):
        """Whole, and shrunk to about two thirds of its lossy layers."""
        blob = self.whole(name, source, model, samples, contains, **options)
        file = second.parse(blob)
        if file.scheme:
            small = blindpress.compress(blob, max_bytes=620, model=self.models[model], threads=self.threads)
        else:
            small = second.shrink(blob, len(file.marks) * 2 // 3)
        self.add_picture(f"{name}-shrunk", small, model, **_present(contains=contains))

    def train(self, name, **choices):
        """A sealed model holds the built-in one's large tables. Here they repeat their start, and so deflate well."""
        model = blindpress.train(LESSON, threads=self.threads, **choices)
        repeating = {
            name: np.resize(array.ravel()[:500], array.shape)
            for name, array in model.arrays.items()
            if name in builtin_model().arrays
        }
        self.models[name] = replace(model, arrays={**model.arrays, **repeating})
        blindpress.save_model(self.models[name], self.folder / f"{name}.bpmodel", self.key)

    def resealed(self, blob, change):
        """With the first layer's content changed by someone who has the key."""
        file, secret = second.parse(blob), self.key.secret
        content = change(second.unseal(file, secret)[0])
        first = second.layer_cipher(file, secret).encrypt(bytes(11) + b"\1", content, bytes(file.marks[:1]))
        return second.assemble(file.header, file.marks, [first, *file.layers[1:]])


def _present(**fields):
    return {name: value for name, value in fields.items() if value}


def arrays(w):
    w.both("rgb", RGB)
    larger = photograph(64, 70, top=230, left=330)
    w.add_picture("rgb-filtered", second.shrink(w.encrypt(larger), 1))
    w.add_picture("uint16-filtered", second.shrink(w.encrypt(larger[..., 1] * np.uint16(257)), 2))
    w.whole("grey-large-blocks", np.array(Image.fromarray(GREY[:9, :9]).resize((141, 70), Image.Resampling.BICUBIC)))
    w.both("grey", GREY)
    w.both("int8", (GREY - 128).view(np.int8))
    w.both("uint16", DEEP)
    w.both("int16", np.dstack([DEEP, DEEP[::-1]]).astype(np.int16) * 9 - 20000)
    w.both("five-channels", np.dstack([SMALL, SMALL[::-1, :, :2]]))
    w.both("two-tiles", WIDE)
    w.both("two-tiles-down", photograph(790, 2, top=0))
    w.both("bool", GREY > 120)
    w.whole("one-pixel", RGB[:1, :1])
    w.whole("channel-axis", GREY[:5, :7, None])
    w.whole("big-endian", DEEP[:5, :7].astype(">u2"))
    w.whole("noise", noise(9, 11, 3, dtype=np.uint16))
    w.whole("int64", GREY[:5, :7].astype(np.int64))
    w.whole("float", GREY[:5, :7] / 255)


def files(w):
    rgba = np.dstack([RGB, np.where(RGB[..., 1] > 90, 255, 0).astype(np.uint8)])
    turned = chunk(b"eXIf", camera_tags(6).tobytes()[6:])
    w.both("png", png(rgba, turned, TITLE), samples=np.rot90(rgba, -1), contains="Harbour")
    w.both("png-kept", png(RGB, TITLE), keep_bytes=True, contains="Harbour")
    pages = np.stack([DEEP, DEEP[::-1]])
    w.both("tiff-pages", tiff(*pages, description="Harbour"), samples=pages, contains="Harbour")
    w.both("bmp", saved(GREY, "BMP"))
    w.both("dicom", dicom(pages.astype(np.int16) - 1024), floor="none", contains="Doe^Jo")
    w.whole("stored", noise(300).tobytes())
    w.whole("stored-deflated", b"Harbour, 2019. " * 100_000)
    w.whole("stored-empty", b"")


def fields(w):
    """The rest of the metadata's fields and the preamble's, some of them written by hand."""
    w.both("tiff-inverted", tiff(DEEP, photometric="miniswhite", bitspersample=12))
    rgba = np.dstack([SMALL // 2, SMALL[..., 0] | 128])
    w.both("tiff-premultiplied", tiff(rgba, photometric="rgb", extrasamples=["assocalpha"]), samples=rgba)
    w.both("tiff-lab", tiff(SMALL, photometric="cielab"), samples=SMALL ^ np.uint8([0, 128, 128]))
    w.both("webp", saved(RGB, "WEBP", lossless=True, icc_profile=SRGB, xmp=XMP), contains="Harbour")
    w.both("dicom-padding", dicom(np.where(DEEP < 900, 0, DEEP), PixelPaddingValue=0), floor="none")

    def described(blob, metadata):
        old = second.read(blob, w.key.secret)
        return w.resealed(blob, lambda _: b"\x08" + second.varint(len(metadata)) + metadata + old.stream[0])

    whole, expected = w.blobs["grey"], digest_of(GREY)
    w.add("later-source-and-field", described(whole, b"\x3f\x41\x03new\x42\x07"), samples=expected)
    w.add("unknown-field", described(whole, b"\x01\x3e\x07"), error="DamagedError")
    w.add("page-cropped", described(whole, b"\x01\x02\x09\x04\x0b\x0c\x05"), samples=digest_of(GREY[:9, :11].T))
    w.add(
        "page-grey",
        described(w.blobs["rgb"], b"\x01\x06\x01\x08\x00"),
        samples=digest_of(np.uint8((RGB.sum(2) + 1) // 3)),
    )
    w.add("page-two-channels", described(w.blobs["rgb"], b"\x01\x06\x02\x08\x00"), samples=digest_of(RGB[..., :2]))
    narrowed = described(w.encrypt(GREY + np.uint16(90)), b"\x01\x17\x03|u1")
    w.add("page-narrowed", narrowed, samples=digest_of(np.minimum(GREY, 165) + 90))
    mask = zlib.compress(bytes([0xA0, 0, 0x60, 0, 0xC4]), wbits=-15)
    pin = b"\0" + second.varint(32768 + 7) + bytes([3, len(mask)]) + mask
    w.add_picture("pin-coarse", described(w.blobs["grey-shrunk"], b"\x01\x15" + bytes([len(pin)]) + pin))
    named = w.resealed(whole, lambda content: b"\x60\x0b\x07a/b.png" + content[1:])
    w.add("name-and-early-time", named, samples=expected)


def jpegs(w):
    pixels, flipped = photograph(35, 50), Image.fromarray(RGB[::-1])
    w.both("jpeg", by_pillow(pixels, quality=90, exif=camera_tags(6).tobytes(), xmp=XMP), contains="Harbour")
    w.both("jpeg-progressive", by_mozjpeg(pixels, Q=90, interlace=True, optimize_scans=True))
    w.both("jpeg-restarts", by_pillow(pixels, quality=90, subsampling=1, restart_marker_blocks=3))
    w.both("jpeg-two-tiles", by_pillow(WIDE, quality=85, optimize=True))
    w.both("jpeg-cmyk", cmyk := by_pillow(RGB, "CMYK", quality=85))
    w.both("jpeg-appended", by_pillow(pixels, quality=90) + by_pillow(GREY[:20, :20]) + b"a video")
    w.both("jpeg-two-images", saved(RGB, "MPO", quality=90, save_all=True, append_images=[flipped]))
    w.both("jpeg-large", by_pillow(photograph(136, 270, grey=True), quality=12, optimize=True))
    w.both("jpeg-narrow-two-tiles", by_pillow(photograph(790, 3, top=0), quality=50))
    w.both("jpeg-rgb-deep-steps", by_pillow(RGB, keep_rgb=True, subsampling=0, qtables=[[4] * 60 + [300] * 4]))
    w.both("jpeg-ycck", cmyk.replace(b"Adobe\0d" + bytes(5), b"Adobe\0d" + bytes(4) + b"\2"))
    with tempfile.NamedTemporaryFile(buffering=0) as script:
        script.write(b"0; 1 2;")
        for sampling in ("4x2", "2x2,2x1,1x2", "1x1,2x2,1x1"):
            source = by_cjpeg(pixels, "-quality", "90", "-sample", sampling, "-scans", script.name)
            w.both(f"jpeg-{sampling.replace(',', '-')}", source)
    stripes = np.tile(np.uint8([0, 255, 255, 255, 0, 255, 0, 0]), (136, 20))
    stripes[:8] = 0  # libjpeg ends the last scan's runs when its buffer is full, and the first is the longest.
    w.whole("jpeg-breaks", by_pillow(stripes, progressive=True, quality=95))
    w.whole("jpeg-padded", by_pillow(np.full((8, 8), 128, np.uint8))[:-3] + b"\x28\xff\xd9")


def models(w):
    for name, choices in MODELS.items():
        w.train(name, **choices)
        w.both(name, SMALL if "scheme" in choices else photograph(24, 32, top=130), name)
    w.both("examples-other-shape", GREY, "examples")
    w.both("unitary-uint16", DEEP, "unitary", embed_model=False)
    for name in ("unitary", "projection"):
        w.add_picture(f"{name}-two-atoms", blindpress.compress(w.blobs[name], atoms=2, threads=w.threads), name)
    for name in ("atoms", "codewords"):  # These streams reach the bit that ends them.
        w.whole(f"{name}-ended", photograph(12, 16), name)
    w.whole("examples-black", np.zeros((24, 32, 3), np.uint8), "examples")
    w.both("unitary-int16", np.dstack([DEEP, DEEP[::-1]]).astype(np.int16)[:12, :16] * 9 - 20000, "unitary")
    w.both("projection-far-from-zero", (DEEP[:12, :16] // 16).astype(np.int16) - 9000, "projection")
    pages = np.stack([GREY[:12, :16], GREY[20:32, :16]])
    w.both("dct-sign-pages", tiff(*pages), "dct-sign-image", samples=pages)
    w.both("unitary-kept", saved(GREY[:16, :20], "BMP"), "unitary")


def slots(w):
    expected = {"samples": digest_of(RGB[:4, :4])}
    shared = w.encrypt(RGB[:4, :4], recipients=[w.other.recipient])
    w.add("two-slots-owner", shared, **expected)
    w.add("two-slots-other", shared, key="other.key", **expected)
    w.add("locked-key", shared, key="locked.key", passphrase="crème brûlée", **expected)
    w.add("public-key", w.encrypt(RGB[:4, :4], key=None, recipients=[w.other.recipient]), key="other.key", **expected)
    w.add(
        "two-public-keys", w.encrypt(RGB[:4, :4], key=None, recipients=[w.other.recipient, w.key.recipient]), **expected
    )


def post_quantum(w):
    key, other = (blindpress.Key.generate(post_quantum=True) for _ in range(2))
    key.save(w.folder / "pq.key")
    key.save(w.folder / "pq-locked.key", "crème brûlée")
    other.save(w.folder / "pq-other.key")
    expected = {"samples": digest_of(RGB[:4, :4])}
    alone = w.encrypt(RGB[:4, :4], key=None, recipients=[key.recipient])
    shared = w.encrypt(RGB[:4, :4], recipients=[key.recipient, other.recipient])
    w.add("pq", alone, key="pq.key", **expected)
    w.add("pq-locked", alone, key="pq-locked.key", passphrase="crème brûlée", **expected)
    w.add("pq-owner", w.encrypt(RGB[:4, :4], key=key), key="pq.key", **expected)
    w.add("pq-shared-owner", shared, **expected)
    w.add("pq-shared-other", shared, key="pq-other.key", **expected)
    w.add("pq-wrong-key", alone, key="pq-other.key", error="WrongKeyError")
    w.add("pq-wrong-kind", shared, key="other.key", error="WrongKeyError")
    end = len(second.parse(alone).header)
    for half, before_end in (("ml-kem", 1000), ("x25519", 60)):
        w.add(f"pq-changed-{half}", _flipped(alone, end - before_end), key="pq.key", error="WrongKeyError")


def _flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def failures(w):
    blob, shared, stored = second.shrink(w.blobs["grey"], 4), w.blobs["two-slots-owner"], w.blobs["stored"]
    file, twin = second.parse(blob), second.parse(w.encrypt(GREY))
    header, marks, (a, b, c, d) = file.header, file.marks, file.layers
    floored = second.shrink(w.encrypt(RGB, floor=40), 2)
    uncoded = second.parse(w.blobs["unitary"])
    start = 1 + uncoded.layers[0][0]
    changed = _flipped(uncoded.layers[0][start:-4], 400)
    changed = uncoded.layers[0][:start] + changed + zlib.crc32(b"\0\xff" + changed).to_bytes(4, "little")
    by_error = {
        "DamagedError": {
            "not-ours": b"GIF89a",
            "cut-short": blob[:-1],
            "cut-between-layers": blob[: -len(d)],
            "bytes-after": blob + b"\0",
            "no-layers": header + b"\0\0",
            "long-varint": blob[:4] + b"\x81\0" + blob[5:],
            "flipped-bit": _flipped(blob, -20),
            "swapped-layers": second.assemble(header, marks, [a, c, b, d]),
            "repeated-layer": second.assemble(header, marks, [a, b, b, d]),
            "foreign-layer": second.assemble(header, marks, [a, b, twin.layers[2], d]),
            "raised-mark": second.assemble(header, [*marks[:3], 255], file.layers),
            "falling-marks": second.assemble(header, marks[::-1], file.layers),
            "below-floor": floored,
            "stored-wrong-size": w.resealed(stored, lambda content: content + b"\0"),
            "stored-bad-deflate": w.resealed(stored, lambda content: b"\x12\x09\xff\xff"),
            "bad-metadata": w.resealed(blob, lambda content: b"\x08\x03\x01\x0c\x09" + content[1:]),
        },
        "WrongKeyError": {
            "changed-shape": _flipped(blob, 5),
            "lowered-floor": floored[:10] + b"\0" + floored[11:],
            "changed-commitment": _flipped(shared, len(second.parse(shared).header) - 1),
            "changed-first-layer": _flipped(stored, -1),
        },
        "LimitError": {
            "too-many-pixels": blob[:5] + second.varint(30_000) * 2 + blob[7:],
            "too-many-layers": header + b"\x80" + bytes(300),
        },
        "ModelError": {"missing-model": w.blobs["atoms"]},
        "Error": {
            "unknown-version": blob[:2] + b"\xff" + blob[3:],
            "unknown-scheme": blob[:3] + b"\xf1" + blob[4:],
            "unknown-slot": blob[:12] + b"\xff" + blob[13:],
            "unknown-ending": w.resealed(stored, lambda content: b"\x07" + content[1:]),
            "unknown-preamble": w.resealed(stored, lambda content: b"\x80" + content[1:]),
        },
    }
    for error, blobs in by_error.items():
        for name, bad in blobs.items():
            w.add(name, bad, error=error)
    w.add("wrong-key", blob, key="other.key", error="WrongKeyError")
    w.add("wrong-passphrase", blob, key="locked.key", passphrase="creme brulee", error="WrongKeyError")
    w.add("wrong-model", w.blobs["atoms"], "codewords", error="ModelError")
    w.add("scrambled-bad-crc", _flipped(w.blobs["unitary-shrunk"], -9), "unitary", error="DamagedError")
    w.add("scrambled-changed", second.assemble(uncoded.header, [255], [changed]), "unitary", error="DamagedError")
    w.add_picture("below-floor-preview", floored, options={"preview": True})
    w.add_picture("flipped-bit-salvage", w.blobs["flipped-bit"], options={"salvage": True})


PARTS = {part.__name__: part for part in (arrays, files, fields, jpegs, models, slots, post_quantum, failures)}


def write(folder, threads=None, only=None):
    writer = Writer(folder, threads)
    for name in [only] if only else PARTS:
        PARTS[name](writer)
    lines = [f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in writer.manifest.items()]
    (folder / "manifest.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for vector in vectors_in(folder):
        vector.check()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("threads", type=int, nargs="?")
    parser.add_argument("--only", choices=PARTS)
    write(**vars(parser.parse_args()))
