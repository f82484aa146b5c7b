"""What a command says about a run over files."""

import json as json_text
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from blindpress.cli import messages
from blindpress.jobs import Outcome, Plan, wording
from blindpress.provider.target import format_size


def report(outcomes: Iterable[Outcome], plan: Plan, *, verb: str, json: bool = False) -> int:
    """Narrate a run, sum it up, and return the exit status. `verb` is in the past tense: "encrypted"."""
    counts: Counter[str] = Counter()
    rows, bytes_in, bytes_out = [], 0, 0
    try:
        for outcome in narrate(outcomes, plan):
            counts[outcome.status] += 1
            if outcome.bytes_out or outcome.status == "done":
                bytes_in, bytes_out = bytes_in + outcome.bytes_in, bytes_out + outcome.bytes_out
            if json:
                rows.append(row_of(outcome))
    finally:  # A run that is stopped has still done something.
        if json:
            print_json(rows)
        if plan.several or counts["done"] or counts["skipped"]:
            others = "".join(f", {counts[status]:,} {status}" for status in ("skipped", "failed") if counts[status])
            sizes = f"{format_size(bytes_in)} in" + (f", {format_size(bytes_out)} out" if bytes_out else "")
            messages.say(f"{verb} {files(counts['done'])}{others}: {sizes}")
    return 1 if counts["failed"] else 0


def narrate(outcomes: Iterable[Outcome], plan: Plan) -> Iterator[Outcome]:
    """Pass the outcomes on, and show progress, notices and errors as they come."""
    common: Counter[str] = Counter()
    for outcome in with_progress(outcomes, plan):
        common.update(outcome.common_notices)
        name = outcome.task.label or str(outcome.task.source)
        for text in outcome.notices:
            messages.notice(text, name)
        if outcome.error:
            named = re.match(rf"(can't \w+ )?{re.escape(name)}[: ]", str(outcome.error))
            messages.error(outcome.error, None if named else name)
        yield outcome
    for text, count in common.items():
        messages.notice(text, files(count))


def with_progress(outcomes: Iterable[Outcome], plan: Plan) -> Iterator[Outcome]:
    """Pass the outcomes on, with a bar for their bytes if there are several and a terminal to show it on."""
    if len(plan) < 2 or not sys.stderr.isatty():
        yield from outcomes
        return
    total, done = sum(task.size for task in plan.tasks) + len(plan), 0
    with messages.progress() as show:
        show(f"0 of {files(len(plan))}", 0)
        for count, outcome in enumerate(outcomes, 1):
            done += outcome.bytes_in + 1
            show(f"{count:,} of {files(max(len(plan), count))}", min(done / total, 1))
            yield outcome


def files(count: int) -> str:
    return wording.count(count, "file")


def print_json(rows: list[dict[str, Any]]) -> None:
    """In order of path, with a line for each file."""
    lines = (json_text.dumps(row) for row in sorted(rows, key=lambda row: (row["path"], row.get("name", ""))))
    print("[" + ",\n ".join(lines) + "]")


def row_of(outcome: Outcome) -> dict[str, Any]:
    wrote = outcome.bytes_out or outcome.written or (outcome.destination != outcome.task.source and not outcome.error)
    return {
        "path": str(outcome.task.source),
        "output": str(outcome.destination) if wrote else None,
        "status": outcome.status,
        "bytes_in": outcome.bytes_in,
        "bytes_out": outcome.bytes_out,
        "notices": outcome.notices + outcome.common_notices,
        "error": outcome.error and str(outcome.error),
        "hint": outcome.error and outcome.error.hint,
    } | (outcome.value if isinstance(outcome.value, dict) else {})
