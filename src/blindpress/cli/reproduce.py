"""blindpress reproduce"""

import json
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators
from threadpoolctl import threadpool_limits

from blindpress import batch
from blindpress.cli import messages
from blindpress.cli.options import Force, Threads
from blindpress.errors import UsageError
from blindpress.studies import papers, report
from blindpress.studies.papers.study import Setup


def run(
    paper: Literal["omp", "multilayer"] | None = None,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o")],
    data: Path | None = None,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    force: Force = False,
    threads: Threads = None,
) -> None:
    """Reproduce the papers' tables and figures, and test their claims.

    Parameters
    ----------
    paper
        Nakachi and Kiya (omp), or Ferdowsi et al. (multilayer). By default, both.
    output
        The folder for report.html and results.json.
    data
        The folder with the papers' images, in classic/ and yaleb/. Without it, only the synthetic part runs.
    seed
        Decides every random choice, the keys too. By default 0.
    """
    if paper == "multilayer" and data is None:
        raise UsageError("the second paper needs its faces", "give --data; docs/papers.md says where to get them")
    page, results = map(batch.locate(output).child, ("report.html", "results.json"))
    report.prepare([page, results], overwrite=force)
    with messages.progress() as progress, threadpool_limits(threads):
        numbers, html = papers.reproduce([paper] if paper else papers.PAPERS, Setup(data, seed, threads, progress))
    results.write(json.dumps(numbers, indent=1).encode(), overwrite=force)
    page.write(html, overwrite=force)
    if data is None:
        messages.notice("only the synthetic part was run: give --data for the rest")
    held = sum(claim["holds"] for claim in numbers["claims"])
    messages.say(f"{held} of {len(numbers['claims'])} claims hold: open {page}")
