"""blindpress verify"""

from blindpress.cli import keyring, messages
from blindpress.cli.options import Inputs, Json, KeyFile, Scheduler, Threads
from blindpress.cli.report import Summary
from blindpress.cli.selection import ALL, Choice
from blindpress.jobs import Outcome
from blindpress.jobs.owner.verify_file import Checked


def run(
    *inputs: Inputs,
    key: KeyFile,
    model: keyring.ModelFile = None,
    require: str | None = None,
    source: str | None = None,
    quick: bool = False,
    choice: Choice = ALL,
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    send_key: keyring.SendKey = False,
) -> int:
    """Check that every file of an archive is there, is the right one and decrypts, and that it holds no other.

    Parameters
    ----------
    require
        The quality that each file must still have: a PSNR in dB, quality=70, error=2 or whole.
    source
        The folder that was encrypted. Every file in it must have a matching copy.
    quick
        Read only the catalogue, the listing and each file's header. This misses damage inside a file.
    """
    archive = keyring.open_archive(inputs, key, model, threads=threads, scheduler=scheduler, send_key=send_key)
    with Summary(verb="verified", json=json, details=_details) as summary:
        report = archive.verify(source=source, require=require, quick=quick, progress=summary, **choice.keywords())
    worst = report.worst
    if worst:
        messages.say(f"the worst quality is {worst[0]}, of {worst[1]}")
    elif report.ok:
        messages.say("the worst quality is whole: no current file has been shrunk")
    return summary.status


def _details(outcome: Outcome[Checked]) -> dict[str, object]:
    return {"name": outcome.path, **outcome.value._asdict()} if outcome.value else {}
