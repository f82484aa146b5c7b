"""blindpress rekey"""

from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress import jobs
from blindpress.cli import keyring
from blindpress.cli.options import Force, Inputs, Json, KeyFile, Scheduler, Threads
from blindpress.cli.report import report
from blindpress.cli.selecting import ALL, Choice
from blindpress.crypto.sealing import Readers
from blindpress.errors import UsageError
from blindpress.jobs.owner.choosing import open_inputs
from blindpress.jobs.owner.rekeying.copying import Copying
from blindpress.jobs.owner.rekeying.file import Rekeying
from blindpress.jobs.owner.rekeying.folder import Folder
from blindpress.jobs.owner.rekeying.in_place import InPlace
from blindpress.jobs.planning import name_outputs
from blindpress.owner.encrypt import parse_floor


def run(
    *inputs: Inputs,
    key: KeyFile,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    in_place: bool = False,
    recipients: keyring.Recipients = (),
    new_key: Path | None = None,
    drop_key: bool = False,
    floor: str | None = None,
    hide_names: Annotated[bool | None, Parameter(negative="--plain-names")] = None,
    choice: Choice = ALL,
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
        A file, for one input file; otherwise a folder. With a selection, it is a new archive of just those files.
    in_place
        Replace each file, atomically.
    new_key
        The secret key that takes the place of yours.
    drop_key
        Seal for the recipients only: your key will no longer open the files.
    floor
        A new floor for the images, as in encrypt.
    hide_names
        Whether the archive in -o hides its names. By default a selection does, and a whole copy stays as it was.
    """
    keyring.check_cluster(scheduler, send_key)
    if in_place == (output is not None):
        raise UsageError("give either -o or --in-place", "-o writes new files, and --in-place replaces the old ones")
    if new_key and drop_key:
        raise UsageError("--new-key and --drop-key contradict each other", "give one of them")
    if in_place and hide_names is not None:
        raise UsageError("a store keeps its way of naming", "give -o a new folder")
    old = keyring.load_key(key)
    owner = keyring.load_key(new_key) if new_key else None if drop_key else old
    work = Rekeying(old, Readers.of(owner, keyring.load_recipients(recipients)), force, parse_floor(floor))
    selection, plain = choice.selection(), None if hide_names is None else not hide_names
    files, archives = open_inputs(inputs, output, work.ring, selection)
    files.in_place, folders = in_place, []
    for archive, top in archives:
        out = files.folder.child(top[:-1]) if files.folder and top else files.folder
        catalogued = archive.catalogue.id or (out and (selection.picks or plain is not None))
        kind = (Copying if out else InPlace) if catalogued else Folder
        folders.append(kind(archive, top, out, selection, work, plain))
    selection.report_unmatched(refuse=in_place)
    if not in_place:
        name_outputs(files, str, [key, *filter(None, [new_key])])
    run = partial(jobs.run, threads=threads, scheduler=scheduler)
    plans = [files, *(folder.plan for folder in folders)]
    everything = jobs.Plan(
        [t for p in plans for t in p.tasks], [o for p in plans for o in p.left_out], several=files.several
    )
    outcomes = chain(run(work, files), *(folder.outcomes(run) for folder in folders))
    return report(outcomes, everything, verb="sealed again", json=json)
