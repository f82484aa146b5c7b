"""Writes a set of test vectors, by default the newest: python -m tests.vectors.write [FOLDER [THREADS]]"""

import argparse
import json
import shutil
import sys
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import blindpress
from blindpress.format.header import VERSION
from tests import phone_files as phones
from tests import second_reader as second
from tests.heics import by_x265
from tests.image_files import SRGB, XMP, camera_tags, chunk, dicom, noise, png, saved, tiff, with_thumbnail
from tests.jpegs import before_restarts, by_cjpeg, by_mozjpeg, by_pillow, with_late_height
from tests.pictures import photograph
from tests.vector_sets import built_in_digests, digest_of, vectors_in
from tests.vectors import write_archive
from tests.vectors.writer import Writer

NEWEST_SET = Path(__file__).with_name(str(VERSION))
RELEASED = 3  # Files in users' hands are in the formats up to this one.
RGB, GREY = photograph(27, 38, top=230, left=330), photograph(37, 45, grey=True, top=230, left=330)
SMALL, LARGER = RGB[:14, :19], photograph(44, 52)
DEEP = GREY[:21, :26].astype(np.uint16) * 16 + noise(21, 26) % 16
WIDE = photograph(3, 790, grey=True, top=60)  # two tiles
TITLE = chunk(b"tEXt", b"Title\0Harbour")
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


def arrays(w):
    w.both("rgb", RGB)
    w.both("rgb-psnr", RGB, tune="psnr")
    w.both("grey-visual", GREY, tune="visual")
    w.both("uint16-visual", SMALL * np.uint16(257), tune="visual")
    w.whole("rgb-large-blocks", np.array(Image.fromarray(SMALL[:5, :9]).resize((75, 41), Image.Resampling.BICUBIC)))
    w.whole("grey-large-blocks", np.array(Image.fromarray(GREY[:9, :9]).resize((141, 70), Image.Resampling.BICUBIC)))
    w.both("grey", GREY)
    w.both("int8", (GREY - 128).view(np.int8))
    w.both("uint16", DEEP)
    w.both("int16", np.dstack([DEEP, DEEP[::-1]]).astype(np.int16) * 9 - 20000)
    w.both("five-channels", np.dstack([SMALL, SMALL[::-1, :, :2]]))
    w.both("five-channels-visual", np.dstack([SMALL, SMALL[::-1, :, :2]]), tune="visual")
    w.both("frames", np.stack([SMALL, SMALL[::-1], np.zeros_like(SMALL)]))
    w.whole("most-rounds", noise(2, 4, 3, 16, dtype=np.uint16), tune="visual")
    w.both("two-tiles", WIDE)
    w.both("two-tiles-down", photograph(790, 2, top=0))
    w.both("bool", GREY > 120)
    w.whole("one-pixel", RGB[:1, :1])
    w.whole("channel-axis", GREY[:5, :7, None])
    w.whole("big-endian", DEEP[:5, :7].astype(">u2"))
    w.whole("noise", noise(9, 11, 3, dtype=np.uint16))
    w.whole("int64", GREY[:5, :7].astype(np.int64))
    w.whole("float", GREY[:5, :7] / 255)


def promises(w):
    """Marks with the post filter, bounds, and floors in each measure."""
    larger = photograph(40, 44, top=230, left=330)
    w.promised("filtered", second.shrink(w.encrypt(larger), 2), larger)
    w.promised("filtered-psnr", second.shrink(w.encrypt(larger, tune="psnr"), 2), larger)
    for name, source in {"rgb": RGB, "rgb-psnr": RGB, "two-tiles": WIDE}.items():
        w.promised(f"{name}-bounded", blindpress.compress(w.blobs[name], max_error=1), source)
    w.add_picture("uint16-past-a-bound", blindpress.compress(w.blobs["uint16"], max_bytes=len(w.blobs["uint16"]) - 1))
    for name, floor in {"psnr": 33, "quality": "quality=70", "error": "error=4"}.items():
        file = second.parse(blob := w.encrypt(RGB, floor=floor))
        count = next(n for n in range(1, 127) if file.taking(range(n)).meets_floor)
        w.promised(f"floor-{name}", second.shrink(blob, count), RGB)
        w.add(f"below-floor-{name}", second.shrink(blob, count - 1, filtered=False), error="DamagedError")
    w.add_picture("below-floor-preview", w.blobs["below-floor-psnr"], options={"preview": True})


