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
