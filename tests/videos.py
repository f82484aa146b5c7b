"""MP4 and MOV files, built box by box as ISO/IEC 14496-12 and Apple's QuickTime File Format describe them."""

import json
import shutil
import struct
import subprocess
from datetime import datetime

import pytest

MATRIX = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)


def box(name, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + name + b"".join(parts)


def handler(kind):
    return box(b"hdlr", bytes(8), kind, bytes(13))


def movie_header(created=None):
    seconds = int((created - datetime(1904, 1, 1)).total_seconds()) if created else 0
    return box(b"mvhd", struct.pack(">5IiH10x", 0, seconds, seconds, 1000, 1000, 1 << 16, 256), MATRIX, bytes(28))


def keyed(values):
    """QuickTime's "meta" box."""
    keys = box(b"keys", struct.pack(">II", 0, len(values)), *(box(b"mdta", key.encode()) for key in values))
    items = (box(number.to_bytes(4), text_data(text)) for number, text in enumerate(values.values(), 1))
    return box(b"meta", handler(b"mdta"), keys, box(b"ilst", *items))


def text_data(text):
    return box(b"data", struct.pack(">II", 1, 0), text.encode())


def user_text(name, text):
    return box(name, struct.pack(">HH", len(text), 0x15C7), text.encode())


def movie(*inside, created=None, brand=b"mp42", media=bytes(100), after=b""):
    """Its media start at byte 28, and its header follows them."""
    start = box(b"ftyp", brand, bytes(4), brand)
    return start + box(b"mdat", media) + box(b"moov", movie_header(created), *inside) + after


def exiftool(*arguments):
    """What it says of each file."""
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")
    said = subprocess.run(["exiftool", "-j", "-q", *map(str, arguments)], capture_output=True).stdout
    return json.loads(said or "[]")


def track(number, kind, description, chunks, tick=100, size=0, inside=b"", wide=False):
    """`chunks` maps offsets to their samples' sizes. A `size` is stated for all samples in place of theirs."""
    sizes = [each for chunk in chunks.values() for each in chunk]
    runs = (struct.pack(">III", first, len(chunk), 1) for first, chunk in enumerate(chunks.values(), 1))
    offsets = (offset.to_bytes(8 if wide else 4) for offset in chunks)
    table = box(
        b"stbl",
        box(b"stsd", struct.pack(">II", 0, 1), description),
        box(b"stts", struct.pack(">4I", 0, 1, len(sizes), tick)),
        box(b"stsc", struct.pack(">II", 0, len(chunks)), *runs),
        box(b"stsz", struct.pack(">III", 0, size, len(sizes)), *(each.to_bytes(4) for each in sizes if not size)),
        box(b"co64" if wide else b"stco", struct.pack(">II", 0, len(chunks)), *offsets),
    )
    here = box(b"dinf", box(b"dref", struct.pack(">II", 0, 1), box(b"url ", (1).to_bytes(4))))
    media_header = box(b"mdhd", struct.pack(">6I", 0, 0, 0, 1000, 1000, 0))
    header = box(b"tkhd", struct.pack(">6I16x", 3, 0, 0, number, 0, 1000), MATRIX, bytes(8))
    return box(b"trak", header, box(b"mdia", media_header, handler(kind), box(b"minf", here, table)), inside)


def timed_keys(*keys):
    """The description of an iPhone's track of metadata."""
    kind = box(b"dtyp", struct.pack(">II", 0, 1))
    listed = (box(n.to_bytes(4), box(b"keyd", b"mdta", key.encode()), kind) for n, key in enumerate(keys, 1))
    return box(b"mebx", struct.pack(">6xH", 1), box(b"keys", *listed))
