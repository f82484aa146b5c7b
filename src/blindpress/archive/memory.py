"""What this machine remembers of each store, under XDG_STATE_HOME. A provider can't change that."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from blindpress import atomic
from blindpress.batch import Place


class Seen(NamedTuple):
    """The newest state of a catalogue. It holds no secret and no name."""

    archive: str = ""  # a hash of its id
    author: str = ""
    heads: tuple[str, ...] = ()  # the records that no other named
    begun_again: bool = False  # whether this machine began it where it had seen another, and has not accepted that

    @classmethod
    def at(cls, store: Place) -> Self:
        try:
            archive, author, heads, begun_again = json.loads(state_file(store, "seen").read_bytes())
            return cls(archive, author, tuple(heads), begun_again)
        except (OSError, ValueError, TypeError):  # This machine then knows as little as a new one.
            return cls()

    def remember(self, store: Place) -> None:
        path = state_file(store, "seen")
        with remembering(path), atomic.create(str(path), overwrite=True, private=True) as file:
            file.write(json.dumps(self).encode())


def state_file(store: Place, kind: str) -> Path:
    given = os.environ.get("XDG_STATE_HOME", "")
    home = given if given.startswith("/") else os.path.expanduser("~/.local/state")  # noqa: PTH111 - it never raises
    return Path(home, "blindpress", f"{hashlib.sha256(os.fsencode(str(store.resolved()))).hexdigest()[:32]}.{kind}")


@contextmanager
def remembering(path: Path) -> Iterator[None]:
    """A machine with no writable home can still back up and restore."""
    try:
        yield
    except OSError as error:
        said = "can't write to %s (%s), so this machine won't remember the store: set XDG_STATE_HOME"
        logging.getLogger("blindpress").warning(said, path.parent, error.strerror)
