"""A sender's lies: a file that is sealed properly, but whose header, table, preamble and layers disagree."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import blindpress
from blindpress.errors import within_memory
from blindpress.format.container import Index, split
from blindpress.format.floors import Floor, Measure
from blindpress.format.header import Kept
from blindpress.format.marks import WHOLE, WHOLE_GRADE, Grade
from blindpress.format.wire import Reader
from blindpress.owner.decrypt import as_file
from blindpress.owner.opening import Opener, read_preamble
from blindpress.owner.preamble import Kind, Preamble
from blindpress.provider.budget import Choices
from blindpress.provider.target import Target
from fuzz import Parts, forging, must_work
from fuzz.forging import KEY
from fuzz.images import SOURCES
from fuzz.mutating import EDGES, choices_for, mutated
from fuzz.sealed import seeds_with

SEEDS = [seed.blob for seed in seeds_with(*Kind) if not seed.model]
SEEDS += [blob for blob in SEEDS if Index.parse(blob).header.kept] * 5
NUMBERS = [*EDGES, 2**40, 2**62, 2**63 - 1]
TARGETS = [{"psnr": 30}, {"max_bytes": 400}, {"max_bytes": 4000}, {"quality": 70}, {"fit": 20}, {"max_error": 4}]

Opened = tuple[Index, list[bytes]]


def case(rng: Random) -> Parts:
    index, contents = forging.opened(rng.choice(SEEDS))
    for change in rng.choices([_header, _grade, _layers, _layers, _preamble, _preamble], k=rng.choice([1, 1, 2, 3])):
        index, contents = change(index, list(contents), rng)
    grades = [
        grade._replace(quality=grade.quality or 0, side=grade.side or 0)
        if index.header.estimates and grade.mark != WHOLE
        else grade._replace(quality=None, side=None)
        for grade in index.grades
    ]
    blob = forging.resealed(
        replace(index, grades=tuple(grades), filtered=rng.random() < 0.5 < index.filtered), contents
    )
    with suppress(blindpress.Error):
        if rng.random() < 0.15:  # A provider can do this too.
            index, layers = split(blob)
            lengths = [rng.choice([length, length, rng.choice(NUMBERS)]) for length in index.lengths]
            blob = replace(index, lengths=tuple(lengths)).to_bytes() + b"".join(layers)
    return {"file": blob}


def _header(index: Index, contents: list[bytes], rng: Random) -> Opened:
    count = len(contents) - index.whole
    changes = [
        {"kept": rng.choice([None, Kept(0, count), Kept(count, count), Kept(rng.randint(0, count), count)])},
        {"floor": Floor(rng.choice([0, 1, 60, 100, 101, 255]), rng.choice([*Measure]))},
        {"estimates": not index.header.estimates},
        {"shape": forging.changed_shape(index.header.shape, rng)},
        {"model_id": rng.choice([b"", b"\0", b"\1", b"\3"])},
    ]
    return replace(index, header=replace(index.header, **rng.choice(changes))), contents


def _grade(index: Index, contents: list[bytes], rng: Random) -> Opened:
    grades, at = list(index.grades), rng.randrange(len(contents))
    changes = [{"quality": rng.choice([0, 99])}, {"side": rng.choice([0, 254, 255])}]
    changes += [{"max_error": rng.choice([None, *NUMBERS[:-1]])}, {"mark": 254 if at else 0}]
    grades[at] = grades[at]._replace(**rng.choice(changes))
    if rng.random() < 0.3:
        grades[-1] = Grade(254) if index.whole else WHOLE_GRADE
    return replace(index, grades=tuple(grades)), contents


def _layers(index: Index, contents: list[bytes], rng: Random) -> Opened:
    at, (_, foreign) = rng.choice([0, -1, -1, rng.randrange(len(contents))]), forging.opened(rng.choice(SEEDS))
    if rng.random() < 0.2 and (count := len(index.as_verbatim().grades)) < len(contents):
        return index.as_verbatim(), [*contents[: count - 1], contents[-1]]
    contents[at] = rng.choice([b"", foreign[0], foreign[-1], mutated(contents[at], rng)])
    return index, contents


def _preamble(index: Index, contents: list[bytes], rng: Random) -> Opened:
    """Kept bytes may have one of their own. They may also be another picture's, with the size that makes them pass."""
    other, foreign = forging.opened(rng.choice(SEEDS))
    at = -1 if index.whole and index.header.kept and not index.header.kept.thumbnail and rng.random() < 0.7 else 0
    with suppress(blindpress.Error):
        preamble = Preamble.read(reader := Reader(contents[at]), index.header.version)
        rest, source = bytes(reader.rest()), rng.choice(SOURCES)
        changes = [
            {"kind": rng.choice([*Kind]), "deflated": False},
            {"size": rng.choice([None, *NUMBERS])},
            {"peak": rng.choice(NUMBERS)},
            {"metadata": rng.choice([b"", Preamble.read(Reader(foreign[0]), other.header.version).metadata])},
            *[{"kind": Kind.KEPT_BYTES, "deflated": False, "size": len(source)}] * 2,
        ]
        change = rng.choice(changes)
        contents[at] = replace(preamble, **change).to_bytes() + rest
        if len(change) == 3:
            own = at == -1 or len(contents) == 1
            contents[-1] = (replace(preamble, **change).to_bytes() if own else b"") + source
    return index, contents


def check(parts: Parts) -> None:
    rng, blob = choices_for(parts), parts["file"]
    target = rng.choice(TARGETS)
    with tempfile.NamedTemporaryFile(buffering=0) as stored:  # A real file fails in other ways than one in memory.
        stored.write(blob)
        with Path(stored.name).open("rb") as file:
            opener = Opener(KEY, lambda _: None)
            for use in (
                lambda: _shrink(blob, target),
                lambda: blindpress.bytes_needed(blob, fit=20),
                lambda: blindpress.rekey(blob, KEY, KEY),
                lambda: read_preamble(file, KEY),
                lambda: list(as_file(opener.salvage(file))[0]),
                lambda: list(as_file(opener.open(file, preview=Target(**target)), rng.choice([None, "png"]))[0]),
                lambda: blindpress.decrypt(
                    blob, KEY, threads=1, salvage=rng.random() < 0.2, **forging.part(parts, rng)
                ),
            ):
                with suppress(blindpress.Error), within_memory():
                    use()
    forging.decrypt(parts)


def _shrink(blob: bytes, target: dict) -> None:
    """Whatever a provider accepts, it must shrink to a file that it accepts, and that keeps the floor."""
    index, _ = split(blob)
    Choices.of(index)
    small = blindpress.compress(blob, **target)
    with must_work():
        assert blindpress.info(small)["bytes"] == len(small) <= min(len(blob), target.get("max_bytes", len(blob)))
        assert index.header.floor.layers(split(small)[0].grades) or not index.header.floor.layers(index.grades)
