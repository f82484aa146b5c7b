"""blindpress rekey"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress import jobs
from blindpress.cli import keyring
from blindpress.cli.options import Exclude, Force, Inputs, Json, KeyFile, Scheduler, Threads
from blindpress.cli.report import report
from blindpress.crypto.sealing import Readers
from blindpress.errors import UsageError
from blindpress.jobs.owner.rekeying import Rekeying


def run(
    *inputs: Inputs,
    key: KeyFile,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    in_place: bool = False,
    recipients: keyring.Recipients = (),
    new_key: Path | None = None,
    drop_key: bool = False,
    exclude: Exclude = (),
    force: Force = False,
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Seal files and models again, without recoding, for your key and the recipients listed here alone.

    Parameters
    ----------
    output
        A file, for one input file; otherwise a folder.
    in_place
        Replace each file, atomically.
    new_key
        The secret key that takes the place of yours.
    drop_key
        Seal for the recipients only: your key will no longer open the files.
    """
    keyring.check_cluster(scheduler, send_key)
    if in_place == (output is not None):
        raise UsageError("give either -o or --in-place", "-o writes new files, and --in-place replaces the old ones")
    if new_key and drop_key:
        raise UsageError("--new-key and --drop-key contradict each other", "give one of them")
    old = keyring.load_key(key)
    owner = keyring.load_key(new_key) if new_key else None if drop_key else old
    work = Rekeying(old, Readers.of(owner, keyring.load_recipients(recipients)), force)
    plan = jobs.plan(inputs, output, exclude=exclude, protect=[key, *filter(None, [new_key])], in_place=in_place)
    return report(jobs.run(work, plan, threads=threads, scheduler=scheduler), plan, verb="sealed again", json=json)
