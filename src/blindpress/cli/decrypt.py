"""blindpress decrypt"""

from functools import partial
from typing import Annotated

from cyclopts import Parameter

from blindpress import jobs
from blindpress.cli import keyring
from blindpress.cli.options import Force, Inputs, Json, KeyFile, Output, Scheduler, Threads
from blindpress.cli.report import report
from blindpress.cli.selecting import ALL, AsOf, Choice, time_of
from blindpress.errors import UsageError
from blindpress.imagefiles import known_format
from blindpress.jobs.owner.choosing import open_inputs, plan_restore
from blindpress.jobs.owner.decrypting import Decrypting, decrypt_all
from blindpress.jobs.planning import name_outputs
from blindpress.owner.decrypt import preview_target


def run(
    *inputs: Inputs,
    key: KeyFile,
    output: Output,
    model: keyring.ModelFile = None,
    format: str | None = None,
    fit: int | None = None,
    max_bytes: Annotated[str | None, Parameter(name="--bytes")] = None,
    bpp: float | None = None,
    preview: bool = False,
    salvage: bool = False,
    no_location: bool = False,
    as_of: AsOf = None,
    choice: Choice = ALL,
    force: Force = False,
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Decrypt files. A whole one gets its original name and format; a shrunk one is a JPEG if its source was lossy.

    Parameters
    ----------
    format
        Write images in this format, such as png, tiff or jpeg. An extension on a single output does the same.
    fit
        Preview: give each picture a longer side of at most this many pixels, and read only what that needs.
    max_bytes
        Preview: read only this much of each file (30000, 30kB, 2MiB). The rest need not be there.
    bpp
        Preview: read only this many bits for each pixel.
    preview
        Accept a file that is below its floor, because it is a preview that you asked for.
    salvage
        Decode the intact layers of a damaged file, and restore from what is left of a damaged catalogue.
    no_location
        For sending: take out where each picture was made. A file that can't be cleaned, as a video, is not written.
    """
    keyring.check_cluster(scheduler, send_key)
    chosen, target = format and known_format(format), preview_target(bpp, max_bytes, fit)
    models = keyring.load_models(key, model)
    protect = [str(path) for path in (key, model) if path]
    selection, time = choice.selection(), time_of(as_of)
    plan, archives = open_inputs(inputs, output, models.key, selection, any_key=salvage)
    if as_of and plan.tasks:
        raise UsageError(
            f"{plan.tasks[0].source} is one file, which has no history", "give --as-of an archive's folder"
        )
    for archive in archives:
        plan_restore(plan, archive, selection, time, salvage)
    selection.report_unmatched()
    name_outputs(plan, str, protect, may_collide=True)  # A file's name is known only once it is open.
    work = Decrypting(models, plan.folder, chosen, target or preview, salvage, force, no_location)
    outcomes = decrypt_all(work, plan, partial(jobs.run, threads=threads, scheduler=scheduler))
    return report(outcomes, plan, verb="decrypted", json=json)
