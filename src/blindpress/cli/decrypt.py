"""blindpress decrypt"""

from typing import Annotated

from cyclopts import Parameter

from blindpress.cli import keyring
from blindpress.cli.options import Force, Inputs, Json, KeyFile, Output, Scheduler, Threads
from blindpress.cli.report import Summary
from blindpress.cli.selection import ALL, AsOf, Choice
from blindpress.jobs import Outcome
from blindpress.jobs.owner.decryption import Decrypted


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
    keep_location: bool = False,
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
        For sending: give each picture a longer side of at most this many pixels, and no location.
    max_bytes
        Preview: read only this much of each file (30000, 30kB, 2MiB). The rest need not be there.
    bpp
        Preview: read only this many bits for each pixel.
    preview
        Accept a file that is below its floor, because it is a preview that you asked for.
    salvage
        Decode the intact layers of a damaged file, and restore from what is left of a damaged catalogue.
    no_location
        For sending: take out where each picture was made. A file that can't be cleaned is not written.
    keep_location
        With --fit, leave the location in.
    """
    archive = keyring.open_archive(inputs, key, model, threads=threads, scheduler=scheduler, send_key=send_key)
    with Summary(verb="decrypted", json=json, details=_details) as summary:
        archive.restore(
            output,
            as_of=as_of,
            format=format,
            fit=fit,
            max_bytes=max_bytes,
            bpp=bpp,
            preview=preview,
            salvage=salvage,
            no_location=no_location,
            keep_location=keep_location,
            force=force,
            protect=[model] if model else [],
            progress=summary,
            **choice.keywords(),
        )
    return summary.status


def _details(outcome: Outcome[Decrypted]) -> dict[str, object]:
    if outcome.value is None:
        return {}
    return {"name": outcome.path, "scheme": outcome.value.scheme, "psnr": outcome.value.psnr}
