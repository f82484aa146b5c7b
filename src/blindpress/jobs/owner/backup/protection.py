"""The floor and the readers that a new file gets. They only rise: it has at least those of the file before it."""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from blindpress.archive import listing
from blindpress.archive.companions import with_companions
from blindpress.archive.conditions import least_allowed
from blindpress.archive.entries import Entry
from blindpress.archive.facts import Facts, File, Terms, Version
from blindpress.archive.found import with_date
from blindpress.archive.identity import fingerprints_of
from blindpress.archive.policy import Policy
from blindpress.crypto.keys import Recipient
from blindpress.crypto.sealing import Readers
from blindpress.errors import Error, UsageError
from blindpress.format.floors import DEFAULT_FLOOR, NO_FLOOR, WHOLE_FLOOR, Floor, Measure, uncovered
from blindpress.format.header import OWNER_SLOT, SEALED
from blindpress.jobs.owner.backup.ledgers import Ledger
from blindpress.jobs.owner.demands import Demands
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, Task
from blindpress.owner.settings import Settings

_log = logging.getLogger("blindpress")
_UNKNOWN = File(id=b"", pin=b"", stored="", size=0, terms=Terms(SEALED, NO_FLOOR, slots=b"", readers=frozenset()))


class Protection(NamedTuple):
    floors: tuple[Floor, ...]  # all of which a new file must keep
    recipients: tuple[Recipient, ...]
    own_floor: bool
    inherited: tuple[Terms, ...]  # of the files before it


class Protector:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.demands = Demands(settings)
        self.protected: set[str] = set()  # the paths that the policy keeps whole
        self._settings = settings
        self._ledger = ledger
        self._policy = ledger.policy
        self._weaknesses: dict[tuple[Terms, bool], str | None] = {}
        self.readers_for(self.of(paths=(), before=()))  # The run's recipients and the policy's must go together.

    def protects(self, *paths: str) -> bool:
        return not self.protected.isdisjoint(paths)

    def of(self, *, paths: Sequence[str], before: Iterable[File]) -> Protection:
        """For a new file at one of these paths, in the place of those `before`."""
        inherited = tuple(dict.fromkeys(file.terms for file in before))
        floors = [self._run_floor(), self._policy.floor or NO_FLOOR]
        floors += [terms.floor for terms in inherited if not terms.pictureless]
        if self.protects(*paths):
            floors.append(WHOLE_FLOOR)
        recipients = [*self._settings.readers.recipients, *self._policy.recipients]
        for terms in inherited:
            recipients += self._recipients_of(terms)
        return Protection(
            floors=uncovered(floors),
            recipients=tuple(dict.fromkeys(recipients)),
            own_floor=self._settings.floor is not None,
            inherited=inherited,
        )

    def readers_for(self, protection: Protection) -> Readers:
        try:
            return Readers.of(self._settings.readers.owner, protection.recipients)
        except UsageError as error:
            if not protection.inherited:
                raise
            hint = "give the archive one kind of recipient, with rekey -r"
            raise Error(f"it can't keep the readers of its earlier version: {error}", hint) from None

    def is_kept_by(self, file: File, protection: Protection) -> bool:
        """Whether a stored file will do. What only the policy asks for, it can be given later."""
        if not self.demands.are_met_by(file.terms):
            return False
        return all(is_as_protected(file.terms, terms) for terms in protection.inherited)

    def weakness(self, file: File, *, whole: bool) -> str | None:
        """Many files have the same terms, so the answer is kept."""
        question = file.terms, whole
        if question not in self._weaknesses:
            self._weaknesses[question] = self.demands.weakness(file.terms, whole=whole)
        return self._weaknesses[question]

    def least_for(self, file: File, *, trained: bool) -> Floor:
        """Below this, a copy is stored again. A run that itself shrinks to less has the owner's word for that."""
        least = least_allowed(file, self._policy, protected=False, trained=trained)
        if self._policy.floor is None and least == DEFAULT_FLOOR:
            return self._default_floor() if self._settings.floor is None else NO_FLOOR
        return least

    def _run_floor(self) -> Floor:
        if self._settings.floor is not None:
            return self._settings.floor
        if self._settings.model or self._policy.floor is not None:
            return NO_FLOOR
        return self._default_floor()

    def _default_floor(self) -> Floor:
        quality = min(DEFAULT_FLOOR.value, self._settings.quality or math.inf)
        return Floor(math.floor(quality), Measure.QUALITY)

    def _recipients_of(self, terms: Terms) -> list[Recipient]:
        """The owner needs no public key's slot, though a sender has had to give them one."""
        owner = self._settings.readers.owner
        own = [key.recipient for key in (owner, *owner.others)] if owner else []
        wanted = terms.readers - fingerprints_of(own)
        known = list(self._ledger.public_keys(wanted))
        others = len(terms.slots) - 1 if OWNER_SLOT in terms.slots or owner else len(terms.slots)
        if len(fingerprints_of([*known, *self._settings.readers.recipients])) < others:
            _log.warning("an earlier version has a recipient whose key no record holds: name them again with -r")
        return known


def is_as_protected(new: Terms, old: Terms) -> bool:
    keeps_floor = old.pictureless or new.floor.covers(old.floor)
    return keeps_floor and new.readers >= old.readers and len(new.slots) >= len(old.slots)


def foresee_protected(policy: Policy, facts: Facts, unread: list[Task], runner: Runner) -> set[str]:
    """The paths that the policy will protect once these sources are stored. One's sidecar may come long after it."""
    if not policy.protect:
        return set()
    entries = {
        entry.path: Entry.of(entry.version, entry.file)._replace(path=entry.path) for entry in listing.listing(facts)
    }
    tasks = [Task(task.source, task.name, task.source, task.size, task.modified_ns) for task in unread]
    for outcome in runner.run(_date, Plan(tasks)):
        if outcome.value:
            version = Version.beginning(outcome.path, b"", added=0, modified=outcome.task.modified_ns)
            entries[outcome.path] = Entry.of(version, outcome.value)
    protected = policy.protected(with_companions(list(entries.values())))
    return {entry.path for entry in protected}


def _date(task: Task, threads: int) -> Outcome[File]:
    from blindpress.imagefiles.metadata import dating

    with task.source.open() as file:
        return Outcome(task, value=with_date(_UNKNOWN, dating.of_file(file)))
