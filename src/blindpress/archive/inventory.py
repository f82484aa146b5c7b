"""An archive as its readers see it: the catalogue, and what the store holds beside it."""

from collections.abc import Collection, Iterator

from blindpress.archive import listing, names
from blindpress.archive.adoption import acceptance, adoption, revival
from blindpress.archive.catalogue import Catalogue
from blindpress.archive.entries import Entry
from blindpress.archive.facts import Claim, Facts, File
from blindpress.archive.found import Found
from blindpress.archive.soundness import NotYoursError, UnrecordedError
from blindpress.archive.survey import Survey, survey
from blindpress.batch import Place
from blindpress.crypto.keys import Key
from blindpress.errors import DamagedError, Error, MissingError, StoreError, UnreachableError, WrongKeyError

REBUILD = "restore it from another copy of the store; or run accept, to rebuild it from the files"


class Inventory:
    """Of any folder of encrypted files. Making one reads the catalogue; where there is none, a survey makes one up."""

    def __init__(self, store: Place, key: Key, prefix: str = "") -> None:
        self.store = store
        self.key = key
        self.prefix = prefix  # its folder, with a slash, where it lies below what the user named
        self.catalogue = Catalogue(store, key)
        self.found = Survey()
        self.facts = self.catalogue.facts  # After a survey, these have the files that it would adopt.

    @property
    def id(self) -> bytes:
        return self.catalogue.id or self.found.archive

    def listing(self, as_of: int | None = None) -> list[Entry]:
        return listing.listing(self.facts, as_of)

    def history(self, path: str | None = None) -> list[Entry]:
        return listing.history(self.facts, path)

    def waiting(self) -> list[Entry]:
        """The files that are in no listing until they are accepted."""
        return listing.history(acceptance(Facts(), self.found.waiting, self.catalogue.clock.now()))

    def place_of(self, file: File) -> Place:
        return self.store.child(file.stored) if file.stored else self.store

    def size_of(self, file: File) -> int:
        """By the store's listing. 0 if it is not there, or if sizes were not asked for."""
        return max(self.found.sizes.get(file.stored, 0), 0)

    @property
    def lost(self) -> bool:
        """Whether its files were in an archive whose catalogue has gone. Known after a survey."""
        return bool(self.id) and not self.catalogue.id and not self._is_part_of_an_archive()

    def survey(self, *, sizes: bool = True, ours_only: bool = False, suspects: Collection[str] = ()) -> None:
        """List the store, and read the files that no record names."""
        self.found = survey(self.catalogue, sizes=sizes, ours_only=ours_only, suspects=suspects)
        self.facts = self.catalogue.facts
        self.suppose(self.unrecorded())
        self.suppose(revival(self.catalogue, self.facts))

    def suppose(self, facts: Facts) -> None:
        """Take these facts into this inventory's view, without recording them."""
        if not facts:
            return
        if self.facts is self.catalogue.facts:
            self.facts = Facts().merge(self.catalogue.facts)
        self.facts.merge(facts)

    def unrecorded(self) -> Facts:
        """The facts of the surveyed files that need no `accept`. With no catalogue, those of every file."""
        files = self.found.left if self.catalogue.id else self.found.left + self.found.waiting
        return adoption(self.catalogue.facts, files, self.catalogue.clock.now()).add(*self.found.moved)

    def adopt(self) -> None:
        """Record what a killed run left, and where files have moved to. That run may be alive, so it gets a claim."""
        if self.found.left or self.found.moved:
            self.catalogue.catch_up()
            facts = self.unrecorded()
            now = self.catalogue.clock.now()
            facts.claims = {Claim(each.file.id, now): False for each in self.found.left}
            self.catalogue.append(facts)
            self.found.left = []
            self.found.moved = []
        self.facts = self.catalogue.facts

    def require_key(self) -> None:
        """Raises if there is a catalogue, and this key opens none of it."""
        if self.catalogue.id or not self.catalogue.refused:
            return
        why = next(iter(self.catalogue.refused.values()))
        if isinstance(why, WrongKeyError):
            hint = "use the key that it was encrypted for, which after rekey --new-key is the new one"
            if len(self.catalogue.refused) == 1:  # Damage to a record looks like a wrong key.
                hint += "; if this is that key, run accept to rebuild the catalogue"
            raise WrongKeyError(f"this key doesn't open the catalogue of {self.store}", hint)
        raise type(why)(f"can't read the catalogue of {self.store}: {why}", why.hint)

    def require_owner(self) -> None:
        self.require_key()
        if self.catalogue.id and not self.catalogue.mine:
            hint = "use its owner's key; or make a copy that is yours, with rekey -o"
            raise WrongKeyError(f"another key wrote the catalogue of {self.store}, so this one can only read it", hint)

    def require_no_gap(self, otherwise: str = "") -> None:
        """Raises if the listing can't be relied on."""
        self._require_none_of(self.catalogue.gaps(), otherwise)

    def require_fit_to_change(self) -> None:
        """Before anything is ended, shrunk or deleted. Even a stranger's record stops that: it may be the newest."""
        self.require_owner()
        if not self.catalogue.id:
            raise MissingError(f"{self.store} has no catalogue", "run encrypt or accept on it first")
        self._require_none_of(self.catalogue.lost())
        self.catalogue.clock.require_sound()

    def require_changeable_store(self) -> None:
        """Before a run that replaces or deletes files. It would otherwise record changes that it then can't make."""
        try:
            self.store.try_changes()
        except UnreachableError:
            raise
        except StoreError as error:
            why = f"nothing was changed, since a trial shows that files can't be replaced and deleted: {error}"
            raise StoreError(why, error.hint) from None

    def faults(self) -> dict[str, Error]:
        """By stored name, all that is wrong but for the recorded files themselves, which `soundness` sees to."""
        faults = self.catalogue.faults()
        if self.lost:
            why = "the catalogue is missing, so nothing shows that all is there"
            faults[names.CATALOGUE] = MissingError(why, REBUILD)
        if self.catalogue.id:
            hint = "run encrypt again, or accept"
            for each in self.found.left:
                why = "it is in no record: a run was stopped or is under way, or the newest record was dropped"
                faults[each.file.stored] = UnrecordedError(f"it holds {each.path}, but {why}", hint)
            for file in self.found.moved:
                faults[file.stored] = UnrecordedError("it was moved here, and no record says so", hint)
            for file in self.found.pruned:
                faults[file.stored] = UnrecordedError("it was pruned, and is still there or is back", "run prune again")
        return faults | self.uninvited() | self.found.strays

    def uninvited(self) -> dict[str, Error]:
        """The files that wait for `accept`. Where there never was a catalogue, the owner's own need not."""
        waiting = [each for each in self.found.waiting if self.catalogue.id or not each.predates_archives]
        return {each.file.stored: _uninvited(each) for each in waiting}

    def _require_none_of(self, records: set[str], otherwise: str = "") -> None:
        if not self.catalogue.id or not (self.catalogue.replaced or records):
            return
        faults = self.catalogue.faults()
        why = faults.get(names.CATALOGUE) or faults[names.record_name(min(records))]
        raise DamagedError(f"{self.store} may list old content: {why}", f"{why.hint}{otherwise}")

    def _is_part_of_an_archive(self) -> bool:
        """A folder of an archive with plain names may be given by itself."""
        try:
            for folder in folders_above(self.store):
                if folder.child(names.record_name(names.FIRST_RECORD)).exists():
                    return not self.catalogue.replaced
        except Error:  # A folder above the one that we were given need not be ours to read.
            pass
        return False


