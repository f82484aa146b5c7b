"""blindpress compress"""

import sys
from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from blindpress import jobs
from blindpress.cli import messages
from blindpress.cli.options import Exclude, Force, Inputs, Json, Scheduler, Threads
from blindpress.cli.report import Narrator, Summary, files, narrate
from blindpress.cli.shared_model import SharedModel, read_shared_model
from blindpress.errors import TargetError, UsageError
from blindpress.format.floors import DEFAULT_FLOOR, Measure
from blindpress.format.marks import WHOLE, describe, psnr_of
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.plans import stored_files
from blindpress.jobs.provider.lists import prepare_copies, set_apart
from blindpress.jobs.provider.shrinking import Change, Shrink
from blindpress.jobs.provider.total import Share, ShrinkToShare, Weigh, shares_of
from blindpress.jobs.reports import Workload, followed
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import failure
from blindpress.provider.budget import Choices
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
    min_quality: Annotated[float | None, Parameter(validator=validators.Number(gte=0, lte=100))] = None,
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
    min_quality
        --total takes no file below this quality. By default, 50.
    files_from
        Shrink only the files in this list (- for standard input), as ls --stored-names gives it. -o copies the others.
    in_place
        Instead of -o: replace each file with the smaller one. This can't be undone.
    dry_run
        Say what would be freed and what quality would remain, and write nothing.
    """
    if (in_place and output is not None) or not (in_place or dry_run or output is not None):
        raise UsageError("give either -o or --in-place", "-o OUT writes smaller copies; --in-place replaces the files")
    has_target = any(each is not None for each in (max_bytes, bpp, psnr, atoms, epsilon, quality, fit, max_error))
    if has_target == (total is not None):
        hint = "choose --quality, --bytes, --bpp, --fit, --psnr, --max-error or --total"
        raise UsageError("give exactly one target", hint)
    if total is None and (by or min_quality is not None):
        raise UsageError("--by and --min-quality are for --total", "give --total too, or leave them out")
    target = None
    if total is None:
        target = Target(in_bytes(max_bytes), bpp, psnr, atoms, epsilon, quality, fit, max_error)
    budget = parse_size(total or 0)

    plan = jobs.plan(inputs, output, exclude=exclude, in_place=output is None, walk=stored_files)
    plan.in_place = plan.in_place and not dry_run  # It is planned and checked alike, but clears no partial file.
    prepare_copies(plan, dry_run=dry_run)
    others = Plan[Task]() if files_from is None else set_apart(plan, _read_list(files_from))
    work = Shrink(target, plan.several, overwrite=force, dry_run=dry_run, model=read_shared_model(model))
    runner = Runner(threads, scheduler)
    if target:
        outcomes = runner.run(work, plan)
    else:
        least = DEFAULT_FLOOR.value if min_quality is None else min_quality
        weigh = Weigh(measure=Measure[(by or "quality").upper()], min_quality=least, model=work.model)
        outcomes = runner.run(ShrinkToShare(work), _shares(budget, weigh, plan, runner))
    copied = (replace(outcome, value=None) for outcome in runner.run(replace(work, target=None), others))
    tally = _Tally()
    with Summary(verb="would compress" if dry_run else "compressed", json=json, details=_details) as summary:
        for outcome in followed(chain(outcomes, copied), Workload.of(plan.tasks + others.tasks), summary):
            tally.add(outcome)
    if tally.changes and dry_run and not json:
        print(tally.summary(dry_run))
    elif tally.changes:
        messages.say(tally.summary(dry_run))
    return summary.status


def _read_list(address: str) -> bytes:
    """It may be a pipe."""
    try:
        return sys.stdin.buffer.read() if address == "-" else Path(address).read_bytes()
    except OSError as error:
        raise UsageError(f"can't read the list {address}: {error.strerror}", "check its name") from None


def _shares(total: int, weigh: Weigh, plan: Plan[Task], runner: Runner) -> Plan[Share]:
    """From the files' indexes, before anything is written."""
    with Narrator[Choices](quiet=True) as bar:
        weighed = list(followed(runner.run(weigh, plan), Workload.of(plan.tasks), bar))
    failed = [failure(each.task, each.error) for each in weighed if each.error and each.value is None]
    try:
        return Plan(shares_of(weighed, total), failed, in_place=plan.in_place)
    except TargetError as error:
        list(narrate(failed, plan))
        if any(each.value.above_floor for each in weighed if each.value):
            error.hint = f"{error.hint}; no file goes below quality {weigh.min_quality:g} unless --min-quality is lower"
        raise


def _details(outcome: Outcome[Change]) -> dict[str, object]:
    change = outcome.value
    if change is None:
        return {}
    quality = None if change.after == WHOLE else change.quality
    return {"psnr_in": psnr_of(change.before), "psnr": psnr_of(change.after), "quality": quality}


class _Tally:
    """The bytes freed, and how many images went through each change."""

    def __init__(self) -> None:
        self.freed = 0
        self.lossless = 0  # that could be freed with no loss
        self.added = 0  # by files whose old bytes the store keeps
        self.changes: Counter[Change] = Counter()

    def add(self, outcome: Outcome[Change]) -> None:
        change = outcome.value
        if change is None:
            return
        if change.retained:
            self.added += outcome.bytes_out
        else:
            self.freed += outcome.bytes_in - outcome.bytes_out
        self.lossless += change.lossless
        self.changes[change._replace(lossless=0)] += 1

    def summary(self, dry_run: bool) -> str:
        left = [
            "whole" if mark == WHOLE else f"{quality} ({describe(mark)})"
            for quality, mark in sorted((change.quality, change.after) for change in self.changes.elements())
        ]
        quality = left[0] if left[0] == left[-1] else f"worst {left[0]}, median {left[len(left) // 2]}, best {left[-1]}"
        lost = sum(count for change, count in self.changes.items() if change.after < change.before == WHOLE)
        freed = "would free" if dry_run else "freed"
        stop = "would stop" if dry_run else "stopped"
        summary = f"{freed} {format_size(max(self.freed, 0))}; quality: {quality}; {files(lost)} {stop} being whole"
        if self.lossless:
            summary += f"; --max-error 0 would free {format_size(self.lossless)} with no loss"
        retained = sum(count for change, count in self.changes.items() if change.retained)
        if retained:
            summary += f"; hard links or the bucket's history keep the old bytes of {files(retained)}"
            summary += f", so {format_size(self.added)} more is stored until those go"
        return summary
