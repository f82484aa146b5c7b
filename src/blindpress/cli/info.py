"""blindpress info"""

from typing import Any

from blindpress import jobs
from blindpress.batch.indexes import index_at
from blindpress.cli import messages
from blindpress.cli.options import Exclude, Inputs, Json, Scheduler, Threads
from blindpress.cli.report import narrate, print_json
from blindpress.jobs.plans import stored_files
from blindpress.provider.info import facts
from blindpress.provider.target import format_size

_HEADINGS = ("scheme", "image", "size", "bpp", "layers", "quality", "PSNR", "floor", "path")
_OTHER_CONTENT = {"file": "-", "model": "a model", "record": "a catalogue record"}


def run(
    *inputs: Inputs, json: Json = False, exclude: Exclude = (), threads: Threads = None, scheduler: Scheduler = None
) -> int:
    """Show what anyone can read from encrypted files. Only the start of each is read."""
    plan = jobs.plan(inputs, exclude=exclude, walk=stored_files)
    outcomes = narrate(jobs.run(_look, plan, threads=threads, scheduler=scheduler), plan)
    rows = [{"path": str(outcome.task.source)} | outcome.value for outcome in outcomes if outcome.value]
    if json:
        print_json(rows)
    elif rows:
        _print_table([_HEADINGS, *map(_cells, sorted(rows, key=lambda row: row["path"]))])
    return 0 if len(rows) == len(plan) else 1


def _look(task: jobs.Task, threads: int) -> jobs.Outcome[dict[str, Any]]:
    return jobs.Outcome(task, value=facts(index_at(task.source, task.size)))


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    is_picture, is_whole = row["content"] == "picture", row["psnr"] is None
    return (
        row["scheme"] + (" (not coded)" if is_picture and not row["coded"] else " (verbatim)" * row["verbatim"]),
        _shape(row) if is_picture else _OTHER_CONTENT[row["content"]],
        format_size(row["bytes"]),
        f"{row['bpp']:.2f}" if is_picture else "-",
        str(row["layers"]),
        "whole" if is_whole else str(row["quality"]),
        "-" if is_whole else f"{row['psnr']:g} dB" + (f", ±{row['max_error']}" if row["max_error"] else ""),
        _floor(row["floor"]) if is_picture else "-",
        messages.printable(row["path"]),
    )


def _shape(row: dict[str, Any]) -> str:
    frames = f" ({row['frames']} frames)" if row["frames"] > 1 else ""
    return f"{row['width']}x{row['height']}x{row['channels']} {row['samples']}{frames}"


def _floor(floor: float | str | None) -> str:
    return f"{floor:g} dB" if isinstance(floor, float) else floor or "none"


def _print_table(lines: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join([*map(str.ljust, line[:-1], widths), line[-1]]))
