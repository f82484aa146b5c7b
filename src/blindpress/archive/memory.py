"""What this machine remembers of each store, in its own folder for such state. A provider can't change that."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from blindpress import atomic, system
from blindpress.batch import Place


class Seen(NamedTuple):
    """The newest state of a catalogue. It holds no secret and no name."""

    archive: str = ""  # a hash of its id
    author: str = ""
    heads: tuple[str, ...] = ()  # the records that no other named

    @classmethod
    def at(cls, store: Place) -> Self:
        try:
            archive, author, heads, *_ = json.loads(state_file(store, "seen").read_bytes())
            return cls(archive=archive, author=author, heads=tuple(heads))
        except (OSError, ValueError, TypeError):  # This machine then knows as little as a new one.
            return cls()

    def remember(self, store: Place) -> None:
        write_state(state_file(store, "seen"), json.dumps(self).encode())


def state_file(store: Place, kind: str) -> Path:
    address = system.encode_name(str(store.resolved()))
    return system.state_folder() / f"{hashlib.sha256(address).hexdigest()[:32]}.{kind}"


def write_state(path: Path, content: bytes) -> None:
    with remembering(path), atomic.create(str(path), overwrite=True, private=True) as file:
        file.write(content)


@contextmanager
def remembering(path: Path) -> Iterator[None]:
    """A machine with no writable home can still back up and restore."""
    try:
        yield
    except OSError as error:
        said = "can't write to %s (%s), so this machine won't remember the store: set XDG_STATE_HOME"
        logging.getLogger("blindpress").warning(said, path.parent, error.strerror)
