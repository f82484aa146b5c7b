"""blindpress compress"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from blindpress import jobs
from blindpress.cli import messages
from blindpress.cli.options import Exclude, Force, Inputs, Json, Scheduler, Threads
from blindpress.cli.report import files, narrate, report, with_progress
from blindpress.cli.shared_model import SharedModel, read_shared_model
from blindpress.errors import TargetError, UsageError
from blindpress.format.marks import WHOLE, describe, psnr_of
from blindpress.jobs import Outcome, Plan
from blindpress.jobs.provider.shrinking import Change, Shrink, fit_total, weigh
from blindpress.provider.target import Target, format_size, in_bytes, parse_size


def run(
    *inputs: Inputs,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    max_bytes: Annotated[str | None, Parameter(name="--bytes")] = None,
    bpp: float | None = None,
    psnr: float | None = None,
    atoms: int | None = None,
    epsilon: float | None = None,
    total: str | None = None,
    model: SharedModel = None,
    in_place: bool = False,
    dry_run: bool = False,
    force: Force = False,
    exclude: Exclude = (),
    json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    """Shrink encrypted files to one target, with no key. A file that is already within it is copied as it is.

    Parameters
    ----------
    output
        A file, for one input file; otherwise a folder.
    max_bytes
        The most bytes for each file, like 30000, 30kB or 2MiB.
    bpp
        The most bits per pixel for each file.
    psnr
        Keep the fewest layers that are sure to give this many dB.
    atoms
        The most atoms or codewords per patch, for a scrambled file that is not yet coded.
    epsilon
        The RMS error per pixel, in 255ths of the peak, at which a patch of such a file stops.
    total
        The most bytes for all the files together. The worst image gets the next bytes.
    in_place
        Instead of -o: replace each file with the smaller one. This can't be undone.
    dry_run
        Say what would be freed and what quality would remain, and write nothing.
    """
    if (in_place and output is not None) or not (in_place or dry_run or output is not None):
        raise UsageError("give either -o or --in-place", "-o OUT writes smaller copies; --in-place replaces the files")
    each = (in_bytes(max_bytes), bpp, psnr, atoms, epsilon)
    if (total is None) == all(value is None for value in each):
        raise UsageError("give exactly one target", "choose --bytes, --bpp, --psnr, --atoms, --epsilon or --total")
    target, budget = (Target(*each), 0) if total is None else (None, parse_size(total))

    plan = jobs.plan(inputs, output, exclude=exclude, in_place=output is None)
    plan.in_place &= not dry_run  # It is planned and checked alike, but clears no partial file.
    work = Shrink(target, plan.several, overwrite=force, dry_run=dry_run, model=read_shared_model(model))
    on_files = partial(jobs.run, threads=threads, scheduler=scheduler)
    outcomes = on_files(work, plan) if target else _to_total(budget, work, plan, on_files)
    tally = _Tally()
    status = report(tally.counting(outcomes), plan, verb="would compress" if dry_run else "compressed", json=json)
    if tally.changes:
        summary = tally.summary(dry_run)
        print(summary) if dry_run and not json else messages.say(summary)
    return status


def _to_total(total: int, work: Shrink, plan: Plan, on_files: Callable[..., Iterator[Outcome]]) -> Iterator[Outcome]:
    """Plan from the files' indexes, before anything is written."""
    weighed = list(with_progress(on_files(partial(weigh, model=work.model), plan), plan))
    failed = [outcome for outcome in weighed if outcome.value is None]
    try:
        tasks = fit_total(weighed, total)
    except TargetError:
        list(narrate(failed, plan))
        raise
    return on_files(work, replace(plan, tasks=tasks, left_out=failed))


class _Tally:
    """The bytes freed, and how many images went from each mark to each other."""

    def __init__(self) -> None:
        self.freed = 0
        self.added = 0  # by files whose old bytes the store keeps
        self.changes: Counter[Change] = Counter()

    def counting(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            if change := outcome.value:
                self.freed += 0 if change.retained else outcome.bytes_in - outcome.bytes_out
                self.added += outcome.bytes_out if change.retained else 0
                self.changes[change] += 1
                outcome = replace(outcome, value={"psnr_in": psnr_of(change.before), "psnr": psnr_of(change.after)})
            yield outcome

    def summary(self, dry_run: bool) -> str:
        marks = sorted(change.after for change in self.changes.elements())
        quality = describe(marks[0])
        if marks[0] < marks[-1]:
            quality = f"worst {quality}, median {describe(marks[len(marks) // 2])}, best {describe(marks[-1])}"
        lost = sum(count for change, count in self.changes.items() if change.after < change.before == WHOLE)
        freed, stop = ("would free", "would stop") if dry_run else ("freed", "stopped")
        summary = f"{freed} {format_size(max(self.freed, 0))}; quality: {quality}; {files(lost)} {stop} being whole"
        if retained := sum(count for change, count in self.changes.items() if change.retained):
            summary += f"; hard links or the bucket's history keep the old bytes of {files(retained)}"
            summary += f", so {format_size(self.added)} more is stored until those go"
        return summary
