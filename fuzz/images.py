"""Image files, and the metadata that is sealed beside their samples."""

import struct
import zlib
from contextlib import suppress
from random import Random

import imagecodecs
import numpy as np
from PIL import Image

from blindpress import imagefiles
from blindpress.errors import Error, within_memory
from blindpress.format.wire import Reader, counted
from blindpress.imagefiles.wrapper import _dictionary as wrapper_dictionary
from fuzz import Parts
from fuzz.mutating import choices_for, mutated
from tests.image_files import HEIC, SRGB, XMP, camera_tags, chunk, dicom, noise, png, saved, tiff, with_thumbnail
from tests.pictures import photograph

RGB, GREY, DEEP = photograph(9, 11), photograph(9, 11, grey=True), noise(9, 11, 3, dtype=np.uint16)
RGBA = np.dstack([RGB, np.where(GREY.mean() < GREY, 255, 0).astype(np.uint8)])
CORNERS = 34570, 35850, 64000, 33000, 21000, 71000, 15000, 6000
PALETTE = Image.fromarray(RGB).quantize(5)
TAGS = {"exif": camera_tags(6).tobytes(), "icc_profile": SRGB[:200], "xmp": XMP}
SOURCES = [
    png(RGBA, chunk(b"eXIf", camera_tags(5).tobytes()[6:]) + chunk(b"iCCP", b"p\0\0" + zlib.compress(SRGB))),
    png(DEEP, chunk(b"cICP", b"\x09\x10\0\1") + chunk(b"tRNS", bytes(6)), chunk(b"tEXt", b"Title\0Harbour")),
    png(RGB, chunk(b"gAMA", (10**5).to_bytes(4)) + chunk(b"cHRM", struct.pack(">8I", *CORNERS))),
    saved(PALETTE, "PNG", transparency=1),
    saved(GREY > 99, "PNG"),
    saved(RGB, "JPEG", dpi=(300, 300), **TAGS),
    saved(Image.fromarray(RGB).convert("CMYK"), "JPEG", progressive=True),
    saved(RGB, "MPO", save_all=True, append_images=[Image.fromarray(RGB[::-1])]),
    saved(RGBA, "TIFF", **TAGS),
    saved(PALETTE, "TIFF", compression="packbits"),
    saved(GREY > 99, "TIFF", compression="group4"),
    tiff(DEEP, DEEP[:4, :5, 0], compression="lzw", predictor=True),
    tiff(RGB, byteorder=">", bigtiff=True, tile=(16, 16), compression="zlib"),
    tiff(RGB, compression="jpeg"),
    tiff(RGB.transpose(2, 0, 1), planarconfig="separate", photometric="rgb"),
    with_thumbnail(RGB, below=True, compression="lzw"),
    tiff(GREY, tile=(16, 16)),
    saved(RGBA, "WEBP", **TAGS),
    saved(RGB, "WEBP", lossless=True),
    saved(RGBA, "BMP"),
    saved(PALETTE, "BMP"),
    saved(PALETTE, "GIF", transparency=1),
    b"P2 2 2 1000\n1 2 3 4\n",
    saved(RGB, "PPM"),
    saved(GREY > 99, "PPM"),
    saved(RGBA, "AVIF", **TAGS),
    HEIC,
    bytes(imagecodecs.jpeg2k_encode(DEEP)),
    bytes(imagecodecs.jpeg2k_encode(GREY, codecformat="j2k")),
    bytes(imagecodecs.jpegxl_encode(RGBA, effort=1, usecontainer=True)),
    dicom(noise(2, 5, 6, dtype=np.int16), PixelPaddingValue=7),
    dicom(RGB, "RGB"),
    dicom(GREY, "MONOCHROME1", syntax="1.2.840.10008.1.2.4.80", streams=[bytes(imagecodecs.jpegls_encode(GREY))]),
]
PICTURES = {source: imagefiles.read(source) for source in SOURCES}
WRAPPERS = {source: found.data for source in SOURCES if (found := imagefiles.wrapper_of(source, PICTURES[source]))}


def case(rng: Random) -> Parts:
    if rng.random() < 0.15:
        source = rng.choice(list(WRAPPERS))
        return {"image": source, "wrapper": _mutated_wrapper(source, rng)}
    source = rng.choice(SOURCES)
    if rng.random() < 0.35:
        metadata = PICTURES[source].metadata
        plain = bytes([metadata[0] & 0x7F]) + imagefiles.plain_metadata(metadata)
        return {"image": source, "metadata": mutated(rng.choice([plain, plain, plain, metadata]), rng)}
    changed = mutated(source, rng)
    return {"image": _with_crcs(changed) if changed.startswith(b"\x89PNG") else changed}


@within_memory()  # as its callers are
def check(parts: Parts) -> None:
    with suppress(Error):
        imagefiles.without_location(parts["image"])
    rng, picture = choices_for(parts), PICTURES.get(parts["image"]) or imagefiles.read(parts["image"])
    samples, metadata, whole = picture.samples, parts.get("metadata", picture.metadata), rng.random() < 0.4
    if "wrapper" in parts:
        imagefiles.rewrapped(samples, metadata, parts["wrapper"])
        return
    imagefiles.to_array(samples, metadata, whole=whole)
    if samples.size < 1 << 20:  # Encoders would spend the time on pictures that are only large.
        if wrapper := imagefiles.wrapper_of(parts["image"], picture):
            imagefiles.rewrapped(samples, picture.metadata, wrapper.data)
        imagefiles.for_screen(samples, metadata, whole=whole, side=8, quick=rng.random() < 0.5)
        imagefiles.facts_of(metadata, samples.shape)
        format = rng.choice([None, None, None, None, "png", "jpeg", "tiff", "webp", "pnm"])
        rendition = imagefiles.rendition_of(metadata, samples.shape, fit=rng.choice([None, None, 5]))
        sizes = {"coded_bytes": 99, "source_bytes": rng.choice([500, 5000])}
        imagefiles.write(samples, metadata, whole=whole, format=format, psnr=30, rendition=rendition, **sizes)


def _mutated_wrapper(source: bytes, rng: Random) -> bytes:
    """Changed inside its deflated part, where a change to the stored bytes would seldom reach."""
    reader = Reader(WRAPPERS[source])
    flags, dictionary = reader.take(1), wrapper_dictionary(imagefiles.plain_metadata(PICTURES[source].metadata))
    plain = mutated(zlib.decompressobj(-15, dictionary).decompress(reader.counted()), rng)
    return b"".join([flags, counted(zlib.compress(plain, wbits=-15)), reader.rest()])


def _with_crcs(data: bytes) -> bytes:
    out, position = data[:8], 8
    while position + 12 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        out += chunk(name, data[position + 8 : position + 8 + length])
        position += length + 12
    return out
