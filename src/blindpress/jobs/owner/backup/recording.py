"""From matches, and the files that they ended up with, to a record."""

import time
from collections.abc import Iterable

from blindpress.archive.catalogue import Catalogue
from blindpress.archive.facts import Facts, File, PruneState, Terms, Version
from blindpress.archive.identity import digest_of
from blindpress.crypto.keys import Recipient
from blindpress.format.header import SEALED
from blindpress.jobs.owner.backup.matching import Match


def record(
    catalogue: Catalogue, matches: list[Match], fresh: set[bytes], absent: set[bytes], recipients: Iterable[Recipient]
) -> list[Match]:
    """Each match has its file. `fresh` are those that this run wrote. Gives the matches that `prune` has overtaken.

    Any other file is claimed first. Then a `prune` either sees the claim, or has already announced the file.
    """
    if not _changes(catalogue, matches, absent):
        return []
    catalogue.catch_up()
    known, now = catalogue.facts.files, time.time_ns()
    used = {version.file for version in _changes(catalogue, matches, absent).versions.values() if not version.ended}
    claimed = {id for id in used if id in known or id not in fresh}
    if claimed:
        catalogue.append(Facts(claims={(id, now): False for id in claimed}), recipients)
        catalogue.catch_up()
    lost = {id for id in claimed if id in known and known[id].stage != PruneState.KEPT}
    facts = _changes(catalogue, [match for match in matches if _file(match).id not in lost], absent)
    # Release the claims on recorded files. An unrecorded one stays claimed, since its writer may still be running.
    facts.claims = {(id, now): True for id in claimed if id in known}
    catalogue.append(facts, recipients)
    return [match for match in matches if _file(match).id in lost]


def _changes(catalogue: Catalogue, matches: list[Match], absent: set[bytes]) -> Facts:
    known, changes, now = catalogue.facts, Facts(), time.time_ns()
    successors: dict[bytes, File] = {}
    for match in matches:
        file, digest = _file(match), match.source and digest_of(catalogue.id, match.source.sha256)
        if file.id not in known.files:
            changes.add(file._replace(restored_from=match.restored_from))
        elif digest and (file.sender or not file.digest) and file.size == match.task.size:  # It has now been compared.
            changes.add(file := known.files[file.id].amended(digest=digest, sender=b""))
        if (version := _version(match, file, digest, known, now)) != known.versions.get(version[:2]):
            changes.add(version)
        changes.add(*(known.versions[each[:2]].until(version.added if not match.same else now) for each in match.ends))
        successors |= dict.fromkeys(_replaced_by(file, match, catalogue, absent), file)
    for version in known.versions.values() if successors else ():  # Other paths and times get the new copy too.
        if version.file in successors and changes.versions.get(version[:2], version).file == version.file:
            changes.add(version.amended(file=successors[version.file].id))
    return changes


def _replaced_by(file: File, match: Match, catalogue: Catalogue, absent: set[bytes]) -> set[bytes]:
    """The copies of the same source that are missing, or that this run has stored again and no worse."""
    known = catalogue.facts.files
    ids = {id for id in match.copies & absent if not catalogue.plain or known[id].stored == file.stored}
    if match.same and _is_as_good(file.terms, known[match.same.file].terms):
        ids.add(match.same.file)
    return ids - {file.id} if file.size == match.task.size else set()


def _version(match: Match, file: File, digest: bytes | None, known: Facts, now: int) -> Version:
    """As the catalogue should have it."""
    if match.same:
        version = known.versions[match.same[:2]]
    else:
        # A run that adopts this file dates its version `file.made`. Ours is 1 ns later, and so a version of its own:
        # otherwise that run's --mirror would end ours too.
        added = file.made + 1 if file.made and file.id not in known.files else now
        version = Version(match.path, max([added, *(each.added + 1 for each in match.ends)]), file.id)
    if not (match.source and digest):
        return version
    alias = b"" if digest == file.digest and not file.sender else digest
    seen = version._replace(file=file.id, modified=match.source.modified, size=match.source.size, digest=alias)
    return seen if seen == version or not match.same else seen.amended()


def _file(match: Match) -> File:
    assert match.file
    return match.file


def _is_as_good(new: Terms, old: Terms) -> bool:
    readers = new.readers >= old.readers and len(new.slots) >= len(old.slots)
    return readers and new.floor.covers(old.floor) and new.scheme in (SEALED, old.scheme) and new.rebuilt <= old.rebuilt
