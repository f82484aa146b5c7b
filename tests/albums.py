"""A phone's pictures, which say where they were taken, for the tests of links."""

import io
from pathlib import Path

import numpy as np
import phone_files
from libraries import rated, succeeds
from pictures import photograph
from PIL import Image
from videos import box, movie, track

PLACE = b"Timbuktu"
HOSTILE = "<img src=x onerror=alert(1)>"


def tagged(left, taken, height=300, width=400):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = taken
    exif.get_ifd(0x8825).update({1: "N", 2: (16.0, 46.0, 24.0), 28: PLACE})
    return phone_files.jpeg(photograph(height, width, top=0, left=left), exif=exif.tobytes())


def png(left):
    Image.fromarray(photograph(200, 300, left=left)).save(out := io.BytesIO(), "png")
    return out.getvalue()


def film():
    """Long enough to be saved in several pieces."""
    frames = np.random.default_rng(5).bytes(5_000_000)
    pictures = track(1, b"vide", box(b"avc1", bytes(78)), {28: (len(frames),)})
    return movie(pictures, box(b"udta", box(b"\xa9xyz", PLACE)), media=frames)


ALBUM = {
    "Holiday/beach.jpg": tagged(0, "2022:08:01 09:00:00"),
    "Holiday/beach.jpg.xmp": rated(4),
    "Holiday/film.mp4": film(),
    "Holiday/notes.txt": b"We went to " + PLACE,
    "Holiday/phone.heic": phone_files.plain_heic(photograph(256, 320, left=50)),
    "Holiday/Walks/large.jpg": tagged(100, "2022:07:02 10:00:00", 400, 2600),
    f"Holiday/Walks/{HOSTILE}.png": png(200),
    "Private/passport.jpg": tagged(150, "2020:01:01 12:00:00"),
}


def back_up(command, files=ALBUM, options=""):
    """Into the folder `store`."""
    for name, data in files.items():
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("photos", name).write_bytes(data)
    succeeds(command, f"encrypt photos -k key -o store {options}")
