"""Where a backup records what it has done: the catalogue, or a sender's own log."""

import logging
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Collection

from blindpress.archive import dates, names
from blindpress.archive.adoption import adoption
from blindpress.archive.conditions import Conditions
from blindpress.archive.facts import Claim, Facts, File, PruneState
from blindpress.archive.identity import ID_BYTES, digest_of, fingerprints_of
from blindpress.archive.inventory import REBUILD, Inventory
from blindpress.archive.memory import Seen
from blindpress.archive.policy import Policy
from blindpress.archive.sent import SentLog
from blindpress.archive.times import MILLISECOND
from blindpress.batch import Place, Stat
from blindpress.crypto.keys import Key, Recipient
from blindpress.errors import MissingError, UsageError, WrongKeyError
from blindpress.jobs.owner.backup.layouts import HIDDEN, PLAIN, Layout, require_layout
from blindpress.jobs.owner.inputs import failures
from blindpress.jobs.tasks import Failure
from blindpress.jobs.wording import count

_log = logging.getLogger("blindpress")
_FEW_DATES = 100  # So few files' dates are read again by each command, unless that changes one.


class Ledger(ABC):
    """Making one reads the store, checks that a backup may go on, and writes nothing."""

    store: Place
    id: bytes  # keys its digests and this machine's journals
    facts: Facts
    layout: Layout
    policy = Policy()
    knows_paths = True  # Otherwise no path can end, or share another's file.

    @abstractmethod
    def open(self, recipients: Collection[Recipient], *, dry_run: bool) -> list[Failure]:
        """Get ready to record. Gives what is wrong with the archive, which doesn't stop a backup."""

    @abstractmethod
    def conditions(self) -> Conditions: ...

    @abstractmethod
    def append(self, facts: Facts, offered: Collection[Recipient]) -> None: ...

    def now(self) -> int:
        return time.time_ns()

    def path_for(self, name: str) -> str:
        """As the facts and the journals have it."""
        return name

    def sealed_digest(self, sha256: bytes) -> bytes:
        """As a new file is to hold it."""
        return digest_of(self.id, sha256)

    def id_in_catalogue(self, file: File) -> bytes:
        return file.id

    def public_keys(self, fingerprints: frozenset[bytes]) -> tuple[Recipient, ...]:
        """Those that are known."""
        return tuple(each for each in self.facts.recipients if fingerprints_of([each]) <= fingerprints)

    def catch_up(self) -> None:  # noqa: B027 - only a catalogue has other writers
        """Learn what other runs have recorded meanwhile."""

    def claim(self, files: set[bytes], offered: Collection[Recipient]) -> tuple[list[Claim], set[bytes]]:
        """Before files are given other paths. Gives the claims to release, and the files that `prune` got first."""
        return [], set()

    def settle(self) -> None:  # noqa: B027 - only a catalogue follows the files that were set aside
        """After files were stored and recorded."""


