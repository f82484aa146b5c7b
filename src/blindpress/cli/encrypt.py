"""blindpress encrypt"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from blindpress.cli import keyring, messages
from blindpress.cli.options import DryRun, Exclude, Inputs, Json, Output, Scheduler, Threads
from blindpress.cli.report import Summary, print_lines
from blindpress.format.header import SEALED
from blindpress.jobs import Outcome, Status
from blindpress.jobs.owner.backup.decision import Action
from blindpress.jobs.reports import Report
from blindpress.jobs.wording import count

_WORDS = {  # for a dry run
    Action.ADD: "add",
    Action.ADD_BESIDE: "add beside",
    Action.REPLACE: "change",
    Action.STORE_AGAIN: "store again",
    Action.END: "end",
}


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
    keep_pixels: bool = False,
    no_embed_model: bool = False,
    hide_names: Annotated[bool | None, Parameter(negative="--plain-names")] = None,
    exclude: Exclude = (),
    update: bool = False,
    mirror: bool = False,
    unshrink: bool = False,
    force: bool = False,
    new: bool = False,
    dry_run: DryRun = False,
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
        The least that may be stored: a PSNR in dB, quality=70, error=2, whole or none.
        By default whole for DICOM, and quality=50 for other pictures in an archive.
    keep_bytes
        Keep a PNG's or TIFF's own bytes, rather than rebuild it from its samples, chunks and tags.
    keep_pixels
        Code a compressed DICOM or tiled TIFF as samples, so that it has every size. It comes back in other bytes.
    no_embed_model
        Leave the provider's model out of scrambled files. The provider must then be given it.
    hide_names
        Whether a new archive hides its names, as it does by default, or mirrors the input. It then keeps that way.
    update
        Store the sources that have changed. Their earlier versions stay until they are pruned.
    mirror
        As --update, and what this machine has seen in an input, and is gone from it, leaves the archive's listing.
    unshrink
        Store a source whole again where its copy was shrunk.
    force
        Replace any output; in an archive, any copy that is not shrunk. With --mirror, let over half of it go instead.
    new
        Begin an archive where this machine remembers another, which has gone.
    """
    archive = keyring.open_archive(output, key, model, threads=threads, scheduler=scheduler, send_key=send_key)
    if model and archive.models.given and archive.models.given.scheme != SEALED:
        messages.scrambled(archive.models.given.scheme)
    with Summary(verb="would encrypt" if dry_run else "encrypted", json=json, details=_details) as summary:
        report = archive.backup(
            inputs,
            update=update,
            mirror=mirror,
            unshrink=unshrink,
            force=force,
            new=new,
            dry_run=dry_run,
            exclude=exclude,
            recipients=keyring.load_recipients(recipients),
            plain_names=None if hide_names is None else not hide_names,
            tune=tune,
            quality=quality,
            floor=floor,
            keep_bytes=keep_bytes,
            keep_pixels=keep_pixels,
            embed_model=not no_embed_model,
            may_be_a_file=True,
            protect=[model] if model else [],
            progress=summary,
        )
        if not dry_run:
            _say_what_left(report)
        elif not json:
            _print_changes(report)
    return summary.status


def _details(outcome: Outcome[Action]) -> dict[str, object]:
    return {"name": outcome.path, "action": outcome.value} if outcome.value else {}


def _say_what_left(report: Report[Action]) -> None:
    ended = sorted(outcome.path for outcome in report if outcome.value == Action.END)
    for path in ended:
        messages.notice("left the listing", path)
    if ended:
        messages.notice(f"{count(len(ended), 'path')} left the listing; the history keeps all until you prune")


def _print_changes(report: Report[Action]) -> None:
    changes = sorted((each.path, each.value) for each in report if each.value and each.status == Status.DONE)
    print_lines(f"{_WORDS[action]:11}  {path}" for path, action in changes if action in _WORDS)
