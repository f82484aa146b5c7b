"""Reading a store's records into one set of facts, and adding to them."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from blindpress.archive import clock, packing, records
from blindpress.archive.audiences import Audience, able_to_read, by_audience
from blindpress.archive.clock import Clock
from blindpress.archive.facts import CLAIM_LIFETIME, Facts, PolicyText
from blindpress.archive.memory import Seen
from blindpress.archive.names import CATALOGUE, FIRST_RECORD, record_name
from blindpress.archive.policy import Policy
from blindpress.archive.record_names import is_record_name, next_name, number_of, records_in
from blindpress.archive.records import NewerRecordError, Record
from blindpress.batch import Place, Stat
from blindpress.crypto.archive_keys import author_of, fingerprint
from blindpress.crypto.keys import Key, Recipient
from blindpress.errors import DamagedError, Error, ExistsError, LimitError, MissingError, StoreError, WrongKeyError
from blindpress.parallel import in_threads

RECORDS_PER_SNAPSHOT = 64
_LARGE_RECORD = 1 << 20
_MANY_FILES = 10_000
RESTORE_OR_ACCEPT = "restore it from another copy of the store; or run accept, to go on with what is left"
_AT_ONCE = 8  # records that are fetched


class Catalogue:
    """`id` is empty if the store has none that this key can read."""

    def __init__(self, store: Place, key: Key) -> None:
        self.store = store
        self.key = key
        self.id = b""
        self.plain = False
        self.author = b""
        self.facts = Facts()
        self.listed: dict[str, Stat | Error] = {}  # the records in the store, by name
        self.refused: dict[str, Error] = {}  # those of them that can't be used, and why
        self.began = 0  # the time of its first record
        self._authors: set[bytes] = set()  # whose records count
        self._used: dict[str, Record] = {}  # without their facts
        self._summed_up: set[str] = set()
        self._waived: set[str] = set()
        self._has_read_all = False
        self._seen = Seen.at(store)  # before the listing, or a run beside this one could make the store look old
        self.refresh()

    # What it says.

    @property
    def mine(self) -> bool:
        """Whether this key wrote it. A recipient can read a catalogue, and can't add to it."""
        return self.author in self._own_authors(self.id)

    @property
    def recipients(self) -> Audience:
        """Those who can read all of it."""
        audiences = [record.recipients for record in self._latest()]
        if not audiences:
            return ()
        return tuple(each for each in audiences[0] if all(each in audience for audience in audiences))

    @property
    def policy(self) -> Policy:
        return _parsed(self.facts.policy)

    @property
    def clock(self) -> Clock:
        latest = self._latest()
        return Clock(
            newest=max((record.time for record in latest), default=0),
            steady_since=max((record.steady_since for record in latest), default=0),
        )

    def public_keys(self, fingerprints: frozenset[bytes]) -> Audience:
        """Those that are known. Release 0.2.0 kept a key only in the records that it could read."""
        known = {fingerprint(each): each for each in self.facts.recipients}
        if not fingerprints <= known.keys() and not self._has_read_all:
            self.check_every_record()
            return self.public_keys(fingerprints)
        return tuple(known[each] for each in sorted(fingerprints) if each in known)

    def times(self) -> dict[int, list[int]]:
        """The times of the records in use, by their numbers."""
        numbered: dict[int, list[int]] = {}
        for name, record in self._used.items():
            numbered.setdefault(number_of(name), []).append(record.time)
        return numbered

    # What is wrong with it.

    @property
    def replaced(self) -> bool:
        """Whether this machine has seen another archive here, or this one from another author."""
        if not self._seen.archive:
            return False
        same_author = self.mine or self._seen.author == self.author.hex()
        return not same_author or self._seen.archive != _hash(self.id)

    def gaps(self) -> set[str]:
        """The records that should count, and don't. With any, the listing may be wrong."""
        expected = self._named()
        if not self.replaced:
            expected.update(self._seen.heads)
        return expected - self._used.keys() - self._summed_up - self._excused()

    def lost(self) -> set[str]:
        """The gaps, and the unreadable records that may be the newest."""
        return self.gaps() | (self.refused.keys() - self._summed_up - self._excused())

    def faults(self) -> dict[str, Error]:
        """By stored name."""
        if self.replaced:
            what = "another archive" if self.id else "a catalogue"
            hint = "check the address, and that the disk is mounted; if you began again here, run accept"
            return {CATALOGUE: DamagedError(f"this machine has seen {what} here, which has gone", hint)}
        reasons = {name: f"the record was changed, or is a stranger's: {why}" for name, why in self.refused.items()}
        for name in self._named() - self.listed.keys():
            reasons[name] = "a record of the catalogue is missing"
        for name in self.gaps() - reasons.keys():
            reasons[name] = "the store was put back to an earlier state: this machine has seen a newer record"
        unexcused = reasons.keys() - self._excused()
        return {record_name(name): DamagedError(reasons[name], RESTORE_OR_ACCEPT) for name in sorted(unexcused)}

    # Reading.

    def refresh(self) -> None:
        """Read the records that are new, and that no snapshot sums up."""
        self.listed = records_in(self.store)
        first = None if self.id else self._identify()

        def fetch(name: str) -> Record | Error:
            return first if first and name == first.name else self._fetch(name)

        pending = (name for name in sorted(self.listed, reverse=True) if self._is_new(name))
        while names := self._next_to_fetch(pending):
            for name, record in zip(names, in_threads(fetch, names, _AT_ONCE), strict=True):
                if name not in self._summed_up:
                    self._consider(name, record)
        self._remember()

    def catch_up(self) -> None:
        """`refresh`, before a run writes. It must not go on with the old key once the archive has a new one."""
        before = set(self.refused)
        self.refresh()
        if any(isinstance(self.refused[name], WrongKeyError) for name in self.refused.keys() - before):
            hint = "if the key was changed, run that rekey once more, and then this with the new key"
            raise WrongKeyError(f"{self.store} has just got a record that this key doesn't open", hint)

    def every_record(self) -> Iterator[Record]:
        """The sound ones, oldest first, with those that `refresh` skips. The others are noted as faults."""
        for name in sorted(self.listed.keys() - self.refused.keys()):
            record = self._checked(name, self._fetch(name))
            if record:
                yield record

    def check_every_record(self) -> None:
        for record in self.every_record():
            self.facts.recipients.update(record.recipients)
        self._has_read_all = True

    # Writing.

    def begin(self, archive: bytes, facts: Facts, *, plain: bool, offered: Iterable[Recipient] = ()) -> bool:
        """Write the first record. False if another run has just done so, whose archive this then is."""
        self._become(archive, plain, author_of(self.key, archive))
        try:
            self._write(facts, able_to_read(facts.files.values(), offered), snapshot=True)
        except ExistsError:
            self.id = b""
            self._seen = Seen()
            self.refresh()
            if not self.mine:
                hint = "use another folder"
                raise WrongKeyError(f"another key has just begun an archive in {self.store}", hint) from None
            return False
        self._forget_what_was_seen()
        return True

    def append(self, facts: Facts, offered: Iterable[Recipient] | None = None) -> None:
        """Record these facts, if there are any. Each of `offered` gets those about the files that they can read."""
        if not facts:
            return
        for version in facts.versions.values():
            if version.file not in facts.files:
                facts.files[version.file] = self.facts.file_of(version)
        everyone = self.recipients if offered is None else offered
        standing = _parsed(max(self.facts.policy, facts.policy)).recipients
        chosen = [each for each in dict.fromkeys(everyone) if each not in standing]
        others = self.facts.recipients.difference(chosen, standing)
        for audience, part in by_audience(facts, self.facts, chosen, others):
            self._write(part, (*audience, *standing))
        revises_most = len(facts.files) > max(len(self.facts.files) // 2, _MANY_FILES)  # Each would be read twice.
        if (revises_most or len(self._latest()) >= RECORDS_PER_SNAPSHOT) and not self.lost():
            self.snapshot()

    def snapshot(self, audience: Audience | None = None, *, at: Clock | None = None) -> None:
        """Record every fact, so that a reader needs none of the records so far."""
        if audience is None:
            readers = able_to_read(self.facts.files.values(), self.recipients)
            audience = tuple(dict.fromkeys([*readers, *self.policy.recipients]))
        lapsed = time.time_ns() - CLAIM_LIFETIME
        claims = {claim: False for claim in self.facts.open_claims() if claim.time > lapsed}
        self._write(replace(self.facts, claims=claims), audience, snapshot=True, at=at)

    def waive_faults(self, revived: Facts) -> None:
        """Take what is left for all that there is, on this machine and, for the owner, on every other."""
        unsound = (self.refused.keys() | (self._named() - self.listed.keys())) - self._waived
        if self.mine and (unsound or revived):
            self._waived |= unsound
            self.facts.merge(revived)
            self.snapshot()
        self._forget_what_was_seen()

    def waive_time(self) -> bool:
        """Take this machine's clock for the right one. Gives whether any time had to be moved."""
        now = time.time_ns()
        corrections = clock.brought_back(self.facts, now)
        if not corrections and not self.clock.fault():
            return False
        self.facts.merge(corrections)
        latest = max((max(each.added, each.ended) for each in corrections.versions.values()), default=now)
        steady_since = max((each.steady_since for each in self._used.values() if each.time <= now), default=0)
        self.snapshot(at=Clock(newest=latest, steady_since=steady_since))
        return True

    def _write(self, facts: Facts, audience: Audience, *, snapshot: bool = False, at: Clock | None = None) -> None:
        parents = tuple(sorted(self._used.keys() | self._summed_up)) if snapshot else self._heads()
        at = at or self.clock
        now = at.now()
        record = Record(
            archive=self.id,
            name=next_name(parents) if parents or self.listed else FIRST_RECORD,
            time=now,
            steady_since=at.steady_at(now),
            packed=packing.pack(facts),
            plain=self.plain,
            snapshot=snapshot,
            parents=parents,
            waived=tuple(sorted(self._waived)) if snapshot else (),
            recipients=audience,
        )
        blob = records.seal(record, self.key, self.key)
        self.store.child(record_name(record.name)).write(blob)
        self.listed[record.name] = Stat(len(blob), record.time)
        is_known = facts.files is self.facts.files
        self._use(record, Facts() if is_known else facts)
        self._remember()

    # The records, one by one.

    def _identify(self) -> Record | None:
        """Take the archive's id from its first record, or else its newest. One's own count before any other's."""
        chosen = None
        for name in sorted(self.listed, key=lambda name: (name == FIRST_RECORD, name), reverse=True):
            record = self._fetch(name)
            if isinstance(record, Error):
                self.refused[name] = record
            elif record.author in self._own_authors(record.archive):
                chosen = record
                break
            else:
                chosen = chosen or record
        if chosen:
            self._become(chosen.archive, chosen.plain, chosen.author)
            self.began = chosen.time
        return chosen

    def _become(self, archive: bytes, plain: bool, author: bytes) -> None:
        self.id = archive
        self.plain = plain
        self.author = author
        self._authors = self._own_authors(archive) if self.mine else {author}

    def _own_authors(self, archive: bytes) -> set[bytes]:
        return {author_of(key, archive) for key in (self.key, *self.key.others)}

    def _next_to_fetch(self, pending: Iterator[str]) -> list[str]:
        """Several at once, but none past a large one. That may be a snapshot, which makes the rest needless."""
        names = []
        for name in islice(pending, _AT_ONCE):
            names.append(name)
            stat = self.listed[name]
            if isinstance(stat, Stat) and stat.size > _LARGE_RECORD:
                break
        return names

    def _is_new(self, name: str) -> bool:
        return not (name in self._used or name in self._summed_up or name in self.refused)

    def _fetch(self, name: str) -> Record | Error:
        """A store that fails is an error of the run, and says nothing against the record."""
        stat = self.listed[name]
        if isinstance(stat, Error) or not is_record_name(name):
            return DamagedError("it is not a record")
        if stat.size > 2 * records.RECORD_BYTES:
            return LimitError("it is too large for a record")
        try:
            record = records.unseal(self.store.child(record_name(name)).read(), self.key)
        except NewerRecordError as error:
            if error.author in self._own_authors(error.archive):
                raise NewerRecordError(f"a later release has written to {self.store}", error.hint) from None
            return error.with_traceback(None)
        except Error as error:
            if isinstance(error, StoreError) and not isinstance(error, MissingError):
                raise
            return error.with_traceback(None)
        return record if record.name == name else DamagedError("it has another record's content")

    def _checked(self, name: str, record: Record | Error) -> Record | None:
        if isinstance(record, Error):
            self.refused[name] = record
            return None
        if record.archive != self.id or record.author not in self._authors:
            self.refused[name] = DamagedError("it was not written for this archive")
            return None
        return record

    def _consider(self, name: str, fetched: Record | Error) -> None:
        record = self._checked(name, fetched)
        if record:
            try:
                self._use(record, record.facts())
            except DamagedError as error:
                self.refused[name] = error

    def _use(self, record: Record, facts: Facts) -> None:
        self.facts.merge(facts)
        self.facts.recipients.update(record.recipients)
        self._used[record.name] = replace(record, packed=b"")
        self._waived.update(record.waived)
        if record.snapshot:
            self._summed_up.update(record.parents)

    def _latest(self) -> list[Record]:
        return [record for name, record in self._used.items() if name not in self._summed_up]

    def _named(self) -> set[str]:
        return {parent for record in self._used.values() for parent in record.parents}

    def _heads(self) -> tuple[str, ...]:
        return tuple(sorted(self._used.keys() - self._named()))

    def _excused(self) -> set[str]:
        """The records that the owner has waived, and those that a recipient was not given."""
        if self.mine:
            return set(self._waived)
        return self._waived | {name for name, why in self.refused.items() if isinstance(why, WrongKeyError)}

    # This machine's memory of it.

    def _remember(self) -> None:
        """A record that was seen stays in the memory until one that follows it is."""
        if not self.id or self.replaced:
            return
        before = Seen.at(self.store)
        ahead = set(before.heads) - self._used.keys() - self._summed_up - self._waived - self._named()
        now = Seen(archive=_hash(self.id), author=self.author.hex(), heads=tuple(sorted(ahead.union(self._heads()))))
        if now != before and before.archive in ("", now.archive):
            now.remember(self.store)

    def _forget_what_was_seen(self) -> None:
        self._seen = Seen()
        self._seen.remember(self.store)
        self._remember()


@lru_cache(maxsize=4)
def _parsed(policy: PolicyText) -> Policy:
    if not policy.revision:
        return Policy()
    try:
        return Policy.parse(policy.text)
    except Error as error:
        raise NewerRecordError(
            f"a later release has set this archive's policy: {error}", "upgrade blindpress"
        ) from None


def _hash(archive: bytes) -> str:
    return hashlib.sha256(archive).hexdigest()[:32]
