"""JPEG files: their markers and scans, and the coding of whatever is accepted."""

import io
import re
from random import Random

import blindpress
from blindpress.codec.jpeg.syntax import repack
from blindpress.crypto.sealing import Readers
from blindpress.owner.encrypt import encrypt_file
from blindpress.owner.preamble import Preamble
from blindpress.owner.settings import Settings
from fuzz import Parts, must_work
from fuzz.mutating import choices_for, mutated
from tests.image_files import XMP, camera_tags
from tests.jpegs import before_restarts, by_mozjpeg, by_pillow, with_late_height
from tests.pictures import photograph

KEY = blindpress.Key(bytes(32))
RGB = photograph(27, 41)
SOURCES = [
    by_pillow(RGB),
    by_pillow(RGB, quality=100, subsampling=0, optimize=True),
    by_pillow(RGB, subsampling=1, restart_marker_blocks=2, exif=camera_tags(6).tobytes(), xmp=XMP),
    by_pillow(RGB, progressive=True, quality=90),
    by_pillow(RGB, progressive=True, restart_marker_rows=1),
    by_pillow(RGB, "L", progressive=True, quality=20),
    by_pillow(RGB, "CMYK", optimize=True),
    by_pillow(RGB, keep_rgb=True, qtables=[[300] * 64]),
    by_pillow(RGB, optimize=True) + b"between" + by_pillow(RGB[:9, :17], "L", optimize=True) + b"video",
    by_pillow(photograph(8, 790), "L", quality=10, optimize=True),
    by_mozjpeg(RGB, interlace=True, optimize_scans=True),
    before_restarts(with_late_height(by_pillow(RGB, restart_marker_blocks=2), 0), b"\0\xff")[:-2] + b"\xff\x34video",
]


def case(rng: Random) -> Parts:
    source = rng.choice(SOURCES)
    return {"jpeg": mutated(source, rng, [found.start() for found in re.finditer(b"\xff[^\0]", source)])}


def check(parts: Parts) -> None:
    """The parser is called alone too, since `encrypt` gives it only what libjpeg has accepted."""
    data, rng = parts["jpeg"], choices_for(parts)
    images, _ = repack.take_apart(data, 1 << 20, b"")
    if rng.random() < 0.2 and images[0].layout.frame.pixels < 1 << 16:
        blob = b"".join(encrypt_file(io.BytesIO(data), Settings(Readers(KEY)), Preamble(time=0))[0])
        with must_work():
            assert blindpress.decrypt_file(blob, KEY, threads=1) == data
