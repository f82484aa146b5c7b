"""blindpress prune"""

from blindpress.cli import keyring, messages
from blindpress.cli.options import DryRun, Json, KeyFile, Threads
from blindpress.cli.report import Narrator, files, print_json, print_lines, row_of
from blindpress.cli.selection import Store
from blindpress.jobs import Status
from blindpress.provider.target import format_size

DELETED = "a version was deleted from the history"


def run(
    store: Store,
    /,
    *,
    key: KeyFile,
    older_than: str,
    dry_run: DryRun = False,
    force: bool = False,
    json: Json = False,
    threads: Threads = None,
) -> int:
    """Delete the files that no listing within some age needs. It spares one unless all that replaced it is sound.

    Parameters
    ----------
    older_than
        Keep whatever was in the listing this recently, such as 90d. The units are s, min, h, d, w and y.
    force
        Also delete what only a shrunk restore or a spoilt source has replaced, or a file that you have given up.
    """
    archive = keyring.open_archive(store, key, threads=threads)
    with Narrator[None]() as narrator:
        report = archive.prune(older_than, dry_run=dry_run, force=force, progress=narrator)
    gone = sorted((outcome for outcome in report if outcome.status == Status.DONE), key=lambda outcome: outcome.path)
    if json:
        print_json(row_of(outcome) | {"name": outcome.path} for outcome in report)
    elif dry_run:
        print_lines(f"{format_size(outcome.bytes_in):>8}  {outcome.path}" for outcome in gone)
    else:
        for outcome in gone:
            messages.notice(DELETED, outcome.path)
    size = format_size(sum(outcome.bytes_in for outcome in gone))
    messages.say(f"{'would delete' if dry_run else 'deleted'} {files(len(gone))}: {size}")
    return 0 if report.ok else 1
