"""blindpress audit"""

from collections.abc import Sequence
from importlib.resources import files
from typing import Annotated

from cyclopts import Parameter
from threadpoolctl import threadpool_limits

from blindpress import batch, jobs
from blindpress.cli import messages
from blindpress.cli.options import Force, Json, Threads
from blindpress.cli.report import narrate, print_json
from blindpress.errors import UsageError
from blindpress.format.header import SCHEMES
from blindpress.owner.encrypt import read_image_file
from blindpress.sparse.arrays import one_of
from blindpress.studies import report
from blindpress.studies.audit.examining import Audit, examine
from blindpress.studies.audit.page import page_of

MOST_IMAGES = 32  # Each adds some megabytes to the page.


def run(
    *inputs: Annotated[str, Parameter(name="IMAGE", help="Image files, or folders of them.")],
    output: Annotated[str, Parameter(alias="-o")],
    scheme: Annotated[Sequence[str], Parameter(show_default=False)] = SCHEMES,
    json: Json = False,
    force: Force = False,
    threads: Threads = None,
) -> int:
    """Encrypt your images under throwaway keys, and show what a provider could see or estimate.

    Parameters
    ----------
    output
        The HTML report. It shows the images, so only you can read it.
    scheme
        sealed, unitary, projection or dct-sign. May be repeated; by default, all.
    """
    schemes = [one_of(name, "--scheme", SCHEMES) for name in dict.fromkeys(scheme)]
    plan, page = jobs.plan(inputs), batch.locate(output)
    if not 0 < len(plan) <= MOST_IMAGES:
        raise UsageError(f"a report holds 1 to {MOST_IMAGES} images, not {len(plan):,}", "give a few typical ones")
    if any(task.source.identity() == page.identity() for task in plan.tasks):
        raise UsageError(f"the output {page} is one of the images", "choose another name for the report")
    report.prepare([page], overwrite=force)
    photograph = (files(__package__) / "coffee.png").read_bytes()

    def work(task: jobs.Task, _: int) -> jobs.Outcome[Audit]:
        with task.source.open() as file:
            data = read_image_file(file)
        return jobs.Outcome(task, value=examine(str(task.source), data, photograph, schemes, threads))

    with threadpool_limits(threads):  # One image at a time, since its matrix products use all the threads.
        outcomes = list(narrate(jobs.run(work, plan, threads=1), plan))
    audits = [each.value for each in outcomes if each.value]
    left_out = {
        str(each.task.source): str(each.error or "; ".join(each.notices)) for each in outcomes if not each.value
    }
    if audits:
        page.write(page_of(audits, left_out), overwrite=force, private=True)
        messages.say(f"open {page}: it shows your images, so keep it private")
    if json:
        print_json([audit.to_json() for audit in audits])
    return 0 if len(audits) == len(plan) else 1
