"""What a command says about a run over files."""

import json as json_text
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from types import TracebackType
from typing import Generic, Self, TypeVar

from blindpress.cli import messages
from blindpress.jobs import Outcome, Plan, Status, wording
from blindpress.jobs.reports import Progress, Workload, followed
from blindpress.jobs.tasks import T
from blindpress.provider.target import format_size

V = TypeVar("V")
Row = dict[str, object]
_NAMED = 3  # files, after a notice that many share


@dataclass
class Narrator(Generic[V]):
    """Is a call's `progress`: it shows a bar, and notices and errors as they come. Use it in a `with`."""

    quiet: bool = False  # to show only the bar
    _common: dict[str, list[str]] = field(default_factory=dict)  # the first few files that have each notice
    _common_counts: Counter[str] = field(default_factory=Counter)
    _stack: ExitStack = field(default_factory=ExitStack)
    _show: Callable[[str, float], None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        self._stack.close()
        for text, names in self._common.items():
            count = self._common_counts[text]
            examples = ", ".join(names) + (", ..." if count > len(names) else "")
            messages.notice(f"{text} ({examples})", files(count))

    def __call__(self, progress: Progress[V]) -> None:
        outcome = progress.outcome
        for text in outcome.common_notices:
            self._common_counts[text] += 1
            if self._common_counts[text] <= _NAMED:
                self._common.setdefault(text, []).append(outcome.path)
        if (outcome.notices or outcome.error) and not self.quiet:
            _tell(outcome)
        if self._show is None and progress.total > 1 and progress.done == 1 and sys.stderr.isatty():
            self._show = self._stack.enter_context(messages.progress())
        if self._show:
            self._show(f"{progress.done:,} of {files(progress.total)}", progress.share)


@dataclass
class Summary(Narrator[V]):
    """It also sums the run up, even one that is stopped. `verb` is in the past tense: "encrypted"."""

    verb: str = ""
    json: bool = False
    details: Callable[[Outcome[V]], Mapping[str, object]] = lambda outcome: {}
    counts: Counter[Status] = field(default_factory=Counter)
    _rows: list[Row] = field(default_factory=list)
    _bytes_in: int = 0
    _bytes_out: int = 0

    @property
    def status(self) -> int:
        return 1 if self.counts[Status.FAILED] else 0

    def __call__(self, progress: Progress[V]) -> None:
        super().__call__(progress)
        outcome = progress.outcome
        if outcome.counted or outcome.error:
            self.counts[outcome.status] += 1
        if outcome.bytes_out or outcome.status == Status.DONE:
            self._bytes_in += outcome.bytes_in
            self._bytes_out += outcome.bytes_out
        if self.json:
            self._rows.append({**row_of(outcome), **self.details(outcome)})

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        super().__exit__(kind, error, trace)
        if kind and not self.counts:
            return
        if self.json:
            print_json(self._rows)
        if self.counts == {Status.FAILED: 1}:  # Its error has said all.
            return
        others = [f", {self.counts[each]:,} {each}" for each in (Status.SKIPPED, Status.FAILED) if self.counts[each]]
        sizes = f"{format_size(self._bytes_in)} in"
        if self._bytes_out:
            sizes += f", {format_size(self._bytes_out)} out"
        messages.say(f"{self.verb} {files(self.counts[Status.DONE])}{''.join(others)}: {sizes}")


def narrate(outcomes: Iterable[Outcome[V]], plan: Plan[T]) -> Iterator[Outcome[V]]:
    """Pass the outcomes on, and show progress, notices and errors as they come."""
    with Narrator[V]() as narrator:
        yield from followed(outcomes, Workload.of(plan.tasks), narrator)


def files(count: int) -> str:
    return wording.count(count, "file")


def print_json(rows: Iterable[Mapping[str, object]]) -> None:
    """In order of path, with a line for each file."""
    ordered = sorted(rows, key=lambda row: (str(row["path"]), str(row.get("name", ""))))
    print("[" + ",\n ".join(map(json_text.dumps, ordered)) + "]")


def print_lines(lines: Iterable[str]) -> None:
    """A name may hold a terminal's control codes, which are shown and never obeyed."""
    sys.stdout.write("".join(f"{messages.printable(line)}\n" for line in lines))


def row_of(outcome: Outcome[object]) -> Row:
    has_output = outcome.destination != outcome.task.source and not outcome.error
    return {
        "path": str(outcome.task.source),
        "output": str(outcome.destination) if outcome.bytes_out or outcome.written or has_output else None,
        "status": outcome.status,
        "bytes_in": outcome.bytes_in,
        "bytes_out": outcome.bytes_out,
        "notices": outcome.notices + outcome.common_notices,
        "error": str(outcome.error) if outcome.error else None,
        "hint": outcome.error.hint if outcome.error else None,
    }


def _tell(outcome: Outcome[object]) -> None:
    name = outcome.task.label or str(outcome.task.source)
    for text in outcome.notices:
        messages.notice(text, name)
    if outcome.error:
        names_itself = re.match(rf"(can't \w+ )?{re.escape(name)}[: ]", str(outcome.error))
        messages.error(outcome.error, None if names_itself else name)
