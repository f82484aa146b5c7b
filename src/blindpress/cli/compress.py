"""blindpress compress"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from blindpress import jobs
from blindpress.cli import messages
from blindpress.cli.options import Exclude, Force, Inputs, Json, Scheduler, Threads
from blindpress.cli.report import files, narrate, report, with_progress
from blindpress.cli.shared_model import SharedModel, read_shared_model
from blindpress.errors import TargetError, UsageError
from blindpress.format.floors import Measure
from blindpress.format.marks import WHOLE, describe, psnr_of
from blindpress.jobs import Outcome, Plan
from blindpress.jobs.provider.choosing import prepare_copies, set_apart
from blindpress.jobs.provider.shrinking import Change, Shrink, fit_total, weigh
from blindpress.provider.target import Target, format_size, in_bytes, parse_size


def run(
    *inputs: Inputs,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    quality: float | None = None,
    max_bytes: Annotated[str | None, Parameter(name="--bytes")] = None,
    bpp: float | None = None,
    fit: int | None = None,
    psnr: float | None = None,
    max_error: int | None = None,
    atoms: int | None = None,
    epsilon: float | None = None,
    total: str | None = None,
    by: Literal["quality", "psnr"] | None = None,
    model: SharedModel = None,
    files_from: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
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
    quality
        Keep the fewest layers that should look this good: 50 medium, 70 high, 80 very high, 90 can't be told apart.
    max_bytes
        The most bytes for each file, like 30000, 30kB or 2MiB.
    bpp
        The most bits per pixel for each file.
    fit
        Keep the layers that a longer side of this many pixels needs.
    psnr
        Keep the fewest layers that are sure to give this many dB.
    max_error
        Keep the fewest layers with which no sample is further than this from its original.
    atoms
        The most atoms or codewords per patch, for a scrambled file that is not yet coded.
    epsilon
        The RMS error per pixel, in 255ths of the peak, at which a patch of such a file stops.
    total
        The most bytes for all the files together. The worst image gets the next bytes.
    by
        What --total evens out. By default, quality.
    files_from
        Shrink only the files in this list (- for standard input), as ls --stored-names gives it. -o copies the others.
    in_place
        Instead of -o: replace each file with the smaller one. This can't be undone.
    dry_run
        Say what would be freed and what quality would remain, and write nothing.
    """
    if (in_place and output is not None) or not (in_place or dry_run or output is not None):
        raise UsageError("give either -o or --in-place", "-o OUT writes smaller copies; --in-place replaces the files")
    each = (in_bytes(max_bytes), bpp, psnr, atoms, epsilon, quality, fit, max_error)
    if (total is None) == all(value is None for value in each):
        raise UsageError(
            "give exactly one target", "choose --quality, --bytes, --bpp, --fit, --psnr, --max-error or --total"
        )
    if by and total is None:
        raise UsageError("--by says what --total evens out", "give --total too, or leave --by out")
    target, budget = (Target(*each), 0) if total is None else (None, parse_size(total))

    plan = jobs.plan(inputs, output, exclude=exclude, in_place=output is None)
    plan.in_place &= not dry_run  # It is planned and checked alike, but clears no partial file.
    prepare_copies(plan, dry_run=dry_run)
    others = Plan() if files_from is None else set_apart(plan, _read_list(files_from))
    work = Shrink(target, plan.several, overwrite=force, dry_run=dry_run, model=read_shared_model(model))
    on_files = partial(jobs.run, threads=threads, scheduler=scheduler)
    outcomes = (
        on_files(work, plan) if target else _to_total(budget, Measure[(by or "quality").upper()], work, plan, on_files)
    )
    tally = _Tally()
    copied = on_files(replace(work, target=None), others) if others else iter(())  # each to the size that it has
    outcomes = chain(tally.counting(outcomes), (replace(outcome, value=None) for outcome in copied))
    everything = replace(plan, tasks=plan.tasks + others.tasks)
    status = report(outcomes, everything, verb="would compress" if dry_run else "compressed", json=json)
    if tally.changes:
        summary = tally.summary(dry_run)
        print(summary) if dry_run and not json else messages.say(summary)
    return status


def _read_list(address: str) -> bytes:
    """It may be a pipe."""
    try:
        return sys.stdin.buffer.read() if address == "-" else Path(address).read_bytes()
    except OSError as error:
        raise UsageError(f"can't read the list {address}: {error.strerror}", "check its name") from None


def _to_total(
    total: int, measure: Measure, work: Shrink, plan: Plan, on_files: Callable[..., Iterator[Outcome]]
) -> Iterator[Outcome]:
    """Plan from the files' indexes, before anything is written."""
    weighed = list(with_progress(on_files(partial(weigh, model=work.model, measure=measure), plan), plan))
    failed = [outcome for outcome in weighed if outcome.value is None]
    try:
        tasks = fit_total(weighed, total)
    except TargetError:
        list(narrate(failed, plan))
        raise
    return on_files(work, replace(plan, tasks=tasks, left_out=failed))


class _Tally:
    """The bytes freed, and how many images went through each change."""

    def __init__(self) -> None:
        self.freed = 0
        self.lossless = 0  # that could be freed with no loss
        self.added = 0  # by files whose old bytes the store keeps
        self.changes: Counter[Change] = Counter()

    def counting(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            if change := outcome.value:
                self.freed += 0 if change.retained else outcome.bytes_in - outcome.bytes_out
                self.added += outcome.bytes_out if change.retained else 0
                self.lossless += change.lossless
                self.changes[change._replace(lossless=0)] += 1
                quality = None if change.after == WHOLE else change.quality
                facts = {"psnr_in": psnr_of(change.before), "psnr": psnr_of(change.after), "quality": quality}
                outcome = replace(outcome, value=facts)
            yield outcome

    def summary(self, dry_run: bool) -> str:
        left = [
            "whole" if mark == WHOLE else f"{quality} ({describe(mark)})"
            for quality, mark in sorted((change.quality, change.after) for change in self.changes.elements())
        ]
        quality = left[0] if left[0] == left[-1] else f"worst {left[0]}, median {left[len(left) // 2]}, best {left[-1]}"
        lost = sum(count for change, count in self.changes.items() if change.after < change.before == WHOLE)
        freed, stop = ("would free", "would stop") if dry_run else ("freed", "stopped")
        summary = f"{freed} {format_size(max(self.freed, 0))}; quality: {quality}; {files(lost)} {stop} being whole"
        if self.lossless:
            summary += f"; --max-error 0 would free {format_size(self.lossless)} with no loss"
        if retained := sum(count for change, count in self.changes.items() if change.retained):
            summary += f"; hard links or the bucket's history keep the old bytes of {files(retained)}"
            summary += f", so {format_size(self.added)} more is stored until those go"
        return summary
