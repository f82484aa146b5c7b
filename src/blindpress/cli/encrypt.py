"""blindpress encrypt"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress import batch, jobs
from blindpress.archive import names
from blindpress.cli import keyring, messages
from blindpress.cli.options import Exclude, Inputs, Json, Output, Scheduler, Threads
from blindpress.cli.report import report
from blindpress.crypto.sealing import Readers
from blindpress.errors import UsageError
from blindpress.format.header import SCHEMES
from blindpress.jobs.owner import encrypting
from blindpress.jobs.owner.model_cache import store_model
from blindpress.owner.encrypt import Settings, parse_floor


def run(
    *inputs: Inputs,
    output: Output,
    key: Annotated[Path | None, Parameter(alias="-k")] = None,
    recipients: keyring.Recipients = (),
    model: keyring.ModelFile = None,
    floor: str | None = None,
    keep_bytes: bool = False,
    no_embed_model: bool = False,
    hide_names: bool = False,
    exclude: Exclude = (),
    update: bool = False,
    force: bool = False,
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Encrypt images, and any other files, losing nothing. A second run on a folder adds what is missing.

    Parameters
    ----------
    key
        The file that holds the secret key. It may be left out if there is a recipient.
    floor
        The lowest quality that may be stored: a PSNR in dB, whole or none. By default whole for DICOM, otherwise none.
    keep_bytes
        Keep a PNG's or TIFF's own bytes, rather than rebuild it from its samples, chunks and tags.
    no_embed_model
        Leave the provider's model out of scrambled files. The provider must then be given it.
    hide_names
        Store random names, and seal the real paths.
    update
        Replace the copies of sources that have changed.
    force
        Replace any output. In a folder, the shrunk copy of an unchanged source is still kept.
    """
    keyring.check_cluster(scheduler, send_key)
    mark = parse_floor(floor)
    if model and not key:
        raise UsageError("a trained model is sealed, and opens only with a key", "give -k too")
    models = keyring.load_shelf(key, model) if key else None
    readers = Readers.of(models.key if models else None, keyring.load_recipients(recipients))
    settings = Settings(readers, models.given if models else None, mark, keep_bytes, not no_embed_model)
    protect = [str(path) for path in (key, model) if path]
    plan = jobs.plan(inputs, output, rename=names.stored_name, exclude=exclude, protect=protect)
    if key:
        encrypting.leave_out_key(plan, batch.locate(key))
    if hide_names:
        encrypting.hide_names(plan, readers.owner, threads)
    if settings.model and settings.model.scheme != SCHEMES[0]:
        messages.scrambled(settings.model.scheme)
    if settings.model and plan.folder and plan.tasks:
        store_model(settings.model, plan.folder, readers)
    work = encrypting.Encrypting(settings, models, plan.folder is not None, force, update)
    return report(jobs.run(work, plan, threads=threads, scheduler=scheduler), plan, verb="encrypted", json=json)