def thumbnails(w):
    """Pictures of about the least size that has one. Only their last corner has detail, so that the files are small."""
    colour, options = np.full((257, 2563, 3), (90, 140, 200), np.uint8), {"region": [[232, 257], [2530, 2563]]}
    colour[-14:, -19:], colour[-9:, 765:773] = SMALL, 30
    deep = np.swapaxes(colour[..., 1], 0, 1).astype(np.int16) * 20 - 3000
    w.whole("thumbnail", colour)
    w.whole("thumbnail-int16", deep)
    w.whole("thumbnail-jpeg", by_pillow(colour, quality=90, optimize=True, progressive=True))
    for name in ("thumbnail", "thumbnail-jpeg"):
        w.add_picture(f"{name}-alone", second.shrink(w.blobs[name], 1, filtered=False), options=options)


def kept_bytes(w):
    """With and without a thumbnail, and with and without the layers that may be left out."""
    for name, source in {"png-kept": png(LARGER, TITLE), "png-kept-small": png(RGB, TITLE)}.items():
        w.both(name, source, keep_bytes=True, contains="Harbour")
        w.add(f"{name}-verbatim", second.verbatim(w.blobs[name]), **{"bytes": w.manifest[name]["bytes"]})
    w.whole("png-kept-alone", png(SMALL), keep_bytes=True, floor="whole")
    w.both("pnm-deflated", b"P2 45 37 255\n" + " ".join(map(str, GREY.ravel())).encode())
    file = second.parse(w.blobs["png-kept"])
    for name, count in {"part-of-the-middle": file.kept[1] - 1, "no-thumbnail": 0}.items():
        w.add(f"kept-bytes-after-{name}", file.taking([*range(count), -1]).to_bytes(), error="DamagedError")


def wrappers(w):
    pages = np.stack([DEEP, DEEP[::-1]])
    w.both("bmp", saved(RGB, "BMP"))
    w.both("dicom", dicom(pages.astype(np.int16) - 1024), floor="none", contains="Doe^Jo")
    flagged = DEEP | np.uint16(0x8000) * (DEEP > 2000)
    w.whole("dicom-high-bits", dicom(DEEP, bits=12).replace(DEEP.tobytes(), flagged.tobytes()))
    w.whole("tiff-tiles", tiff(DEEP, tile=(16, 16), byteorder=">", description="Harbour " * 9))
    w.whole("tiff-thumbnail", with_thumbnail(RGB, compression="lzw"), samples=RGB)


def files(w):
    rgba = np.dstack([RGB, np.where(RGB[..., 1] > 90, 255, 0).astype(np.uint8)])
    turned = chunk(b"eXIf", camera_tags(6).tobytes()[6:])
    w.both("png", png(rgba, turned, TITLE), samples=np.rot90(rgba, -1), contains="Harbour")
    pages = np.stack([DEEP, DEEP[::-1]])
    w.both("tiff-pages", tiff(*pages, description="Harbour", compression="lzw"), samples=pages, contains="Harbour")
    w.whole("verbatim", noise(300).tobytes())
    w.whole("verbatim-deflated", b"Harbour, 2019. " * 100_000)
    w.whole("verbatim-empty", b"")


