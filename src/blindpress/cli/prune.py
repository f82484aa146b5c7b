"""blindpress prune"""

from dataclasses import replace

from blindpress import jobs
from blindpress.archive.selection import parse_age
from blindpress.cli import keyring, messages
from blindpress.cli.options import Json, KeyFile, Threads
from blindpress.cli.report import narrate, print_json, row_of
from blindpress.cli.selecting import Store, archives_at
from blindpress.errors import MissingError
from blindpress.jobs.owner.pruning import Deleting, plan_pruning
from blindpress.jobs.wording import count
from blindpress.provider.target import format_size


def run(
    store: Store,
    /,
    *,
    key: KeyFile,
    older_than: str,
    dry_run: bool = False,
    force: bool = False,
    json: Json = False,
    threads: Threads = None,
) -> int:
    """Delete the files that no listing within some age needs. No other command deletes any.

    Parameters
    ----------
    older_than
        Keep whatever was in the listing this recently, such as 90d. The units are s, min, h, d, w and y.
    dry_run
        List what would go, and change nothing.
    force
        Also delete a whole original whose successor was edited from a shrunk restore.
    """
    age, secret = parse_age(older_than), keyring.load_key(key)
    archives = [archive for archive in archives_at(store, secret) if archive.catalogue.id]
    if not archives:
        raise MissingError(f"{store} has no catalogue, and so no history", "run encrypt or accept on it first")
    outcomes: list[jobs.Outcome] = []
    for archive in archives:
        plan = plan_pruning(archive, age, force=force, dry_run=dry_run)
        outcomes += narrate(jobs.run(Deleting(secret, dry_run), plan, threads=threads), plan)
    gone = sorted((outcome for outcome in outcomes if outcome.status == "done"), key=lambda outcome: outcome.task.name)
    if json:
        print_json([row_of(replace(outcome, value={"name": outcome.task.name})) for outcome in outcomes])
    elif dry_run:
        print(
            *(f"{format_size(each.bytes_in):>8}  {messages.printable(each.task.name)}\n" for each in gone),
            sep="",
            end="",
        )
    size = format_size(sum(outcome.bytes_in for outcome in gone))
    messages.say(f"{'would delete' if dry_run else 'deleted'} {count(len(gone), 'file')}: {size}")
    return int(any(outcome.error for outcome in outcomes))