def inventories_in(
    store: Place, key: Key, prefix: str = "", *, sizes: bool = True, any_key: bool = False
) -> list[Inventory]:
    """The folder, surveyed, and then each archive below it. `any_key` goes on though the catalogue doesn't open."""
    inventory = Inventory(store, key, prefix)
    if not any_key:
        inventory.require_key()
    inventory.survey(sizes=sizes)
    inventories = [inventory]
    for folder in inventory.found.nested:
        name = folder.removesuffix("/")
        try:
            inner = inventories_in(store.child(name), key, prefix + folder, sizes=sizes, any_key=any_key)
            if inventory.catalogue.id and inventory.catalogue.mine and not inner[0].catalogue.mine:
                raise NotYoursError("it is an archive that you didn't make", "move it out of this one")
            inventories += inner
        except UnreachableError:
            raise
        except Error as error:
            inventory.found.strays[name] = error
    return inventories


def folders_above(place: Place) -> Iterator[Place]:
    """The nearest first, up to the top of its disk or server."""
    folder = place.resolved()
    while folder.parent != folder and not folder.parent.address.endswith(":/"):
        folder = folder.parent
        yield folder


def _uninvited(found: Found) -> Error:
    how = "you made it, but not for this archive" if found.owners else "it was not made by you, but with a public key"
    return NotYoursError(f"it holds {found.path}, and {how}", "if you expected it, run accept; otherwise delete it")
