"""blindpress tidy"""

from collections import Counter

from blindpress.cli import keyring, messages
from blindpress.cli.options import DryRun, Json, KeyFile, Threads
from blindpress.cli.prune import DELETED
from blindpress.cli.report import Narrator, files, print_json, print_lines, row_of
from blindpress.cli.selection import ALL, Choice, Store
from blindpress.jobs import Outcome, Status
from blindpress.jobs.owner.tidy.run import Tidied, TidyReport, Work
from blindpress.provider.target import format_size

_WORST = 10  # pictures that are named


def run(
    store: Store,
    /,
    *,
    key: KeyFile,
    quality: float | None = None,
    dry_run: DryRun = False,
    choice: Choice = ALL,
    json: Json = False,
    threads: Threads = None,
) -> int:
    """Do what the policy asks: raise floors, add readers, prune, and shrink the oldest pictures until the store fits.

    Shrinking can't be undone. What is protected, damaged or younger than shrink-after is left alone.

    Parameters
    ----------
    quality
        Shrink the selection to this now, whatever the budget: 50 medium, 70 high, 80 very high.
    """
    archive = keyring.open_archive(store, key, threads=threads)
    with Narrator[Tidied]() as narrator:
        report = archive.tidy(quality=quality, dry_run=dry_run, progress=narrator, **choice.keywords())
    if json:
        print_json(map(_row, report))
    elif not dry_run:
        for outcome in report:
            if outcome.status == Status.DONE and outcome.value and outcome.value.action == Work.PRUNE:
                messages.notice(DELETED, outcome.path)
    lines = _summary(report, dry_run)
    if dry_run and not json:
        print_lines(lines)
    else:
        for line in lines:
            messages.say(line)
    return 0 if report.ok else 1


def _row(outcome: Outcome[Tidied]) -> dict[str, object]:
    return row_of(outcome) | {"name": outcome.path} | (outcome.value._asdict() if outcome.value else {})


def _summary(report: TidyReport, dry_run: bool) -> list[str]:
    done = Counter(each.value.action for each in report if each.value and each.status == Status.DONE)
    if dry_run:
        work = "would seal {} again, prune {} and shrink {}"
        traffic = "would free {}, send {} and fetch {}; the store would then take {}"
    else:
        work = "sealed {} again, pruned {} and shrank {}"
        traffic = "freed {}, sent {} and fetched {}; the store takes {}"
    sizes = map(format_size, (report.freed, report.sent, report.fetched, report.size))
    budget = "" if report.budget is None else f", of a budget of {format_size(report.budget)}"
    return [
        work.format(*(files(done[action]) for action in (Work.SEAL, Work.PRUNE, Work.SHRINK))),
        traffic.format(*sizes) + budget,
        *(f"quality {quality}  {path}" for quality, path in report.worst[:_WORST]),
    ]
