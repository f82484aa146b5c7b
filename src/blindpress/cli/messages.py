"""What commands say on standard error."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from blindpress.batch.place import without_passwords
from blindpress.errors import Error


def printable(text: str) -> str:
    """A file's name may hold line breaks or a terminal's control codes. They are shown, never obeyed."""
    return (
        text
        if text.isprintable()
        else "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    )


def say(text: str) -> None:
    print(printable(without_passwords(text)), file=sys.stderr, flush=True)


def notice(text: str, name: str | None = None) -> None:
    say(f"note: {name}: {text}" if name else f"note: {text}")


def error(problem: Error, name: str | None = None) -> None:
    say(f"error: {name}: {problem}" if name else f"error: {problem}")
    if problem.hint:
        say(f"hint: {problem.hint}")


def scrambled(scheme: str) -> None:
    notice(f"{scheme} scrambles, and doesn't hide the picture from a determined provider: see blindpress audit")


class _Notices(logging.Handler):
    """Says each once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._said:
            self._said.add(text)
            notice(text)


@contextmanager
def in_charge() -> Iterator[None]:
    """Show what the library logs as notices, and hide other libraries' warnings about quirks of files."""
    log, handler = logging.getLogger("blindpress"), _Notices()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.removeHandler(handler)


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """Gives a function of a step's name and the share of it that is done: a bar on a terminal, else a line a step."""
    if not sys.stderr.isatty():
        seen = set()

        def announce(step: str, share: float) -> None:
            if step not in seen:
                seen.add(step)
                say(step)

        yield announce
        return
    from rich import progress as bars  # Slow to import, so only a terminal pays for it.
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda step, share: bar.update(task, description=printable(step), completed=share)
