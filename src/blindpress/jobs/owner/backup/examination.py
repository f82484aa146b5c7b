"""Reading the sources that the journal can't vouch for, and finding out what they are."""

from dataclasses import dataclass, field, replace

from blindpress.archive.companions import SIDECARS
from blindpress.archive.facts import File
from blindpress.archive.holdings import Holdings
from blindpress.archive.identity import digest_of
from blindpress.archive.journal import Journal, Standing
from blindpress.archive.names import extension_of
from blindpress.errors import Error
from blindpress.jobs.owner.backup import evidence
from blindpress.jobs.owner.backup.comparisons import Comparison, FindAnotherPicture, FindCopy
from blindpress.jobs.owner.backup.decision import Here, InArchive
from blindpress.jobs.owner.backup.evidence import Source, Witnesses
from blindpress.jobs.owner.backup.hashes import hash_source
from blindpress.jobs.owner.backup.ledgers import Ledger
from blindpress.jobs.owner.backup.situations import Situation
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Failure, Plan, Task, failure

Unread = tuple[Task, Journal]


@dataclass
class Examiner:
    """Of one batch. Each step leaves out the sources that fail in it."""

    ledger: Ledger
    models: ModelCache | None
    runner: Runner
    failures: list[Failure] = field(default_factory=list)
    failed_contents: set[bytes] = field(default_factory=set)

    def hashed(self, batch: list[Unread]) -> list[Source]:
        """In the order given."""
        tasks = [replace(task, destination=task.source) for task, _ in batch]
        outcomes = {outcome.task.name: outcome for outcome in self.runner.run(hash_source, Plan(tasks))}
        sources = []
        for task, journal in batch:
            outcome = outcomes[task.name]
            if outcome.error:
                self.failures.append(failure(outcome.task, outcome.error))
            elif outcome.value:
                path = self.ledger.path_for(task.name)
                source = Source(
                    task=task,
                    path=path,
                    journal=journal,
                    entry=journal.get(path),
                    stamp=outcome.value.stamp,
                    digest=digest_of(self.ledger.id, outcome.value.sha256),
                    contents=frozenset(),
                    hashed=outcome.value,
                )
                sources.append(source)
        return sources

    def identified(self, sources: list[Source], holdings: Holdings) -> list[Source]:
        keys = [self.models.key, *self.models.key.others] if self.models else []
        witnesses = Witnesses(holdings, marker_keys=[self.ledger.id, *(key.secret for key in keys)])
        by_name = {source.task.name: witnesses.testify(source) for source in sources}
        if self.models:
            doubts = ((source, evidence.worth_comparing(source, holdings)) for source in by_name.values())
            tasks = [self._comparison(source, files) for source, files in doubts if files]
            for outcome in self.runner.run(FindCopy(self.models), Plan(tasks)):
                source = by_name[outcome.path]
                if outcome.error:
                    self._fail(by_name.pop(outcome.path), outcome.error)
                elif outcome.value:
                    by_name[outcome.path] = source._replace(contents=source.contents | {outcome.value.content})
        return list(by_name.values())

    def with_other_pictures(self, assessed: list[tuple[Source, Situation]]) -> list[tuple[Source, Situation]]:
        """A camera uses its names again. Only the owner can look, so `accept` sees to a sender's files."""
        if self.models is None:
            return assessed
        by_name = {source.task.name: (source, situation) for source, situation in assessed}
        tasks = [
            self._comparison(source, [file])
            for source, situation in assessed
            if situation.here == Here.CHANGED and situation.archive == InArchive.UNCHANGED
            if extension_of(source.path) not in SIDECARS and source.entry and source.entry.standing == Standing.COPY
            if not (file := self.ledger.facts.file_of(situation.versions[0])).gone and file.taken is not None
        ]
        for outcome in self.runner.run(FindAnotherPicture(self.models), Plan(tasks)):
            source, situation = by_name[outcome.path]
            if outcome.error:
                del by_name[outcome.path]
                self._fail(source, outcome.error)
            elif outcome.value:
                by_name[outcome.path] = source, situation._replace(here=Here.ANOTHER_PICTURE)
        return list(by_name.values())

    def _comparison(self, source: Source, files: list[File]) -> Comparison:
        return Comparison(**alone(source.task).fields(), store=self.ledger.store, files=files)

    def _fail(self, source: Source, error: Error) -> None:
        self.failed_contents |= source.contents
        self.failures.append(failure(alone(source.task), error))


def alone(task: Task) -> Task:
    """For a source of which nothing was written."""
    return replace(task, destination=task.source)
