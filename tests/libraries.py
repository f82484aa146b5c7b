"""A small library of photographs and other files, and what the commands say of its archive."""

import io
import json
import shutil
from pathlib import Path

from archives import contents
from pictures import photograph
from PIL import Image

import blindpress

XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="{}"/></rdf:RDF></x:xmpmeta>"""


def rated(stars):
    return XMP.format(stars).encode()


def picture(left=0, taken=None, stars=None, format="jpeg", **options):
    exif = Image.Exif()
    if taken:
        exif.get_ifd(0x8769)[0x9003] = taken
    options |= ({"exif": exif.tobytes()} if taken else {}) | ({} if stars is None else {"xmp": rated(stars)})
    Image.fromarray(photograph(left=left)).save(file := io.BytesIO(), format, **{"quality": 92} | options)
    return file.getvalue()


LIBRARY = {
    "Anna's birthday/cake.jpg": picture(10, "2019:05:04 15:30:00", stars=5),
    "Anna's birthday/candles.jpg": picture(60, "2019:05:04 15:45:10"),
    "Holiday/beach.jpg": picture(110, "2022:08:01 09:00:00", stars=2),
    "Holiday/beach.jpg.xmp": rated(4),
    "Holiday/film.mp4": bytes(range(256)) * 20,
    "Screenshot bank.png": picture(160, format="png"),
}


def rows(result):
    return json.loads(result.out)


def listed(command, options="", store="store", key="key"):
    """Each path's row."""
    return {row["path"]: row for row in rows(command(f"ls {store} -k {key} --json {options}"))}


def stored(command, path, store="store"):
    """The file that holds a path."""
    return Path(store, listed(command, store=store)[path]["stored"])


def files_in(store="store"):
    """The stored files, without the catalogue."""
    return {name: data for name, data in contents(Path(store)).items() if name.endswith(".bp")}


def records_in(store="store"):
    return sorted(Path(store, "_catalogue").glob("*.bprecord"))


def restored(command, options="", store="store", key="key", status=0):
    shutil.rmtree("back", ignore_errors=True)
    result = command(f"decrypt {store} -k {key} -o back {options}")
    assert result.status == status, result.err
    return contents(Path("back"))


def verdicts(command, options="", store="store", key="key"):
    """What `verify` holds against a store, by path or stored name. Its status must agree."""
    result = command(f"verify {store} -k {key} --json {options}")
    found = {row["name"]: row["verdict"] for row in rows(result) if row["status"] == "failed"}
    assert result.status == bool(found), result.err
    return found


def succeeds(command, *lines):
    """Gives what the last says."""
    for line in lines:
        result = command(line)
        assert result.status == 0, f"{line}\n{result.err}"
    return result.err


def flip(path, at=-20):
    """One bit of a file."""
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def qualities(command, store="store"):
    """Of each listed picture, as its stored file says; 100 if it is whole."""
    facts = {path: blindpress.info(Path(store, row["stored"]).read_bytes()) for path, row in listed(command).items()}
    return {path: 100 if info["quality"] is None else info["quality"] for path, info in facts.items() if info["width"]}


def floors(command, store="store"):
    rows = listed(command).items()
    return {path: blindpress.info(Path(store, row["stored"]).read_bytes())["floor"] for path, row in rows}
