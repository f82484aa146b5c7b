"""blindpress encrypt"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from blindpress import batch, jobs
from blindpress.archive import names
from blindpress.cli import keyring, messages
from blindpress.cli.options import Exclude, Inputs, Json, Output, Scheduler, Threads
from blindpress.cli.report import report
from blindpress.crypto.sealing import Readers
from blindpress.errors import UsageError
from blindpress.format.header import SEALED
from blindpress.jobs.owner import encrypting
from blindpress.jobs.owner.backup.keyed import Backup, open_archive
from blindpress.jobs.owner.backup.keyless import Sending
from blindpress.jobs.owner.backup.matching import Options
from blindpress.jobs.owner.model_cache import store_model
from blindpress.jobs.planning import name_outputs
from blindpress.owner.encrypt import Settings, parse_floor


def run(
    *inputs: Inputs,
    output: Output,
    key: Annotated[Path | None, Parameter(alias="-k")] = None,
    recipients: keyring.Recipients = (),
    model: keyring.ModelFile = None,
    tune: Literal["visual", "psnr"] | None = None,
    quality: float | None = None,
    floor: str | None = None,
    keep_bytes: bool = False,
    no_embed_model: bool = False,
    hide_names: Annotated[bool | None, Parameter(negative="--plain-names")] = None,
    exclude: Exclude = (),
    update: bool = False,
    mirror: bool = False,
    unshrink: bool = False,
    force: bool = False,
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Encrypt images, and any other files, losing nothing. An output folder is an archive, to which a second run adds.

    Parameters
    ----------
    key
        The file that holds the secret key. It may be left out if there is a recipient.
    tune
        Order the bits for the eye or for PSNR. By default visual for colour pictures, and otherwise psnr.
    quality
        Shrink each picture to this before it is stored, for good: 50 medium, 70 high, 90 can't be told apart.
    floor
        The least that may be stored: a PSNR in dB, quality=70, error=2, whole or none. By default whole for DICOM.
    keep_bytes
        Keep a PNG's or TIFF's own bytes, rather than rebuild it from its samples, chunks and tags.
    no_embed_model
        Leave the provider's model out of scrambled files. The provider must then be given it.
    hide_names
        Whether a new archive hides its names, as it does by default, or mirrors the input. It then keeps that way.
    update
        Store the sources that have changed. Their earlier versions stay until they are pruned.
    mirror
        As --update, and what has gone from the inputs leaves the archive's listing.
    unshrink
        Store a source whole again where its copy was shrunk.
    force
        Replace any output; in an archive, any copy that is not shrunk. With --mirror, let over half of it go instead.
    """
    keyring.check_cluster(scheduler, send_key)
    mark = parse_floor(floor)
    if unshrink and quality is not None:
        raise UsageError("--unshrink and --quality contradict each other", "give one of them")
    if model and not key:
        raise UsageError("a trained model is sealed, and opens only with a key", "give -k too")
    models = keyring.load_models(key, model) if key else None
    readers = Readers.of(models.key if models else None, keyring.load_recipients(recipients))
    settings = Settings(readers, models.given if models else None, mark, keep_bytes, not no_embed_model, tune, quality)
    protect = [str(path) for path in (key, model) if path]
    plan = jobs.plan(inputs, output, rename=None, exclude=exclude, protect=protect)
    if key:
        encrypting.leave_out_key(plan, batch.locate(key))
    if settings.model and settings.model.scheme != SEALED:
        messages.scrambled(settings.model.scheme)
    run = partial(jobs.run, threads=threads, scheduler=scheduler)
    if plan.folder is None:
        if hide_names or mirror or unshrink:
            raise UsageError(
                "--hide-names, --mirror and --unshrink need an output folder", "end the output's name with /"
            )
        return report(
            run(encrypting.Encrypting(settings, models, force, update), plan), plan, verb="encrypted", json=json
        )

    plain = None if hide_names is None else not hide_names
    options = Options(update=update or mirror or force, force=force, afresh=force and not mirror, unshrink=unshrink)
    if models:
        archive, plain = open_archive(plan.folder, models, plain)
        outcomes = Backup(archive, plain, settings, models, options, run).outcomes(plan, mirror, exclude)
    elif mirror:
        raise UsageError("only the owner's key can take paths out of an archive", "give -k, or use --update")
    else:
        sending = Sending(plan.folder, settings, options, run)
        outcomes = sending.outcomes(plan, plain := sending.naming(plain))
    if plain:
        name_outputs(plan, names.stored_name, protect)
    if settings.model and plan.tasks:
        store_model(settings.model, plan.folder, readers)
    return report(outcomes, plan, verb="encrypted", json=json)
