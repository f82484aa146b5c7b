"""blindpress rekey"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress.cli import keyring
from blindpress.cli.options import DryRun, Force, Inputs, Json, KeyFile, Scheduler, Threads
from blindpress.cli.report import Summary, print_lines
from blindpress.cli.selection import ALL, Choice
from blindpress.errors import UsageError
from blindpress.format.container import Index
from blindpress.jobs import Status


def run(
    *inputs: Inputs,
    key: KeyFile,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    in_place: bool = False,
    recipients: keyring.Recipients = (),
    new_key: Path | None = None,
    drop_key: bool = False,
    drop_recipients: bool = False,
    floor: str | None = None,
    hide_names: Annotated[bool | None, Parameter(negative="--plain-names")] = None,
    choice: Choice = ALL,
    force: Force = False,
    dry_run: DryRun = False,
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Seal files and models again, without recoding. They keep their recipients, unless -r gives the new list.

    Parameters
    ----------
    output
        A file, for one input file; otherwise a folder. With a selection, it is a new archive of just those files.
    in_place
        Replace each file, atomically.
    new_key
        The secret key that takes the place of yours.
    drop_key
        Seal for the recipients only: your key will no longer open the files.
    drop_recipients
        Seal for your key only: the recipients will no longer open the files.
    floor
        A new floor for the images, as in encrypt.
    hide_names
        Whether the archive in -o hides its names. By default a selection does, and a whole copy stays as it was.
    """
    if in_place == (output is not None) and (in_place or not dry_run):
        raise UsageError("give either -o or --in-place", "-o writes new files, and --in-place replaces the old ones")
    if recipients and drop_recipients:
        raise UsageError("-r and --drop-recipients contradict each other", "-r alone gives the new list")
    archive = keyring.open_archive(inputs, key, threads=threads, scheduler=scheduler, send_key=send_key)
    has_new_list = bool(recipients) or drop_recipients
    with Summary[Index](verb="would seal again" if dry_run else "sealed again", json=json) as summary:
        report = archive.rekey(
            output,
            recipients=keyring.load_recipients(recipients) if has_new_list else None,
            new_key=keyring.load_key(new_key) if new_key else None,
            drop_key=drop_key,
            floor=floor,
            plain_names=None if hide_names is None else not hide_names,
            force=force,
            dry_run=dry_run,
            protect=[new_key] if new_key else [],
            progress=summary,
            **choice.keywords(),
        )
        if dry_run and not json:
            print_lines(sorted(outcome.path for outcome in report if outcome.status == Status.DONE))
    return summary.status
