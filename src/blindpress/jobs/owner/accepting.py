"""The owner's word for what `verify` would go on reporting."""

import secrets
import time
from collections.abc import Iterator

from blindpress.archive import names
from blindpress.archive.checking import ReplacedError, ResealedError, confirm, open_stored
from blindpress.archive.facts import Facts, File
from blindpress.archive.found import Found, adoption, inspect
from blindpress.archive.identity import ID_BYTES
from blindpress.archive.reading import Archive
from blindpress.archive.selection import Selection
from blindpress.errors import DamagedError, Error, MissingError
from blindpress.jobs.wording import count
from blindpress.parallel import in_threads


def accept(archive: Archive, selection: Selection, *, force: bool = False) -> Iterator[str]:
    """Says each thing that it accepts. With a selection, those are files alone."""
    catalogue = archive.catalogue
    if not (catalogue.id or archive.found.left or archive.found.waiting):
        archive.require_key()
    catalogue.check_every_record()
    faults = {name: why for name, why in archive.faults().items() if name.startswith(names.CATALOGUE)}
    if selection:
        archive.require_owner()
    if not catalogue.id and not (archive.id and not archive.lost):
        yield from _begin(archive, selection)
    if not selection:
        catalogue.accept()
        yield from (f"{archive.prefix}{name}: {error}" for name, error in faults.items())
    if not (catalogue.id and catalogue.mine):
        return
    yield from (f"{each.version.path}, which a stopped run left" for each in archive.found.left)
    archive.adopt()
    chosen = _chosen(archive, selection)
    catalogue.append(adoption(catalogue.facts, chosen, time.time_ns()))
    yield from (archive.prefix + each.version.path for each in sorted(chosen, key=lambda each: each.version.path))
    if force:
        yield from _take_as_they_are(archive, selection)


def _chosen(archive: Archive, selection: Selection) -> list[Found]:
    ids = {entry.file.id for entry in selection.of(archive.waiting(), archive.prefix)}
    return [each for each in archive.found.waiting if each.file.id in ids]


def _begin(archive: Archive, selection: Selection) -> Iterator[str]:
    """A catalogue of the owner's own files."""
    found, id = archive.found, archive.id or secrets.token_bytes(ID_BYTES)
    own = found.left + [each for each in found.waiting if each.predates_archives]
    if not (own or _chosen(archive, selection)):
        return
    plain = not any(names.is_hidden(each.file.stored) for each in own or found.waiting)
    rebuilt = archive.lost
    archive.catalogue.begin(id, plain, adoption(Facts(), own))
    archive.survey()
    if own:
        how = "rebuilt, without its renames, duplicates and removals," if rebuilt else "begun"
        yield f"a catalogue of {archive.store} was {how} from {count(len(own), 'file')}"


def _take_as_they_are(archive: Archive, selection: Selection) -> Iterator[str]:
    """Find the files that were swapped, record those that were sealed again, and give up the others."""
    entries = {e.file.id: e for e in selection.of(archive.history(), archive.prefix) if not e.file.gone}
    wrong = _wrong(archive, [entry.file for entry in entries.values()])
    archive.survey(suspects=[file.stored for file, error in wrong if isinstance(error, ReplacedError)])
    yield from (f"{entries[file.id].path}, at {file.stored}" for file in archive.found.moved if file.id in entries)
    archive.adopt()
    facts = Facts()
    for file, error in _wrong(archive, [archive.facts.files[file.id] for file, _ in wrong]):
        if isinstance(error, ResealedError):
            with archive.place_of(file).open() as stored:
                now = inspect(stored, file.stored, archive.key).file
            facts.add(file.amended(pin=now.pin, terms=now.terms, stored_size=now.stored_size))
            yield f"{entries[file.id].path}, as it is sealed now"
        else:
            facts.add(file.amended(stored=""))
            yield f"the loss of {entries[file.id].path}"
    archive.catalogue.append(facts)


def _wrong(archive: Archive, files: list[File]) -> list[tuple[File, Error]]:
    """A file that is only damaged may yet be salvaged, and is not among them."""

    def fault(file: File) -> Error | None:
        try:
            with open_stored(archive.place_of(file), file) as stored:
                confirm(stored, file, archive.key)
        except (MissingError, ReplacedError, ResealedError) as error:
            return error
        except DamagedError:
            pass
        return None

    return [(file, error) for file, error in zip(files, in_threads(fault, files, 8), strict=True) if error]
