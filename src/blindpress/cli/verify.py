"""blindpress verify"""

from blindpress import batch, jobs
from blindpress.cli import keyring
from blindpress.cli.options import Exclude, Inputs, Json, KeyFile, Scheduler, Threads
from blindpress.cli.report import report
from blindpress.errors import MissingError, UsageError
from blindpress.format.marks import NO_FLOOR
from blindpress.jobs.owner.verifying import Verifying, with_missing_copies
from blindpress.owner.encrypt import parse_floor


def run(
    *inputs: Inputs,
    key: KeyFile,
    model: keyring.ModelFile = None,
    require: str | None = None,
    source: str | None = None,
    exclude: Exclude = (),
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Check that files decrypt, and write nothing.

    Parameters
    ----------
    require
        The quality that each file must still have: a PSNR in dB, or whole.
    source
        The folder that was encrypted. Every file in it must have a matching copy.
    """
    keyring.check_cluster(scheduler, send_key)
    required = parse_floor(require) or NO_FLOOR
    folder = batch.locate(source) if source else None
    if folder and not ((stat := folder.stat()) and stat.folder):
        raise UsageError(f"{folder} is not a folder", "give --source the folder that was encrypted")
    sources = jobs.plan([folder], ignore=exclude) if folder else None
    plan = jobs.plan(inputs, exclude=exclude if sources is None else sources.unmatched, ignore=exclude)
    if not plan:
        raise MissingError("there is no file to verify", "check the name, and that the disk is mounted")
    work = Verifying(keyring.load_shelf(key, model), required, folder)
    outcomes = jobs.run(work, plan, threads=threads, scheduler=scheduler)
    if sources is not None:
        outcomes = with_missing_copies(outcomes, sources)
    return report(outcomes, plan, verb="verified", json=json)
