"""Reading a store's records into one set of facts, and adding to them."""

import hashlib
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from blindpress.archive import records
from blindpress.archive.facts import DAY_NS, Facts, PruneState
from blindpress.archive.memory import Seen
from blindpress.archive.names import CATALOGUE, FIRST_RECORD, RECORD_SUFFIX, record_name
from blindpress.archive.records import NewerRecordError, Record
from blindpress.batch import Place, Stat
from blindpress.crypto.archive_keys import author_of, fingerprint
from blindpress.crypto.keys import Key, Recipient
from blindpress.errors import DamagedError, Error, ExistsError, LimitError, MissingError, StoreError, WrongKeyError
from blindpress.parallel import in_threads

RECORDS_PER_SNAPSHOT = 64
_NAME = re.compile(rf"{FIRST_RECORD}|[0-9]{{8}}-[0-9a-f]{{16}}")
_AT_ONCE = 8  # records that are fetched
RESTORE_OR_ACCEPT = "restore it from another copy of the store; or run accept, to go on with what is left"


class Catalogue:
    """`id` is empty if the store has none that this key can read. Only `refresh` and the writing methods touch it."""

    def __init__(self, store: Place, key: Key) -> None:
        self.store, self.key = store, key
        self.id, self.plain, self.author = b"", False, b""
        self.facts = Facts()
        self.newest = 0  # the time of a record
        self.listed: dict[str, Stat | Error] = {}  # the records in the store, by name
        self.refused: dict[str, Error] = {}  # those of them that can't be used, and why
        self._authors: set[bytes] = set()  # whose records count
        self._used: dict[str, Record] = {}  # without their facts
        self._summed_up: set[str] = set()
        self._waived: set[str] = set()
        self._seen = Seen.at(store)  # before the listing, or a run beside this one could make the store look old
        self.refresh()

    @property
    def mine(self) -> bool:
        """Whether this key wrote it. A recipient can read a catalogue, and can't add to it."""
        return self.author in self._own_authors(self.id)

    @property
    def recipients(self) -> tuple[Recipient, ...]:
        """Those who can read all of it."""
        lists = [record.recipients for record in self._latest()]
        return tuple(each for each in (lists[0] if lists else ()) if all(each in others for others in lists))

    @property
    def replaced(self) -> bool:
        """Whether this machine has seen another archive here, or this one from another author."""
        same_author = self.mine or self._seen.author == self.author.hex()
        return bool(self._seen.archive) and not (same_author and self._seen.archive == _hash(self.id))

    @property
    def begun_again(self) -> bool:
        """Whether this machine began it where it had seen another. Its listing is sound, but that other has gone."""
        return self._seen.begun_again

    def gaps(self) -> set[str]:
        """The records that should count, and don't. With any, the listing may be wrong."""
        known = self._used.keys() | self._summed_up | self._waived | self.others_only()
        return {*self._named(), *(() if self.replaced else self._seen.heads)} - known

    def others_only(self) -> set[str]:
        """The records that a recipient was not given."""
        return set() if self.mine else {name for name, why in self.refused.items() if isinstance(why, WrongKeyError)}

    def faults(self) -> dict[str, Error]:
        """What is wrong with it, by stored name."""
        if self.replaced:
            what = "another archive" if self.id else "a catalogue"
            hint = "check the address, and that the disk is mounted; if you began again here, run accept"
            return {CATALOGUE: DamagedError(f"this machine has seen {what} here, which has gone", hint)}
        found = {name: f"the record was changed, or is a stranger's: {why}" for name, why in self.refused.items()}
        found |= dict.fromkeys(self._named() - self.listed.keys(), "a record of the catalogue is missing")
        for name in self.gaps() - found.keys():
            found[name] = "the store was put back to an earlier state: this machine has seen a newer record"
        excused = self._waived | self.others_only()
        return {record_name(n): DamagedError(why, RESTORE_OR_ACCEPT) for n, why in found.items() if n not in excused}

    def refresh(self) -> None:
        """Read the records that are new, and that no snapshot sums up."""
        folder = self.store.child(CATALOGUE)
        listing = folder.walk() if folder.exists() else ()
        self.listed = {
            n.removesuffix(RECORD_SUFFIX): s for n, s in listing if n.endswith(RECORD_SUFFIX) and "/" not in n
        }
        first = None if self.id else self._identify()
        pending = (name for name in sorted(self.listed, reverse=True) if self._is_new(name))
        while names := list(islice(pending, _AT_ONCE)):
            fetched = in_threads(lambda name: first if first and name == first.name else self._fetch(name), names, 8)
            for name, record in zip(names, fetched, strict=True):
                if name not in self._summed_up:
                    self._consider(name, record)
        self._remember()

    def check_every_record(self) -> None:
        """Including those that a snapshot sums up, which `refresh` skips."""
        self.each_record(lambda record: None)

    def each_record(self, work: Callable[[Record], None]) -> None:
        """On each sound record in the store, oldest first. The others are noted as faults."""
        for name in sorted(self.listed.keys() - self.refused.keys()):
            if record := self._checked(name, self._fetch(name)):
                work(record)

    def begin(self, archive: bytes, plain: bool, facts: Facts, recipients: Iterable[Recipient] = ()) -> bool:
        """Write the first record. False if another run has just done so, whose archive this then is."""
        self._become(archive, plain, author_of(self.key, archive))
        try:
            self._write(self._record(facts, self._readers_of(facts, recipients), snapshot=True))
            if self.replaced:
                self._seen = Seen(_hash(archive), self.author.hex(), self._heads(), begun_again=True)
                self._seen.remember(self.store)
            return True
        except ExistsError:
            self.id = b""
            self.refresh()
            if not self.mine:
                raise WrongKeyError(
                    f"another key has just begun an archive in {self.store}", "use another folder"
                ) from None
            return False

    def append(self, facts: Facts, recipients: Iterable[Recipient] | None = None) -> None:
        """Record these facts, if there are any, for those of `recipients` who can read the files in them."""
        if not facts:
            return
        files = {version.file: self.facts.files.get(version.file) for version in facts.versions.values()}
        facts = replace(facts, files={id: file for id, file in files.items() if file} | facts.files)
        offered = self.recipients if recipients is None else recipients
        self._write(self._record(facts, self._readers_of(facts, offered)))
        if len(self._latest()) >= RECORDS_PER_SNAPSHOT and not self.gaps():
            self.snapshot(self._readers_of(self.facts, self.recipients))

    def snapshot(self, recipients: tuple[Recipient, ...]) -> None:
        """Record every fact, so that a reader needs none of the records so far."""
        lapsed = time.time_ns() - DAY_NS
        claims = {claim: False for claim, released in self.facts.claims.items() if not released and claim[1] > lapsed}
        self._write(self._record(replace(self.facts, claims=claims), recipients, snapshot=True))

    def accept(self) -> None:
        """Take what is left for all that there is, on this machine and, for the owner, on every other."""
        unsound = (self.refused.keys() | (self._named() - self.listed.keys())) - self._waived
        if self.mine and unsound:
            self._waived |= unsound
            self.snapshot(self._readers_of(self.facts, self.recipients))
        self._seen = Seen()
        self._seen.remember(self.store)
        self._remember()

    def catch_up(self) -> None:
        """`refresh`, before a run writes. It must not go on with the old key once the archive has a new one."""
        before = set(self.refused)
        self.refresh()
        if any(isinstance(self.refused[name], WrongKeyError) for name in self.refused.keys() - before):
            hint = "if the key was changed, run that rekey once more, and then this with the new key"
            raise WrongKeyError(f"{self.store} has just got a record that this key doesn't open", hint)

    def _identify(self) -> Record | None:
        """Take the archive's id from its first record, or else its newest. One's own count before any other's."""
        chosen = None
        for name in sorted(self.listed, key=lambda name: (name == FIRST_RECORD, name), reverse=True):
            if isinstance(record := self._fetch(name), Error):
                self.refused[name] = record
            elif record.author in self._own_authors(record.archive):
                chosen = record
                break
            else:
                chosen = chosen or record
        if chosen:
            self._become(chosen.archive, chosen.plain, chosen.author)
        return chosen

    def _become(self, archive: bytes, plain: bool, author: bytes) -> None:
        self.id, self.plain, self.author = archive, plain, author
        self._authors = self._own_authors(archive) if self.mine else {author}

    def _own_authors(self, archive: bytes) -> set[bytes]:
        return {author_of(key, archive) for key in (self.key, *self.key.others)}

    def _is_new(self, name: str) -> bool:
        return not (name in self._used or name in self._summed_up or name in self.refused)

    def _fetch(self, name: str) -> Record | Error:
        """A store that fails is an error of the run, and says nothing against the record."""
        try:
            if isinstance(stat := self.listed[name], Error) or not _NAME.fullmatch(name):
                raise DamagedError("it is not a record")
            if stat.size > 2 * records.RECORD_BYTES:
                raise LimitError("it is too large for a record")
            record = records.unseal(self.store.child(record_name(name)).read(), self.key)
            return record if record.name == name else DamagedError("it has another record's content")
        except Error as error:
            if isinstance(error, StoreError) and not isinstance(error, MissingError):
                raise
            if isinstance(error, NewerRecordError) and error.author in self._own_authors(error.archive):
                raise NewerRecordError(f"a later release has written to {self.store}", error.hint) from None
            return error.with_traceback(None)

    def _checked(self, name: str, record: Record | Error) -> Record | None:
        if isinstance(record, Record) and record.archive == self.id and record.author in self._authors:
            return record
        self.refused[name] = (
            record if isinstance(record, Error) else DamagedError("it was not written for this archive")
        )
        return None

    def _consider(self, name: str, fetched: Record | Error) -> None:
        if record := self._checked(name, fetched):
            try:
                self._use(record, records.unpack(record.facts))
            except DamagedError as error:
                self.refused[name] = error

    def _use(self, record: Record, facts: Facts) -> None:
        self.facts.merge(facts)
        self._used[record.name] = replace(record, facts=b"")
        self._summed_up.update(record.parents if record.snapshot else ())
        self._waived.update(record.waived)
        self.newest = max(self.newest, record.time)

    def _latest(self) -> list[Record]:
        return [record for name, record in self._used.items() if name not in self._summed_up]

    def _named(self) -> set[str]:
        return {parent for record in self._used.values() for parent in record.parents}

    def _heads(self) -> tuple[str, ...]:
        return tuple(sorted(self._used.keys() - self._named()))

    def _readers_of(self, facts: Facts, offered: Iterable[Recipient]) -> tuple[Recipient, ...]:
        terms = {file.terms for file in facts.files.values() if file.stage != PruneState.DELETED}
        return tuple(each for each in offered if all(fingerprint(each) in one.readers for one in terms))

    def _record(self, facts: Facts, recipients: tuple[Recipient, ...], snapshot: bool = False) -> tuple[Record, Facts]:
        parents = tuple(sorted(self._used.keys() | self._summed_up)) if snapshot else self._heads()
        name = next_name(parents) if parents or self.listed else FIRST_RECORD
        waived, packed = tuple(sorted(self._waived)) if snapshot else (), records.pack(facts)
        return Record(self.id, name, time.time_ns(), self.plain, snapshot, parents, waived, recipients, packed), facts

    def _write(self, made: tuple[Record, Facts]) -> None:
        record, facts = made
        blob = records.seal(record, self.key, self.key)
        self.store.child(record_name(record.name)).write(blob)
        self.listed[record.name] = Stat(len(blob), record.time)
        self._use(record, Facts() if facts.files is self.facts.files else facts)
        self._remember()

    def _remember(self) -> None:
        """A record that was seen stays in the memory until one that follows it is."""
        if self.id and not self.replaced:
            before = Seen.at(self.store)
            ahead = set(before.heads) - self._used.keys() - self._summed_up - self._waived - self._named()
            now = Seen(_hash(self.id), self.author.hex(), tuple(sorted(ahead.union(self._heads()))), before.begun_again)
            if now != before and before.archive in ("", now.archive):
                now.remember(self.store)


def next_name(earlier: Iterable[str]) -> str:
    numbers: Iterator[int] = (int(name[:8]) for name in earlier if _NAME.fullmatch(name))
    return f"{max(numbers, default=0) + 1:08}-{secrets.token_hex(8)}"


def _hash(archive: bytes) -> str:
    return hashlib.sha256(archive).hexdigest()[:32]
