"""What the page says of one file: its facts, and the sizes that it can be shrunk to."""

import codecs
import os
import shlex
from dataclasses import asdict
from decimal import ROUND_CEILING, Decimal
from pathlib import Path
from typing import Any

from blindpress import imagefiles
from blindpress.archive.names import folders_of
from blindpress.archive.soundness import Verdict
from blindpress.format.container import Index
from blindpress.format.marks import psnr_of
from blindpress.owner.opening import read_preamble
from blindpress.provider import info
from blindpress.provider.target import Target, fewest_layers, parse_size
from blindpress.viewer.finding import finder_of, media_type
from blindpress.viewer.health import Finding, Reading
from blindpress.viewer.library import Item, Library
from blindpress.viewer.pictures import Painter

Json = dict[str, Any]
TEXT_BYTES = 1 << 16  # of a text file, that are shown


def readable(path: str) -> str:
    """A name need not be UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def row(item: Item, library: Library) -> Json:
    """What a tile needs before its file is opened."""
    finder = finder_of(library)
    return {
        "id": item.id,
        "name": readable(item.name),
        "stars": item.entry and item.entry.rating,
        "media": media_type(item.name),
        "fate": finder.fate_of(item),
        "live": any(media_type(each.name).startswith("video") for each in finder.companions_of(item)),
    }


def trail(library: Library, folder: str) -> list[Json]:
    """The albums that lead to a folder, and then itself."""
    folders = [folder, *folders_of(folder)][::-1] if folder else []
    return [{"id": library.album_id(each), "name": readable(each.rpartition("/")[2])} for each in folders]


def condition(finding: Finding) -> Json:
    return {"verdict": finding.verdict, "reason": finding.reason, "hint": finding.hint}


def fault(library: Library, stored: str, finding: Finding) -> Json:
    """With every path that the stored file holds."""
    items = [item for item in library.by_stored.get(stored, []) if item.entry]
    paths = [{"id": item.id, "path": readable(item.path), "earlier": _has_ended(item)} for item in items]
    return {"stored": readable(stored), "paths": paths} | condition(finding)


def repairs(library: Library, key_file: Path, findings: list[Finding]) -> list[Json]:
    """The commands that mend these faults."""
    store, key = (shlex.quote(readable(str(each))) for each in (library.store.resolved(), key_file))
    verdicts = {finding.verdict for finding in findings}
    found = []
    if verdicts & {Verdict.DAMAGED, Verdict.MISSING, Verdict.REPLACED}:
        about = "A backup from this machine stores a damaged or missing file again, if its source is still there."
        found.append({"about": about, "command": f"blindpress encrypt YOUR_FOLDER -k {key} -o {store}"})
    if Verdict.UNRECORDED in verdicts:
        about = "This records the files that a stopped backup has left."
        found.append({"about": about, "command": f"blindpress accept {store} -k {key}"})
    return found


def listed(item: Item, library: Library) -> Json:
    """What the catalogue says, which holds even for a file that is missing."""
    entry, twins = item.entry, library.by_stored[item.stored]
    return row(item, library) | {
        "trail": trail(library, item.folder),
        "date": item.date and item.date.isoformat(),
        "taken": bool(entry and entry.taken is not None),
        "sourceBytes": entry and entry.file.size,
        "rebuilt": bool(entry and entry.file.terms.rebuilt),
        "ended": entry and entry.version.ended // 10**6,
        "companions": [row(each, library) for each in finder_of(library).companions_of(item)],
        "storedAs": readable(item.stored),
        "twins": [readable(each.path) for each in twins if each.path != item.path and not _has_ended(each)],
        "versions": [_version(each) for each in library.versions_of(item)],
    }


def stored(reading: Reading, painter: Painter) -> Json:
    """What the file itself says. Its width and height are those of the upright picture."""
    shape = reading.index.header.shape
    found = info.facts(reading.index) | {"whole": reading.index.whole, "picture": bool(shape.pixels)}
    if not shape.pixels:
        return found | {"text": _start_as_text(reading)}
    metadata = painter.metadata(reading)
    pages = imagefiles.rendition_of(metadata, shape.dimensions).described.pages
    sides = [page.upright_size[::-1] for page in pages]
    return found | asdict(imagefiles.facts_of(metadata, shape.dimensions)) | {"sides": sides}


def sizes(reading: Reading, painter: Painter) -> list[Json]:
    """Each that is smaller than the file, the smallest first."""
    from blindpress.owner.losses import at_risk

    index = painter.sizes_index(reading)
    counts = range(1, len(index.grades) + (index != reading.index))
    found = [_size(reading, index, count) for count in ([] if index.verbatim else counts)]
    lost = at_risk(reading.index, read_preamble(reading.file, reading.opener.key)) if found else []
    return [size | {"command": None, "loses": lost} for size in found] if lost else found


def size_text(index: Index, count: int) -> str:
    """The size of these layers, rounded up, and with as many digits as it takes for `compress` to keep just them."""
    size = index.size_with(count)
    power = (len(str(size)) - 1) // 3
    for places in range(1, 3 * power + 1):
        number = Decimal(size).scaleb(-3 * power).quantize(Decimal(1).scaleb(-places), ROUND_CEILING)
        text = f"{number.normalize():f} {'kMGTP'[power - 1]}B"
        if Target(max_bytes=parse_size(text)).nearest(index, preview=True)[0].size == size:
            return text
    return f"{size} B"


def _size(reading: Reading, index: Index, count: int) -> Json:
    text, allowed = size_text(index, count), count >= fewest_layers(index)
    command = ["blindpress", "compress", str(reading.item.place.resolved()), "--in-place", "--bytes"]
    return {
        "layers": count,
        "bytes": index.size_with(count),
        "text": text,
        "quality": index.grades[count - 1].looks,
        "psnr": psnr_of(index.promise_with(count)),
        "bpp": 8 * index.size_with(count) / index.header.shape.pixels,
        "command": readable(shlex.join([*command, text.replace(" ", "")])) if allowed else None,
    }


def _version(item: Item) -> Json:
    assert item.entry
    version = item.entry.version
    times = {"added": version.added // 10**6, "ended": version.ended // 10**6}
    return {"id": item.id, "bytes": item.entry.file.size, "conflict": item.entry.conflict} | times


def _has_ended(item: Item) -> bool:
    return bool(item.entry and item.entry.version.ended)


def _start_as_text(reading: Reading) -> Json | None:
    content = reading.opener.open(reading.file).content
    start = bytes(next(filter(None, content.original or ()), b"")[:TEXT_BYTES])
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(start)  # It may end inside a letter.
    except UnicodeDecodeError:
        return None
    is_text = "\0" not in text and not text.startswith("%PDF")
    return {"start": text, "complete": len(start) == content.preamble.size} if is_text else None
