"""What an archive held at one time: a row for each path."""

from collections.abc import Iterable
from operator import attrgetter

from blindpress.archive.companions import with_companions
from blindpress.archive.entries import Entry
from blindpress.archive.facts import Facts, Version, by_path
from blindpress.archive.names import conflict_name, folders_of


def listing(facts: Facts, as_of: int | None = None) -> list[Entry]:
    """In order of path. One of an earlier time may have files that are gone."""
    if as_of is None:
        held = (version for version in facts.current() if not facts.files[version.file].gone)
    else:
        held = (version for version in facts.versions.values() if _held_at(version, as_of))
    entries: dict[str, Entry] = {}
    rivals: list[Entry] = []
    for path, versions in by_path(held).items():
        if len(versions) == 1:
            entries[path] = Entry.of(versions[0], facts.files[versions[0].file])
        else:
            entries[path], *others = _one_for_each_content(versions, facts)
            rivals += others
    for rival in rivals:
        _add_under_conflict_name(rival, entries)
    _part_files_from_folders(entries)
    return with_companions(sorted(entries.values(), key=attrgetter("path")))


def history(facts: Facts, path: str | None = None) -> list[Entry]:
    """Every version of a path, or of all, in order of path and time."""
    versions = [version for version in facts.versions.values() if path in (None, version.path)]
    versions.sort(key=attrgetter("path", "added"))
    return with_companions([Entry.of(version, facts.file_of(version)) for version in versions])


def _held_at(version: Version, time: int) -> bool:
    return version.added <= time and (not version.ended or time < version.ended)


def _one_for_each_content(versions: Iterable[Version], facts: Facts) -> list[Entry]:
    """The owner's files come before any that were sent, originals before shrunk restores, and then the latest."""
    entries = [Entry.of(version, facts.file_of(version)) for version in versions]
    entries.sort(key=_precedence)
    by_source: dict[bytes, Entry] = {}
    for entry in entries:
        first = by_source.setdefault(entry.file.source, entry)
        if entry.file.stored_size and not first.file.stored_size and entry.file.sender == first.file.sender:
            by_source[entry.file.source] = entry  # Two runs stored it at once, and the other shrank it.
    return list(by_source.values())


def _precedence(entry: Entry) -> tuple[bool, bool, int, bytes]:
    return bool(entry.file.sender), bool(entry.file.restored_from), -entry.version.added, entry.file.id


def _add_under_conflict_name(entry: Entry, entries: dict[str, Entry]) -> None:
    """A restore that was backed up again may have made that name a path."""
    name = conflict_name(entry.path, entry.file.id)
    while name in entries and entries[name].file.content != entry.file.content:
        name = conflict_name(name, entry.file.id)
    entries.setdefault(name, entry._replace(path=name))


def _part_files_from_folders(entries: dict[str, Entry]) -> None:
    """No disk can hold both `a` and `a/b`. The older of the file and the folder gets a conflict's name."""
    parents = {path.rpartition("/")[0] for path in entries}
    folders = parents.union(*map(folders_of, parents))
    for path in sorted(folders & entries.keys(), reverse=True):
        file = entries[path]
        inside = [entry for name, entry in entries.items() if name.startswith(f"{path}/")]
        if all(entry.version.added < file.version.added for entry in inside):
            folder = conflict_name(path, file.file.id)
            for entry in inside:
                name = folder + entry.path.removeprefix(path)
                entries[name] = entries.pop(entry.path)._replace(path=name)
        else:
            _add_under_conflict_name(entries.pop(path), entries)
