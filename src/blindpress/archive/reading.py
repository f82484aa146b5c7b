"""An archive as its readers see it: the catalogue, and what the store holds beside it.

archive = Archive(locate("store"), key)    # reads the catalogue alone
archive.survey()                           # optional: lists the store, and reads the files that no record names
for entry in archive.listing():
    print(entry.path, entry.date, entry.rating, entry.file.size, len(archive.history(entry.path)))
    index = checking.check(archive.place_of(entry.file), entry.file, opener)   # or raises: see `verdict_of`
"""

import os
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from blindpress.archive import listing, names
from blindpress.archive.catalogue import Catalogue
from blindpress.archive.checking import NotYoursError, UnrecordedError
from blindpress.archive.facts import Facts, File, PruneState
from blindpress.archive.found import Found, adoption, inspect
from blindpress.archive.identity import ID_BYTES
from blindpress.archive.listing import Entry
from blindpress.archive.names import FIRST_RECORD
from blindpress.batch import Place, Stat
from blindpress.crypto.archive_keys import mac
from blindpress.crypto.keys import Key
from blindpress.errors import DamagedError, Error, MissingError, UnreachableError, UsageError, WrongKeyError
from blindpress.parallel import in_threads

_AT_ONCE = 8  # files that are inspected
_OWNERS_WORD = "if you expected it, run accept; otherwise delete it"


@dataclass
class Survey:
    """What a store holds that its catalogue doesn't say. Names are stored ones."""

    sizes: dict[str, int] = field(default_factory=dict)  # of all that it holds; -1 where they were not asked for
    left: list[Found] = field(default_factory=list)  # the owner's for this archive, as a killed run leaves them
    moved: list[File] = field(default_factory=list)  # recorded under another name
    waiting: list[Found] = field(default_factory=list)  # for `accept`
    pruned: list[File] = field(default_factory=list)  # and still there
    strays: dict[str, Error] = field(default_factory=dict)  # unreadable, or second copies
    spares: list[str] = field(default_factory=list)  # set aside by a run that has not gone on to replace the file
    models: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)  # the folders, with their slashes, of other archives


