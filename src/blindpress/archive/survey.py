"""What a store holds that its catalogue doesn't say."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from blindpress.archive import clutter, names
from blindpress.archive.catalogue import Catalogue
from blindpress.archive.facts import File, PruneState
from blindpress.archive.found import Found, inspect
from blindpress.archive.identity import ID_BYTES
from blindpress.archive.soundness import NotYoursError
from blindpress.batch import Stat
from blindpress.crypto.archive_keys import mac
from blindpress.errors import DamagedError, Error, UnreachableError, UsageError, WrongKeyError
from blindpress.parallel import in_threads
from blindpress.system import encode_name

UNKNOWN_SIZE = -1
_AT_ONCE = 8  # files that are inspected


@dataclass
class Survey:
    """Names are stored ones."""

    archive: bytes = b""  # the catalogue's id or, if there is none, the one that most of the owner's files give
    sizes: dict[str, int] = field(default_factory=dict)  # of all that it holds
    left: list[Found] = field(default_factory=list)  # the owner's for this archive, as a killed run leaves them
    moved: list[File] = field(default_factory=list)  # recorded under another name
    waiting: list[Found] = field(default_factory=list)  # for `accept`
    pruned: list[File] = field(default_factory=list)  # and still there
    strays: dict[str, Error] = field(default_factory=dict)  # unreadable, or second copies
    spares: list[str] = field(default_factory=list)  # set aside by a run that has not gone on to replace the file
    models: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)  # the folders, with their slashes, of other archives


def survey(catalogue: Catalogue, *, sizes: bool, ours_only: bool, suspects: Collection[str]) -> Survey:
    """`ours_only` opens only what is named as we name files. `suspects` are recorded names to look into too."""
    held = _contents(catalogue, sizes)
    if not catalogue.listed and names.record_name(names.FIRST_RECORD) in held:  # Another run has just begun it.
        catalogue.refresh()
        held = _contents(catalogue, sizes)
    recorded = {file.stored for file in catalogue.facts.files.values() if file.stage != PruneState.DELETED}
    recorded.difference_update(suspects)
    unknown = [name for name in held if name not in recorded and not clutter.is_in_clutter(name)]
    found = Survey(sizes=held, nested=_nested_archives(unknown))
    nested = tuple(found.nested)
    unknown = sorted(name for name in unknown if names.archive_of_record(name) is None and not name.startswith(nested))
    found.models = [name for name in unknown if names.is_model(name)]
    files = [name for name in unknown if not names.is_model(name) and (name.endswith(names.SUFFIX) or not ours_only)]
    _Sorter(catalogue, found).sort(files)
    found.strays = {name: why for name, why in found.strays.items() if not clutter.is_clutter(name)}
    return found


def _contents(catalogue: Catalogue, sizes: bool) -> dict[str, int]:
    store = catalogue.store
    if not store.exists():
        return {}
    if not sizes:
        return dict.fromkeys(store.names(), UNKNOWN_SIZE)
    return {name: stat.size if isinstance(stat, Stat) else UNKNOWN_SIZE for name, stat in store.walk()}


def _nested_archives(stored: Iterable[str]) -> list[str]:
    """The outermost ones."""
    folders = sorted(set(filter(None, map(names.archive_of_record, stored))))
    return [each for each in folders if not any(each.startswith(top) for top in folders if top != each)]


class _Sorter:
    """Opens the files that no record names, and puts each in one of a survey's lists."""

    def __init__(self, catalogue: Catalogue, found: Survey) -> None:
        self._catalogue = catalogue
        self._known = catalogue.facts.files
        self._found = found
        self._holders: dict[str, bytes] = {}  # the id of the file that a name was seen to hold
        self._paths: dict[bytes, str] = {}  # the path that each id was first seen with

    def sort(self, stored: list[str]) -> None:
        inspected = self._inspect(stored)
        ids = Counter(each.identity.archive for each in inspected if each.identity and each.owners)
        self._found.archive = self._catalogue.id or next((id for id, _ in ids.most_common(1)), b"")
        joining = [each.joining(self._found.archive) for each in inspected]
        self._holders = {each.file.stored: each.file.id for each in joining}
        for each in joining:
            if not clutter.is_clutter(each.file.stored):
                self._place(each)
        for each in joining:  # A sync tool's second copy counts only if it is the only one.
            if clutter.is_clutter(each.file.stored) and each.file.id not in self._paths:
                self._place(each)
        self._claim_damaged_asides()

    def _place(self, each: Found) -> None:
        if self._paths.setdefault(each.file.id, each.path) != each.path:  # It is a copy, by another name.
            id = mac(each.file.id, b"copy", encode_name(each.file.stored), ID_BYTES)
            each = each._replace(file=each.file._replace(id=id))
        recorded = self._known.get(each.file.id)
        if each.is_model:
            self._found.models.append(each.file.stored)
        elif recorded is None:
            self._add_unrecorded(each)
        elif recorded.stage == PruneState.DELETED:
            self._found.pruned.append(each.file)
        elif recorded.stored != each.file.stored:
            self._place_second(recorded, each.file.stored)

    def _add_unrecorded(self, each: Found) -> None:
        if each.is_of(self._found.archive):
            self._found.left.append(each)
        else:
            self._found.waiting.append(each)

    def _place_second(self, recorded: File, name: str) -> None:
        """A recorded file has turned up under another name."""
        if self._holder_of(recorded.stored) != recorded.id:
            self._found.moved.append(recorded._replace(stored=name).revised())
        elif names.set_aside_pin(name):
            self._found.spares.append(name)
        else:
            self._found.strays[name] = NotYoursError(f"it is a second copy of {recorded.stored}", "delete it")

    def _claim_damaged_asides(self) -> None:
        """A damaged file that was set aside can't say which it is, but its name does."""
        asides = {names.set_aside_pin(name): name for name in self._found.strays if names.set_aside_pin(name)}
        for recorded in self._known.values() if asides else ():
            name = asides.get(recorded.pin)
            if name is None:
                continue
            del self._found.strays[name]
            if recorded.stage == PruneState.DELETED:
                self._found.pruned.append(recorded._replace(stored=name))
            elif self._holder_of(recorded.stored) in (b"", recorded.id) and recorded.stored in self._found.sizes:
                self._found.spares.append(name)
            else:
                self._found.moved.append(recorded._replace(stored=name, damaged=True).revised())

    def _holder_of(self, name: str) -> bytes:
        """A recorded name may now hold a file that no record names. Empty if it holds nothing that can be read."""
        if name in self._found.sizes and name not in self._holders:
            self._holders[name] = b""
            for each in self._inspect([name], recorded=True):
                joining = each.joining(self._found.archive)
                self._holders[name] = joining.file.id
                if joining.file.id not in self._known:
                    self._add_unrecorded(joining)
        return self._holders.get(name, b"")

    def _inspect(self, stored: Iterable[str], *, recorded: bool = False) -> list[Found]:
        def look(name: str) -> Found | None:
            try:
                with self._catalogue.store.child(name).open() as file:
                    return inspect(file, name, self._catalogue.key)
            except UnreachableError:
                raise
            except Error as error:
                if not recorded:
                    self._note_stray(name, error)
                return None

        return [each for each in in_threads(look, stored, _AT_ONCE) if each]

    def _note_stray(self, name: str, error: Error) -> None:
        catalogue = self._catalogue
        if not catalogue.id or not isinstance(error, DamagedError | WrongKeyError | UsageError):
            self._found.strays[name] = error.with_traceback(None)
        elif catalogue.mine or not isinstance(error, WrongKeyError):  # A recipient need not be given every file.
            why = f"it is not part of the archive: {error}"
            self._found.strays[name] = NotYoursError(why, "move it out of the store")