def fields(w):
    """The rest of the metadata's fields and the preamble's, some of them written by hand."""
    w.both("tiff-inverted", tiff(LARGER[..., 1] * np.uint16(16), photometric="miniswhite", bitspersample=12))
    rgba = np.dstack([SMALL // 2, SMALL[..., 0] | 128])
    w.both("tiff-premultiplied", tiff(rgba, photometric="rgb", extrasamples=["assocalpha"]), samples=rgba)
    w.both("tiff-lab", tiff(SMALL, photometric="cielab"), samples=SMALL ^ np.uint8([0, 128, 128]))
    w.both("webp", saved(LARGER, "WEBP", lossless=True, icc_profile=SRGB, xmp=XMP), contains="Harbour")
    w.both("dicom-padding", dicom(np.where(DEEP < 900, 0, DEEP), PixelPaddingValue=0), floor="none")

    def described(blob, metadata):
        old = second.read(blob, w.key.secret)
        return w.resealed(blob, lambda _: b"\x08" + second.varint(len(metadata)) + metadata + old.stream[0])

    whole, expected = w.blobs["grey"], digest_of(GREY)
    w.add("later-source-and-field", described(whole, b"\x3f\x7d\x03new\x7e\x07"), samples=expected)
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
    field = b"\0" + second.varint(32768 + 7) + bytes([3, len(mask)]) + mask
    w.add_picture("mask-coarse", described(w.blobs["grey-shrunk"], b"\x01\x15" + bytes([len(field)]) + field))
    named = w.resealed(whole, lambda content: b"\x60\x0b\x07a/b.png" + content[1:])
    w.add("name-and-early-time", named, samples=expected)


def jpegs(w):
    pixels, flipped = photograph(35, 50), Image.fromarray(RGB[::-1])
    w.both("jpeg", by_pillow(pixels, quality=90, exif=camera_tags(6).tobytes(), xmp=XMP), contains="Harbour")
    w.both("jpeg-fine", by_pillow(photograph(48, 64, top=230, left=330), quality=98))
    w.both("jpeg-psnr", by_pillow(pixels, quality=90), tune="psnr")
    w.both("jpeg-grey-visual", by_pillow(GREY, quality=90), tune="visual")
    irregular = before_restarts(with_late_height(by_pillow(RGB, restart_marker_blocks=2), 0), b"\0\xff")
    w.whole("jpeg-irregular", irregular[:-2] + b"\xff\x34 a video for an end marker")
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


def heics(w):
    """With each of the tools that phones use. A smaller one would be kept as bytes."""
    pixels = photograph(136, 200)
    turned = {"exif": camera_tags(6).tobytes(), "xmp": XMP}
    tools = "tskip=1 rdoq-level=2 signhide=1 tu-intra-depth=3 ctu=64 qg-size=8 scaling-list=default wpp=1"
    video_range = {"matrix_coefficients": 1, "full_range_flag": 0, "thumbnails": [64], "xmp": XMP}
    w.both("heic-grid", by_x265(pixels, tile_size=128, **turned), contains="Harbour")
    w.whole("heic-tools", by_x265(photograph(135, 201), tools))
    w.whole("heic-grey-slices", by_x265(pixels[..., 1], "slices=2 ctu=16"))
    w.whole("heic-floor-whole", by_x265(pixels, **video_range), floor="whole")
    w.whole("heic-two-views", phones.plain_heic(pixels[:64, :96], pixels[:64, 8:104]))


def attachments(w):
    """Each role, and each form of a gain map."""
    small = {"height": 32, "width": 48}
    larger = {"height": 96, "width": 128}
    moving = phones.ultra_hdr(1, 'GCamera:MotionPhoto="1"', **small) + phones.video(40)
    w.both("attached-jpeg", moving, contains="Timbuktu")
    w.manifest["attached-jpeg-shrunk"]["stops"] = 2
    apple = phones.heic(auxiliary=[phones.APPLES_MAP], exif=phones.tags(apple=(1.5, 0.005)), **larger)
    w.both("heic-apples-map", apple)
    w.manifest["heic-apples-map-shrunk"]["stops"] = 2.65
    video = phones.box(b"mpvd", phones.video(40))
    samsung = phones.heic(auxiliary=[phones.SAMSUNGS_MAP], iso=phones.iso_parameters(2.3), trailer=video, **larger)
    w.both("heic-samsungs-map", samsung, contains="Timbuktu")
    w.manifest["heic-samsungs-map-shrunk"]["stops"] = 2.3

    file = second.parse(w.blobs["attached-jpeg-shrunk"])
    detached = replace(file, attachments=b"").to_bytes()
    w.add("attachments-dropped", detached, error="DamagedError")
    w.add_picture("attachments-dropped-preview", detached, options={"preview": True})
    w.add("attachments-changed", _flipped(file.to_bytes(), -1), error="DamagedError")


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
    w.both("atoms-kept", png(LARGER), "atoms", keep_bytes=True)
    w.both("codewords-visual", RGB, "codewords", tune="visual")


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
    blob, shared, stored = (
        second.shrink(w.blobs["grey"], 4, filtered=False),
        w.blobs["two-slots-owner"],
        w.blobs["verbatim"],
    )
    file, twin = second.parse(blob), second.parse(w.encrypt(GREY))
    header, grades, (a, b, c, d) = file.header, file.grades, file.layers
    floored, bounded, jpeg = w.blobs["below-floor-psnr"], second.parse(w.blobs["rgb-bounded"]), w.blobs["jpeg-psnr"]
    order_at = -len(second.read(jpeg, w.key.secret).stream[0])

    def regraded(file, **changes):
        return replace(file, grades=[*file.grades[:-1], file.grades[-1]._replace(**changes)]).to_bytes()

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
            "flipped-bit": _flipped(blob, -17),
            "swapped-layers": replace(file, layers=[a, c, b, d]).to_bytes(),
            "repeated-layer": replace(file, layers=[a, b, b, d]).to_bytes(),
            "foreign-layer": replace(file, layers=[a, b, twin.layers[2], d]).to_bytes(),
            "raised-mark": regraded(file, mark=254),
            "falling-marks": replace(file, grades=grades[::-1]).to_bytes(),
            "raised-quality": regraded(bounded, estimates=b"\x63\xff"),
            "lowered-bound": regraded(bounded, bound=0),
            "dropped-bound": regraded(bounded, bound=None),
            "filtered-with-a-bound": replace(bounded, filtered=True).to_bytes(),
            "unknown-measure": blob[:8] + b"\x31" + blob[9:],
            "unknown-order": w.resealed(jpeg, lambda content: content[:order_at] + b"\x10" + content[order_at + 1 :]),
            "kept-bytes-unannounced": w.resealed(blob, lambda content: b"\x11\x09" + content[1:]),
            "verbatim-wrong-size": w.resealed(stored, lambda content: content + b"\0"),
            "verbatim-bad-deflate": w.resealed(stored, lambda content: b"\x12\x09\xff\xff"),
            "bad-metadata": w.resealed(blob, lambda content: b"\x08\x03\x01\x0c\x09" + content[1:]),
        },
        "WrongKeyError": {
            "changed-version": stored[:2] + b"\1" + stored[3:],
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
            "unknown-kind": w.resealed(stored, lambda content: b"\x07\x7f" + content[1:]),
        },
    }
    for error, blobs in by_error.items():
        for name, bad in blobs.items():
            w.add(name, bad, error=error)
    w.add("wrong-key", blob, key="other.key", error="WrongKeyError")
    w.add("wrong-passphrase", blob, key="locked.key", passphrase="creme brulee", error="WrongKeyError")
    w.add("wrong-model", w.blobs["atoms"], "codewords", error="ModelError")
    w.add("scrambled-bad-crc", _flipped(w.blobs["unitary-shrunk"], -9), "unitary", error="DamagedError")
    w.add("scrambled-changed", replace(uncoded, layers=[changed]).to_bytes(), "unitary", error="DamagedError")
    w.promised("flipped-bit-salvage", w.blobs["flipped-bit"], GREY, options={"salvage": True})
    w.manifest["flipped-bit-salvage"]["psnr"] = grades[2].mark / 2 - 3


def write(folder, threads=None):
    writer = Writer(folder, threads)
    for part in arrays, promises, thumbnails, files, kept_bytes, wrappers, fields, jpegs, heics, attachments, models:
        part(writer)
    for part in slots, post_quantum, failures:
        part(writer)
    write_archive.write(folder / "archives")
    lines = [f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in writer.manifest.items()]
    (folder / "manifest.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (folder / "built-in.json").write_text(json.dumps(built_in_digests(), indent=1) + "\n")
    for vector in vectors_in(folder):
        vector.check()


def write_safely(folder, threads=None):
    """Only the set of a format that is not yet released is replaced, and only by one that has passed its checks."""
    if folder.exists() and not (VERSION > RELEASED and folder.resolve() == NEWEST_SET.resolve()):
        sys.exit(f"{folder} exists, and a released set never changes: give a new folder")
    with tempfile.TemporaryDirectory() as work:
        write(new := Path(work) / "set", threads)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.move(new, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, nargs="?", default=NEWEST_SET)
    parser.add_argument("threads", type=int, nargs="?")
    write_safely(**vars(parser.parse_args()))
