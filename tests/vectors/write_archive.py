"""Writes the archives among the test vectors.

What each listing must hold is taken from the sources, and not from the archive.
"""

import hashlib
import json
import os
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

from archives import contents, fill
from libraries import picture, rated

from blindpress import Key
from blindpress.cli import main

SOURCES = {
    "2019/cake.jpg": picture(0, "2019:05:04 15:30:00", stars=5, quality=30),
    "2019/twin.jpg": picture(0, "2019:05:04 15:30:00", stars=5, quality=30),
    "2019/twin.xmp": rated(2),
    "notes.txt": b"the first draft\n",
    "pruned.txt": b"gone for good\n",
    "removed.txt": b"in the history\n",
}
FACTS = {"2019/cake.jpg": ["2019-05-04T15:30:00", 5]} | dict.fromkeys(
    ["2019/twin.jpg", "2019/twin.xmp"], ("2019-05-04T15:30:00", 5)
)


def run(*arguments):
    assert main([*map(str, arguments)]) == 0, arguments


def digests(files):
    return {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}


def write_one(store, work, naming):
    """With a removal, a prune, a snapshot, an edit, a rename, a sent file and a shrink."""
    key, friend = (store.parent / name for name in ("owner.key", "friend.key"))
    photos, readers = fill(work / "photos", SOURCES), ["-k", key, "-r", Key.load(friend).recipient]

    def back_up():
        run("encrypt", photos, "-o", store, "--mirror", *readers, *naming)

    back_up()
    (photos / "pruned.txt").unlink()
    back_up()
    run("prune", store, "-k", key, "--older-than", "0")
    run("rekey", store, "--in-place", *readers)
    earlier = {"as_of": datetime.now(UTC).isoformat(), "files": digests(contents(photos))}
    (photos / "removed.txt").unlink()
    (photos / "2019/cake.jpg").rename(photos / "renamed.jpg")
    fill(photos, {"notes.txt": b"the second draft\n"})
    back_up()
    shared = digests(contents(photos))
    card = fill(work / "card", {"sent.txt": b"from a camera\n"})
    run("encrypt", card, "-o", store, "-r", Key.load(key).recipient, *naming)
    run("accept", store, "-k", key)
    now = {"as_of": None, "files": shared | digests(contents(card))}
    run("compress", store, "-o", work / "small", "--psnr", "25")
    run("decrypt", work / "small", "-k", key, "-o", store.parent / f"{store.name}-restored", "--include", "renamed.jpg")
    facts = {path.replace("2019/cake", "renamed"): each for path, each in FACTS.items()}
    return {"listings": [earlier, now], "dates_and_ratings": facts, "friend": shared}


def write(folder):
    folder.mkdir(parents=True)
    for name in ("owner.key", "friend.key"):
        Key.generate().save(folder / name)
    expected = {}
    for name, naming in {"hidden": [], "plain": ["--plain-names"]}.items():
        with tempfile.TemporaryDirectory() as work, mock.patch.dict(os.environ, XDG_STATE_HOME=work):
            expected[name] = write_one(folder / name, Path(work), naming)
    (folder / "archives.json").write_text(json.dumps(expected, indent=1) + "\n")
