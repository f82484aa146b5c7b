"""Who may read each new record. A recipient gets the facts of the files that they can read, and no others."""

from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain

from blindpress.archive.facts import Facts, File, PruneState
from blindpress.crypto.archive_keys import fingerprint
from blindpress.crypto.keys import Recipient

Audience = tuple[Recipient, ...]


def able_to_read(files: Iterable[File], offered: Iterable[Recipient]) -> Audience:
    """Those who can read every one of the files."""
    reader_sets = {file.terms.readers for file in files if file.stage != PruneState.DELETED}
    return tuple(each for each in offered if all(fingerprint(each) in readers for readers in reader_sets))


def by_audience(
    facts: Facts, known: Facts, offered: Collection[Recipient], others: Collection[Recipient]
) -> list[tuple[Audience, Facts]]:
    """`facts` has the file of each of its versions. What adds a version comes first, in case the run is killed.

    The `others` must learn that a file of theirs was sealed again, or has gone. They are told no path but its own.
    """
    with_other_paths = _with_several_paths(facts, known) if others else set()

    @cache
    def readers_among(readers: frozenset[bytes], with_others: bool) -> Audience:
        candidates = (*offered, *others) if with_others else offered
        return tuple(each for each in candidates if fingerprint(each) in readers)

    def audience_of(file: File) -> Audience:
        return readers_among(file.terms.readers, file.id not in with_other_paths)

    parts: dict[Audience, Facts] = {}
    for file in facts.files.values():
        parts.setdefault(audience_of(file), Facts()).files[file.id] = file
    for version in facts.versions.values():
        parts[audience_of(facts.file_of(version))].versions[version.key] = version
    ordered = sorted(parts.items(), key=lambda part: not any(part[1].current()))
    if not ordered:
        ordered = [(tuple(offered), Facts())]
    for audience, part in ordered:
        part.recipients = set(audience)
    last = ordered[-1][1]
    last.claims = facts.claims
    last.policy = facts.policy
    return ordered


def _with_several_paths(facts: Facts, known: Facts) -> set[bytes]:
    """The ids of such files, among those that have a version in `facts`."""
    paths = {version.file: version.path for version in facts.versions.values()}
    versions = chain(facts.versions.values(), known.versions.values() if paths else ())
    return {version.file for version in versions if paths.get(version.file, version.path) != version.path}