class Archive:
    """Any folder of encrypted files. Where it has no catalogue, a survey makes one up from the files."""

    def __init__(self, store: Place, key: Key, prefix: str = "") -> None:
        self.store, self.key = store, key
        self.prefix = prefix  # its folder, with a slash, where it lies below what the user named
        self.catalogue = Catalogue(store, key)
        self.found = Survey()
        self.facts = self.catalogue.facts  # After a survey, these have the files that it would adopt.
        self.id = self.catalogue.id

    def listing(self, as_of: int | None = None) -> list[Entry]:
        """`as_of` is in ns since 1970."""
        return listing.listing(self.facts, as_of)

    def history(self, path: str | None = None) -> list[Entry]:
        return listing.history(self.facts, path)

    def waiting(self) -> list[Entry]:
        """The files that are in no listing until they are accepted."""
        return listing.history(adoption(Facts(), self.found.waiting))

    def place_of(self, file: File) -> Place:
        return self.store.child(file.stored) if file.stored else self.store

    @property
    def lost(self) -> bool:
        """Whether its files were in an archive whose catalogue has gone. Known after a survey."""
        return bool(self.id and not self.catalogue.id) and not self._is_part_of_an_archive()

    def survey(self, *, sizes: bool = True, ours_only: bool = False, suspects: Collection[str] = ()) -> None:
        """`ours_only` opens only what is named as we name files. `suspects` are recorded names to look into too."""
        held = self._contents(sizes)
        if not self.catalogue.listed and names.record_name(FIRST_RECORD) in held:  # Another run has just begun it.
            self.catalogue.refresh()
            held = self._contents(sizes)
        self.found = found = Survey(held)
        recorded = {file.stored for file in self.catalogue.facts.files.values() if file.stage != PruneState.DELETED}
        unknown = held.keys() - (recorded - set(suspects))
        folders = sorted({folder for name in unknown if (folder := names.archive_of_record(name))})
        found.nested = [each for each in folders if not any(each.startswith(top) for top in folders if top != each)]
        unknown = {n for n in unknown if names.archive_of_record(n) is None and not n.startswith(tuple(found.nested))}
        found.models = sorted(filter(names.is_model, unknown))
        chosen = (name for name in unknown.difference(found.models) if name.endswith(names.SUFFIX) or not ours_only)
        self._sort(self._inspect(sorted(chosen)))
        unrecorded = self.unrecorded()
        self.facts = Facts().merge(self.catalogue.facts).merge(unrecorded) if unrecorded else self.catalogue.facts

    def unrecorded(self) -> Facts:
        """The facts of the surveyed files that need no `accept`. With no catalogue, those of every file."""
        files = self.found.left if self.catalogue.id else self.found.left + self.found.waiting
        return adoption(self.catalogue.facts, files).add(*self.found.moved)

    def adopt(self) -> None:
        """Record what a killed run left, and where files have moved to. That run may be alive, so it gets a claim."""
        if self.found.left or self.found.moved:
            self.catalogue.catch_up()
            facts = self.unrecorded()
            facts.claims = {(each.file.id, time.time_ns()): False for each in self.found.left}
            self.catalogue.append(facts)
            self.found.left, self.found.moved = [], []
        self.facts, self.id = self.catalogue.facts, self.catalogue.id

    def require_key(self) -> None:
        """Raises if there is a catalogue, and this key opens none of it."""
        catalogue = self.catalogue
        if not catalogue.id and (why := next(iter(catalogue.refused.values()), None)):
            if isinstance(why, WrongKeyError):
                hint = "use the key that it was encrypted for; if this is that key, run accept to rebuild the catalogue"
                raise WrongKeyError(f"this key doesn't open the catalogue of {self.store}", hint)
            raise type(why)(f"can't read the catalogue of {self.store}: {why}", why.hint)

    def require_owner(self) -> None:
        self.require_key()
        if self.catalogue.id and not self.catalogue.mine:
            hint = "use its owner's key; or make a copy that is yours, with rekey -o"
            raise WrongKeyError(f"another key wrote the catalogue of {self.store}, so this one can only read it", hint)

    def require_no_gap(self, otherwise: str = "") -> None:
        """Raises if the listing can't be relied on."""
        catalogue = self.catalogue
        if catalogue.id and (catalogue.replaced or catalogue.gaps()):
            faults = catalogue.faults()
            why = next(
                faults[name] for name in (names.CATALOGUE, *map(names.record_name, catalogue.gaps())) if name in faults
            )
            raise DamagedError(f"{self.store} may list old content: {why}", f"{why.hint}{otherwise}")

    def faults(self) -> dict[str, Error]:
        """By stored name, all that is wrong but for the recorded files themselves, which `checking` sees to."""
        found, faults = self.found, self.catalogue.faults()
        if self.lost:
            hint = "restore it from another copy of the store; or run accept, to rebuild it from the files"
            faults[names.CATALOGUE] = MissingError("the catalogue is missing, so nothing shows that all is there", hint)
        if self.catalogue.begun_again:
            why = "this archive was begun where this machine had seen another, which has gone"
            faults.setdefault(names.CATALOGUE, MissingError(why, "if you meant that, run accept"))
        if self.catalogue.id:
            hint = "run encrypt again, or accept"
            for file, version, *_ in found.left:
                why = "it is in no record: a run was stopped or is under way, or the newest record was dropped"
                faults[file.stored] = UnrecordedError(f"it holds {version.path}, but {why}", hint)
            for file in found.moved:
                faults[file.stored] = UnrecordedError("it was moved here, and no record says so", hint)
            for file in found.pruned:
                faults[file.stored] = UnrecordedError("it was pruned, and is still there or is back", "run prune again")
        return faults | self.uninvited() | found.strays

    def uninvited(self) -> dict[str, Error]:
        """The files that wait for `accept`. Where there never was a catalogue, the owner's own need not."""
        waiting = [each for each in self.found.waiting if self.catalogue.id or not each.predates_archives]
        return {each.file.stored: _uninvited(each) for each in waiting}

    def _contents(self, sizes: bool) -> dict[str, int]:
        if not self.store.exists():
            return {}
        if not sizes:
            return dict.fromkeys(self.store.names(), -1)
        return {name: stat.size if isinstance(stat, Stat) else -1 for name, stat in self.store.walk()}

    def _inspect(self, stored: Iterable[str]) -> list[Found]:
        def look(name: str) -> Found | None:
            try:
                with self.store.child(name).open() as file:
                    return inspect(file, name, self.key)
            except UnreachableError:
                raise
            except Error as error:
                for_others = isinstance(error, WrongKeyError) and self.catalogue.id and not self.catalogue.mine
                if not for_others:
                    self.found.strays[name] = self._stray(error)
                return None

        return [each for each in in_threads(look, stored, _AT_ONCE) if each]

    def _stray(self, error: Error) -> Error:
        if self.catalogue.id and isinstance(error, DamagedError | WrongKeyError | UsageError):
            return NotYoursError(f"it is not part of the archive: {error}", "move it out of the store")
        return error.with_traceback(None)

    def _sort(self, inspected: list[Found]) -> None:
        """Into the survey's lists."""
        found, known = self.found, self.catalogue.facts.files
        ids = Counter(each.identity.archive for each in inspected if each.identity and each.owners)
        self.id = self.catalogue.id or next((id for id, _ in ids.most_common(1)), b"")
        holders = {each.file.stored: each.joining(self.id).file.id for each in inspected}
        paths: dict[bytes, str] = {}
        for each in (each.joining(self.id) for each in inspected):
            name = each.file.stored
            if paths.setdefault(each.file.id, each.version.path) != each.version.path:  # a copy, by another name
                each = each.with_id(mac(each.file.id, b"copy", os.fsencode(name), ID_BYTES))
            if each.is_model:
                found.models.append(name)
            elif (recorded := known.get(each.file.id)) is None:
                (found.left if each.is_of(self.id) else found.waiting).append(each)
            elif recorded.stage == PruneState.DELETED:
                found.pruned.append(each.file)
            elif recorded.stored != name:
                if recorded.stored in found.sizes and recorded.stored not in holders:
                    holders |= dict.fromkeys([recorded.stored], b"") | self._look_behind(recorded)
                if holders.get(recorded.stored) != recorded.id:
                    found.moved.append(recorded.amended(stored=name))
                elif names.is_set_aside(name):
                    found.spares.append(name)
                else:
                    found.strays[name] = NotYoursError(f"it is a second copy of {recorded.stored}", "delete it")

    def _look_behind(self, recorded: File) -> dict[str, bytes]:
        """A recorded file has turned up elsewhere, so its name may now hold one that no record names."""
        holders = {}
        for each in (each.joining(self.id) for each in self._inspect([recorded.stored])):
            holders[recorded.stored] = each.file.id
            if each.file.id not in self.catalogue.facts.files:
                (self.found.left if each.is_of(self.id) else self.found.waiting).append(each)
        return holders

    def _is_part_of_an_archive(self) -> bool:
        """A folder of an archive with plain names may be given by itself."""
        folder = self.store.resolved()
        try:
            while (above := folder.parent) != folder and not above.address.endswith(":/"):
                if (folder := above).child(names.record_name(FIRST_RECORD)).exists():
                    return not self.catalogue.replaced
        except Error:  # A folder above the one that we were given need not be ours to read.
            pass
        return False


def archives_in(
    store: Place, key: Key, prefix: str = "", *, sizes: bool = True, any_key: bool = False
) -> Iterator[Archive]:
    """The folder, surveyed, and then each archive below it. `any_key` goes on though the catalogue doesn't open."""
    archive = Archive(store, key, prefix)
    if not any_key:
        archive.require_key()
    archive.survey(sizes=sizes)
    below: list[Archive] = []
    for folder in archive.found.nested:
        try:
            inner = list(archives_in(store.child(folder[:-1]), key, prefix + folder, sizes=sizes, any_key=any_key))
            if archive.catalogue.id and archive.catalogue.mine and not inner[0].catalogue.mine:
                raise NotYoursError("it is an archive that you didn't make", "move it out of this one")
            below += inner
        except UnreachableError:
            raise
        except Error as error:
            archive.found.strays[folder[:-1]] = error
    yield archive
    yield from below


def _uninvited(found: Found) -> Error:
    how = "you made it, but not for this archive" if found.owners else "it was not made by you, but with a public key"
    return NotYoursError(f"it holds {found.version.path}, and {how}", _OWNERS_WORD)
