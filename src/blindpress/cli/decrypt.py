"""blindpress decrypt"""

from functools import partial
from typing import Annotated

from cyclopts import Parameter

from blindpress import jobs
from blindpress.archive import names
from blindpress.cli import keyring
from blindpress.cli.options import Exclude, Force, Inputs, Json, KeyFile, Output, Scheduler, Threads
from blindpress.cli.report import report
from blindpress.imagefiles import known_format
from blindpress.jobs.owner.decrypting import Decrypting, decrypt_all
from blindpress.owner.decrypt import preview_target


def run(
    *inputs: Inputs,
    key: KeyFile,
    output: Output,
    model: keyring.ModelFile = None,
    format: str | None = None,
    max_bytes: Annotated[str | None, Parameter(name="--bytes")] = None,
    bpp: float | None = None,
    preview: bool = False,
    salvage: bool = False,
    exclude: Exclude = (),
    force: Force = False,
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Decrypt files. A whole one gets its original name and format; a shrunk one, a lossless format that holds it.

    Parameters
    ----------
    format
        Write images in this format, such as png, tiff or jpeg. An extension on a single output does the same.
    max_bytes
        Preview: read only this much of each file (30000, 30kB, 2MiB). The rest need not be there.
    bpp
        Preview: read only this many bits for each pixel.
    preview
        Accept a file that is below its floor, because it is a preview that you asked for.
    salvage
        Decode the intact layers of a damaged file.
    """
    keyring.check_cluster(scheduler, send_key)
    chosen, target = format and known_format(format), preview_target(bpp, max_bytes)
    models = keyring.load_shelf(key, model)
    protect = [str(path) for path in (key, model) if path]
    plan = jobs.plan(
        inputs, output, rename=names.source_name, exclude=exclude, ignore=[names.MODEL_GLOB], protect=protect
    )
    work = Decrypting(models, plan.folder, chosen, target or preview, salvage, force)
    outcomes = decrypt_all(work, plan, partial(jobs.run, threads=threads, scheduler=scheduler))
    return report(outcomes, plan, verb="decrypted", json=json)
