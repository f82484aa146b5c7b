"""An archive's records, a file's identity, and the dates and ratings in a source's tags."""

import io
import os
import shutil
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from random import Random
from unittest import mock

from blindpress import Key
from blindpress.archive import packing, records
from blindpress.archive.inventory import inventories_in
from blindpress.archive.selection import Selection
from blindpress.batch import locate
from blindpress.cli import ls
from blindpress.crypto.archive_keys import sign
from blindpress.crypto.sealing import Readers
from blindpress.owner import stored
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Preamble
from fuzz import Parts
from fuzz.mutating import choices_for, mutated
from tests.vector_sets import SETS
from tests.vectors.write_archive import SOURCES

FOLDER = SETS[-1] / "archives"
KEY = Key.load(FOLDER / "owner.key")
RECORDS = {path.name: records.unseal(path.read_bytes(), KEY) for path in sorted(FOLDER.glob("hidden/_catalogue/*"))}
LABELS = [read_preamble(io.BytesIO(path.read_bytes()), KEY) for path in sorted(FOLDER.glob("hidden/*.bp"))]


def case(rng: Random) -> Parts:
    """A record is signed again, and a file sealed again, so that the change reaches the parser."""
    if rng.random() < 0.3:
        label, data = rng.choice(LABELS), rng.choice([*SOURCES.values()])
        name, identity = (rng.choice([part, mutated(part, rng)]) for part in (label.name, label.identity))
        label = Preamble(
            time=rng.choice([label.time, -(2**62), 2**62]), name=name.replace(b"\0", b""), identity=identity
        )
        return {"added.bp": b"".join(stored.store(io.BytesIO(mutated(data, rng)), label, Readers(KEY)))}
    name, record = rng.choice([*RECORDS.items()])
    content = record.signed(KEY)
    body = mutated(content[96:], rng, range(len(content) - len(record.packed) - 96, len(content) - 96, 20))
    with mock.patch.object(records.Record, "signed", lambda *_: content[:32] + sign(KEY, record.archive, body) + body):
        blob = records.seal(replace(record, recipients=()), KEY, KEY)
    return {name: rng.choice([blob] * 9 + [mutated(blob, rng)])}


def check(parts: Parts) -> None:
    rng = choices_for(parts)
    with tempfile.TemporaryDirectory() as work, mock.patch.dict(os.environ, XDG_STATE_HOME=work):
        store = Path(shutil.copytree(FOLDER / "hidden", Path(work, "store")))
        for name, data in parts.items():
            (store / ("_catalogue" if name in RECORDS else "") / name).write_bytes(data)
        if rng.random() < 0.7:  # Otherwise the snapshot would spare a reader most of the changed ones.
            for name in RECORDS.keys() - parts.keys():
                if RECORDS[name].snapshot and RECORDS[name].parents:
                    (store / "_catalogue" / name).unlink()
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            ls.run(str(store), key=FOLDER / "owner.key", history=rng.random() < 0.5, json=rng.random() < 0.5)
        (archive, *_) = inventories_in(locate(store), KEY)
        archive.catalogue.check_every_record()
        archive.faults()
        Selection(include="*.jpg", after="2001", min_rating=1).of(archive.listing() + archive.waiting())
        packing.unpack(packing.pack(archive.facts))
        if why := next(iter(archive.catalogue.refused.values()), None):
            raise why
