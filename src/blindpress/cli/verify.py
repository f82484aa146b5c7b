"""blindpress verify"""

from blindpress import batch, jobs
from blindpress.cli import keyring, messages
from blindpress.cli.options import Inputs, Json, KeyFile, Scheduler, Threads
from blindpress.cli.report import report
from blindpress.cli.selecting import ALL, Choice
from blindpress.errors import MissingError, UsageError
from blindpress.format.floors import NO_FLOOR
from blindpress.jobs.owner.choosing import open_inputs
from blindpress.jobs.owner.verifying import Verifying, plan_check, with_verdicts
from blindpress.jobs.wording import count, moment
from blindpress.owner.encrypt import parse_floor


def run(
    *inputs: Inputs,
    key: KeyFile,
    model: keyring.ModelFile = None,
    require: str | None = None,
    source: str | None = None,
    quick: bool = False,
    choice: Choice = ALL,
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Check that every file of an archive is there, is the right one and decrypts, and that it holds no other.

    Parameters
    ----------
    require
        The quality that each file must still have: a PSNR in dB, quality=70, error=2 or whole.
    source
        The folder that was encrypted. Every file in it must have a matching copy.
    quick
        Read only the catalogue, the listing and each file's header. This misses damage inside a file.
    """
    keyring.check_cluster(scheduler, send_key)
    required = parse_floor(require) or NO_FLOOR
    folder = batch.locate(source) if source else None
    if folder and not ((stat := folder.stat()) and stat.folder):
        raise UsageError(f"{folder} is not a folder", "give --source the folder that was encrypted")
    if folder and quick:
        raise UsageError("--quick reads too little to compare with a source", "leave out one of the two")
    models, selection = keyring.load_models(key, model), choice.selection()
    plan, archives = open_inputs(inputs, None, models.key, selection)
    for each in archives:
        plan_check(plan, each, selection, each_path=bool(folder))
    sources = jobs.plan([folder], ignore=choice.exclude) if folder else None
    selection.report_unmatched(but=set(choice.exclude) - set(sources.unmatched) if sources is not None else ())
    if not plan:
        raise MissingError(
            "there is no file to verify", "check the name and the selection, and that the disk is mounted"
        )
    if sources is not None and choice.include:
        sources.tasks = [task for task in sources.tasks if selection.include.match(task.name)]
    outcomes = jobs.run(Verifying(models, required, folder, quick), plan, threads=threads, scheduler=scheduler)
    status = report(with_verdicts(outcomes, sources, complete=not selection.by_facts), plan, verb="verified", json=json)
    for archive, _ in archives:
        if (catalogue := archive.catalogue).id:
            records = count(len(catalogue.listed), "record")
            messages.say(
                f"the catalogue of {archive.store} has {records}, and the newest is of {moment(catalogue.newest)}"
            )
        elif archive.facts and not archive.lost:
            messages.notice(f"{archive.store} has no catalogue of its own, so nothing shows that all is there")
    return status