class CatalogueLedger(Ledger):
    """The owner's."""

    def __init__(self, store: Place, key: Key, *, plain: bool | None, new: bool) -> None:
        self.store = store
        self.inventory = Inventory(store, key)
        self._catalogue = self.inventory.catalogue
        self.inventory.require_owner()
        self.inventory.survey(ours_only=True)
        self.inventory.require_owner()
        self.id = self._catalogue.id
        self.facts = self.inventory.facts
        self.policy = self._catalogue.policy
        if self.id:
            self.layout = require_layout(store, PLAIN if self._catalogue.plain else HIDDEN, plain)
            self._catalogue.clock.require_sound()
        else:
            self._require_room(new)
            self.layout = self._first_layout(plain)

    def open(self, recipients: Collection[Recipient], *, dry_run: bool) -> list[Failure]:
        inventory = self.inventory
        faults = list(failures(inventory, self._catalogue.faults())) if self.id else []
        if dry_run:
            self.id = self.id or secrets.token_bytes(ID_BYTES)
            self.facts = Facts().merge(inventory.facts)
            return faults
        self.store.sweep()
        self.store.child(names.CATALOGUE).sweep()
        if not self.id:
            self._begin(recipients)
        inventory.adopt()
        self.id = self._catalogue.id
        self.facts = self._catalogue.facts
        self._correct_dates()
        if inventory.found.waiting:
            _log.info("waiting for accept: %s, which verify names", count(len(inventory.found.waiting), "file"))
        return faults

    def conditions(self) -> Conditions:
        return Conditions(self.store, self.id, self.facts, self.inventory.found.sizes, self.inventory.key)

    def append(self, facts: Facts, offered: Collection[Recipient]) -> None:
        self._catalogue.append(facts, offered)

    def now(self) -> int:
        return self._catalogue.clock.now()

    def public_keys(self, fingerprints: frozenset[bytes]) -> tuple[Recipient, ...]:
        return self._catalogue.public_keys(fingerprints)

    def catch_up(self) -> None:
        self._catalogue.catch_up()

    def claim(self, files: set[bytes], offered: Collection[Recipient]) -> tuple[list[Claim], set[bytes]]:
        """A `prune` then either sees the claim, or has already announced the file."""
        if not files:
            return [], set()
        now = self.now()
        self.append(Facts(claims={Claim(id, now): False for id in files}), offered)
        self.catch_up()
        recorded = files & self.facts.files.keys()  # Any other stays claimed, since its writer may still be running.
        overtaken = {id for id in recorded if self.facts.files[id].stage != PruneState.KEPT}
        return [Claim(id, now) for id in recorded], overtaken

    def settle(self) -> None:
        if self.layout.sets_aside and self.store.child(names.EARLIER).exists():
            self.inventory.survey(ours_only=True)
            self.inventory.adopt()

    def _require_room(self, new: bool) -> None:
        found = self.inventory.found
        if self.inventory.lost:
            raise MissingError(f"the catalogue of {self.store} is missing", REBUILD)
        if self.inventory.id:
            raise UsageError(f"{self.store} is a folder inside an archive", "give -o the archive's top")
        if not found.waiting and any(isinstance(why, WrongKeyError) for why in found.strays.values()):
            raise WrongKeyError(f"this key opens none of the files in {self.store}", "use their key, or another folder")
        if self._catalogue.replaced and not new:
            raise _vanished(self.store)

    def _first_layout(self, plain: bool | None) -> Layout:
        """A store of the first release has files, and no catalogue."""
        earlier = [each.file.stored for each in self.inventory.found.waiting if each.predates_archives]
        if not earlier:
            return PLAIN if plain else HIDDEN
        if any(map(names.is_hidden, earlier)):
            return require_layout(self.store, HIDDEN, plain)
        if plain is None:
            _log.info("%s keeps its plain names: rekey --hide-names makes a copy that hides them", self.store)
        return require_layout(self.store, PLAIN, plain)

    def _begin(self, recipients: Collection[Recipient]) -> None:
        earlier = [each for each in self.inventory.found.waiting if each.predates_archives]
        facts = adoption(Facts(), earlier, self.now())
        plain = self.layout is PLAIN
        if not self._catalogue.begin(secrets.token_bytes(ID_BYTES), facts, plain=plain, offered=recipients):
            require_layout(self.store, PLAIN if self._catalogue.plain else HIDDEN, plain)
        self.inventory.survey(ours_only=True)

    def _correct_dates(self) -> None:
        files = dates.outdated(self.facts) if self.policy else dates.doubtful(self.facts)
        dated = dates.read_again(self.inventory, files)
        before = {(file.id, file.taken, file.rating) for file in files}
        after = {(file.id, file.taken, file.rating) for file in dated.files.values()}
        if self.policy or len(files) > _FEW_DATES or not after <= before:
            self._catalogue.append(dated)


class SenderLedger(Ledger):
    """Of a writer with only public keys, which can't read the catalogue."""

    knows_paths = False

    def __init__(self, store: Place, *, plain: bool | None, new: bool) -> None:
        self.store = store
        listing = list(store.walk()) if store.exists() else []
        self._sizes = {
            name: stat.size for name, stat in listing if isinstance(stat, Stat) and name.endswith(names.SUFFIX)
        }
        self._log = SentLog(store)
        has_catalogue = any(names.archive_of_record(name) == "" for name, _ in listing)
        self._begins_again = not (self._sizes or has_catalogue) and bool(self._log.facts or Seen.at(store).archive)
        if self._begins_again and not new:
            raise _vanished(store)
        self.id = self._log.id
        self.facts = self._log.facts
        self.layout = self._layout(plain)

    def open(self, recipients: Collection[Recipient], *, dry_run: bool) -> list[Failure]:
        if dry_run:
            return []
        if self._begins_again:
            Seen().remember(self.store)
        self._log.begin()
        return []

    def conditions(self) -> Conditions:
        return Conditions(self.store, self.id, self.facts, self._sizes, key=None)

    def append(self, facts: Facts, offered: Collection[Recipient]) -> None:
        if facts:
            facts.recipients.update(offered)
            self._log.append(facts)

    def now(self) -> int:
        """After all that it has sent, since a camera's clock may have been reset."""
        latest = max((file.made for file in self.facts.files.values()), default=0)
        return max(time.time_ns(), latest + MILLISECOND)

    def path_for(self, name: str) -> str:
        return self._log.hashed(name)

    def sealed_digest(self, sha256: bytes) -> bytes:
        return sha256

    def id_in_catalogue(self, file: File) -> bytes:
        return file.pin

    def _layout(self, plain: bool | None) -> Layout:
        """Plain names in the store don't decide it: a provider could plant them."""
        sent = [file.stored for file in self.facts.files.values() if file.stored in self._sizes]
        if sent:
            return require_layout(self.store, HIDDEN if names.is_hidden(sent[-1]) else PLAIN, plain)
        if self._sizes and all(map(names.is_hidden, self._sizes)):
            return require_layout(self.store, HIDDEN, plain)
        if self._sizes and plain is None:
            _log.info("%s shows names, but with no key these are hidden unless you give --plain-names", self.store)
        return PLAIN if plain else HIDDEN


def _vanished(store: Place) -> MissingError:
    return MissingError(
        f"this machine has seen an archive in {store}, which has gone",
        "check the address, and that the disk is mounted; to begin another there, give --new",
    )
