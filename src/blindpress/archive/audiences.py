"""Who may read each new record. A recipient gets the facts of the files that they can read, and no others."""

from collections.abc import Collection, Iterable
from functools import cache

from blindpress.archive.facts import Facts, File, PruneState
from blindpress.crypto.archive_keys import fingerprint
from blindpress.crypto.keys import Recipient

Audience = tuple[Recipient, ...]


def able_to_read(files: Iterable[File], offered: Iterable[Recipient]) -> Audience:
    """Those who can read every one of the files."""
    reader_sets = {file.terms.readers for file in files if file.stage != PruneState.DELETED}
    return tuple(each for each in offered if all(fingerprint(each) in readers for readers in reader_sets))


def by_audience(facts: Facts, offered: Collection[Recipient]) -> list[tuple[Audience, Facts]]:
    """`facts` has the file of each of its versions. What adds a version comes first, in case the run is killed."""

    @cache
    def audience_of(readers: frozenset[bytes]) -> Audience:
        return tuple(each for each in offered if fingerprint(each) in readers)

    parts: dict[Audience, Facts] = {}
    for file in facts.files.values():
        parts.setdefault(audience_of(file.terms.readers), Facts()).files[file.id] = file
    for version in facts.versions.values():
        parts[audience_of(facts.file_of(version).terms.readers)].versions[version.key] = version
    ordered = sorted(parts.items(), key=lambda part: not any(part[1].current()))
    if not ordered:
        ordered = [(tuple(offered), Facts())]
    for audience, part in ordered:
        part.recipients = set(audience)
    last = ordered[-1][1]
    last.claims = facts.claims
    last.policy = facts.policy
    return ordered
