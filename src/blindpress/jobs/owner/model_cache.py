"""The models of a stored folder: a copy lies at its top, named by its id."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from blindpress.archive.inventory import folders_above
from blindpress.archive.names import model_name
from blindpress.batch import Place
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Readers
from blindpress.errors import ExistsError, StoreError
from blindpress.format.container import Index
from blindpress.format.header import Header
from blindpress.owner.models import open_model, seal_model
from blindpress.owner.opening import Opener

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model


@dataclass(frozen=True)
class ModelCache:
    """A key, and the models that it has opened. `given` is the one that the user named."""

    key: Key
    given: Model | None = None
    _found: dict[bytes, Model] = field(default_factory=dict, repr=False)

    def opener(self, place: Place, threads: int = 1) -> Opener:
        """For the file at `place`."""
        return Opener(self.key, lambda model_id: self._find(model_id, place), threads)

    def _find(self, model_id: bytes, place: Place) -> Model | None:
        if self.given and self.given.id == model_id:
            return self.given
        if model_id not in self._found and (copy := _copy_above(place, model_name(model_id))):
            self._found[model_id] = read_model(copy, self.key)
        return self._found.get(model_id, self.given)


def read_model(place: Place, key: Key) -> Model:
    with place.open() as file:
        return open_model(file, key, str(place))


def store_model(model: Model, folder: Place, *, readers: Readers, at_least: Readers) -> None:
    """Put a copy of `model` in `folder`. One that is there already is kept, if it is sound and has `at_least` those."""
    copy = folder.child(model_name(model.id))
    if not copy.exists():
        copy.write(seal_model(model, readers))
        return
    if readers.owner:
        read_model(copy, readers.owner)
    with copy.open() as file:
        if has_fewer_readers(Index.of(file).header, at_least):
            raise ExistsError(f"{copy} has fewer recipients than the files that would need it", "add them with rekey")


def has_fewer_readers(header: Header, readers: Readers) -> bool:
    """A key slot doesn't say whose it is, so only their number can be compared."""
    return len(header.slots) < len(readers.recipients) + (readers.owner is not None)


def _copy_above(place: Place, name: str) -> Place | None:
    """In the nearest folder that holds `place` and has one."""
    try:
        copies = (folder.child(name) for folder in (place.parent, *folders_above(place.parent)))
        return next((copy for copy in copies if copy.exists()), None)
    except StoreError:  # A folder above the one that we were given need not be ours to read.
        return None
