"""Putting measured tables into the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
RESULTS = Path(__file__).with_name("results.md")


def publish(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, and write it between `<!-- name -->` and `<!-- /name -->` in the page that has them."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    print(f"\n{name}\n{_markdown(cells)}", flush=True)
    block = re.compile(rf"(<!-- {re.escape(name)} -->).*?(<!-- /{re.escape(name)} -->)", re.DOTALL)
    pages = [page for page in (RESULTS, *DOCS.rglob("*.md")) if block.search(page.read_text())]
    if not pages:
        raise LookupError(f"no page has a place for the table {name}")
    for page in pages:
        table = _markdown(cells if page == RESULTS else without_targets(cells))
        page.write_text(block.sub(lambda found, table=table: f"{found[1]}\n{table}\n{found[2]}", page.read_text()))


def without_targets(cells: list[list[str]]) -> list[list[str]]:
    """Our own targets are of no use to a reader of the manual."""
    kept = [column for column, title in enumerate(cells[0]) if not title.startswith("Target")]
    return [[re.sub(r" \(target\b.*\)", "", row[column]) for column in kept] for row in cells if row[0] != "Target"]


def _markdown(cells: list[list[str]]) -> str:
    header, *rows = cells
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
