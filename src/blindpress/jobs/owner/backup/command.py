"""All of `encrypt` into an archive: what comes before a `Backup`, and after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from blindpress.archive import names
from blindpress.batch import Place
from blindpress.batch.stores import Address
from blindpress.crypto.sealing import Readers
from blindpress.errors import UsageError
from blindpress.jobs import plans
from blindpress.jobs.owner.backup.decision import Action, Options
from blindpress.jobs.owner.backup.ledgers import CatalogueLedger, Ledger, SenderLedger
from blindpress.jobs.owner.backup.run import Backup
from blindpress.jobs.owner.backup.sources import find_sources, folder_at, leave_out_key
from blindpress.jobs.owner.encryption import EncryptAlone
from blindpress.jobs.owner.enforcement import Enforcement
from blindpress.jobs.owner.model_cache import ModelCache, store_model
from blindpress.jobs.reports import OnProgress, Report, Workload, followed
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, with_value
from blindpress.owner.settings import Settings

_SEALED_AGAIN = "sealed again, with the floor and the readers that the policy asks for"


@dataclass(frozen=True, kw_only=True)
class Request:
    inputs: Sequence[Address]
    store: Place
    settings: Settings
    options: Options
    models: ModelCache | None  # None for a writer with only public keys
    runner: Runner
    exclude: Sequence[str]
    key_file: Place | None
    protect: Sequence[Address]  # what no output may replace
    plain: bool | None
    new: bool
    dry_run: bool

    def __post_init__(self) -> None:
        if self.options.unshrink and self.settings.quality is not None:
            raise UsageError("--unshrink and --quality contradict each other", "give one of them")


def back_up(request: Request, progress: OnProgress[Action] | None) -> Report[Action]:
    """Whatever is refused is refused before anything is written."""
    store = request.store
    settings = request.settings
    plans.plan(request.inputs, folder_at(store), rename=None, walk=plans.no_file)
    ledger = _ledger(request)
    readers = Readers.of(settings.readers.owner, [*settings.readers.recipients, *ledger.policy.recipients])
    sources = find_sources(
        request.inputs, store, exclude=request.exclude, ignore=ledger.policy.exclude, key_file=request.key_file
    )
    if ledger.layout.sets_aside:  # Two plain names may be one on the store's disk.
        named = Plan(sources.plan.tasks, folder=store)
        plans.name_outputs(named, names.stored_name, request.protect)
        sources.leave_out(named.left_out)

    def outcomes() -> Iterator[Outcome[Action]]:
        yield from sources.plan.left_out
        if not (sources.plan.tasks or ledger.facts or request.new):  # It would begin an archive of nothing.
            yield from sources.evicted
            return
        yield from ledger.open(readers.recipients, dry_run=request.dry_run)
        if settings.model and sources.plan.tasks and not request.dry_run:
            store_model(settings.model, store, readers=readers, at_least=settings.readers)
        backup = Backup(sources, ledger, settings, request.options, request.models, request.runner, request.dry_run)
        yield from backup.outcomes()
        if isinstance(ledger, CatalogueLedger) and ledger.policy and not request.dry_run:
            yield from _enforced(ledger, request.runner)

    return Report(list(followed(outcomes(), Workload.of(sources.plan.tasks), progress)))


def encrypt_alone(request: Request, progress: OnProgress[Action] | None) -> Report[Action]:
    """One file to one file, which is in no archive."""
    options = request.options
    if request.plain is False or options.mirror or options.unshrink:
        hint = "end the output's name with /"
        raise UsageError("--hide-names, --mirror and --unshrink need an output folder", hint)
    plan = plans.plan(request.inputs, request.store, exclude=request.exclude, protect=request.protect)
    if request.key_file:
        leave_out_key(plan, request.key_file)
    work = EncryptAlone(request.settings, request.models, options.force, options.update, request.dry_run)
    outcomes = (
        with_value(each, Action.KEEP if each.skipped else Action.ADD) for each in request.runner.run(work, plan)
    )
    return Report(list(followed(outcomes, Workload.of(plan.tasks), progress)))


def _ledger(request: Request) -> Ledger:
    if request.models:
        return CatalogueLedger(request.store, request.models.key, plain=request.plain, new=request.new)
    if request.options.mirror:
        raise UsageError("only the owner's key can take paths out of an archive", "give -k, or use --update")
    return SenderLedger(request.store, plain=request.plain, new=request.new)


def _enforced(ledger: CatalogueLedger, runner: Runner) -> Iterator[Outcome[Action]]:
    """For the pictures that have become protected, and whatever was stored before the policy."""
    conditions = ledger.conditions()
    for outcome in Enforcement(ledger.inventory, conditions).outcomes(runner):
        notices = () if outcome.error else (_SEALED_AGAIN,)
        yield with_value(replace(outcome, counted=False, common_notices=notices), Action.KEEP)
    conditions.save()
