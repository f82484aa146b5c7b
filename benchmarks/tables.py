"""Putting measured tables into the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def publish(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, and write it between `<!-- name -->` and `<!-- /name -->` in the page that has them."""
    table = "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
    print(f"\n{name}\n{table}", flush=True)
    block = re.compile(rf"(<!-- {re.escape(name)} -->).*?(<!-- /{re.escape(name)} -->)", re.DOTALL)
    pages = [page for page in DOCS.rglob("*.md") if block.search(page.read_text())]
    if not pages:
        raise LookupError(f"no page under docs/ has a place for the table {name}")
    for page in pages:
        page.write_text(block.sub(lambda found: f"{found[1]}\n{table}\n{found[2]}", page.read_text()))
