"""blindpress curve"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blindpress import batch, imagefiles, jobs
from blindpress.cli import keyring, messages
from blindpress.cli.options import Force, Threads
from blindpress.codec.models.model import Model
from blindpress.errors import Error, ImageError, UsageError, within_memory
from blindpress.jobs.owner.model_cache import read_model
from blindpress.owner.encrypt import read_image_file
from blindpress.studies import curves, report
from blindpress.studies.curve_page import Measured, page_of, table_of


def run(
    *inputs: Annotated[str, Parameter(name="IMAGE", help="Image files, or folders of them.")],
    output: Annotated[str, Parameter(alias="-o")],
    model: Annotated[Sequence[str], Parameter(show_default=False)] = (),
    key: Annotated[Path | None, Parameter(alias="-k")] = None,
    force: Force = False,
    threads: Threads = None,
) -> int:
    """Measure PSNR against size on your images: for the default, each model, JPEG 2000 and AVIF.

    Parameters
    ----------
    output
        The folder for curve.csv and curve.html.
    model
        A model that blindpress train wrote. May be repeated.
    key
        The file that holds the secret key which opens the models.
    """
    models = _models(model, key)
    plan = jobs.plan(inputs)
    tasks = list(plan.tasks)
    if not tasks and not plan.left_out:
        raise UsageError("there are no images to measure", "give image files, or folders of them")
    table = batch.locate(output).child("curve.csv")
    page = batch.locate(output).child("curve.html")
    report.prepare([table, page], overwrite=force)
    failures = [(str(each.task.source), each.error) for each in plan.left_out if each.error]
    measured = []
    with messages.progress() as progress:
        for number, task in enumerate(tasks):
            progress("measuring", number / len(tasks))
            try:
                measured.append(_measured(task.source, models, threads))
            except Error as error:
                failures.append((str(task.source), error))
    for name, failure in failures:
        messages.error(failure, name)
    if measured:
        table.write(table_of(measured), overwrite=force)
        refused = [(name, str(failure)) for name, failure in failures]
        page.write(page_of(measured, refused), overwrite=force)
        messages.say(f"open {page}; the figures are in {table}")
    return 1 if failures or not measured else 0


@within_memory()
def _measured(source: batch.Place, models: dict[str, Model], threads: int | None) -> Measured:
    with source.open() as file:
        picture = imagefiles.read(read_image_file(file))
    if len(picture.samples) > 1:
        raise ImageError(f"it has {len(picture.samples)} frames", "give each frame as an image of its own")
    image = imagefiles.to_array(picture.samples, picture.metadata, whole=True)
    found = curves.curves_of(image, models, threads)
    for peer in curves.PEERS:
        if not peer.takes(image):
            messages.notice(f"{peer.name} is left out: it is not run on such samples", str(source))
    if empty := [codec for codec, curve in found.items() if not curve]:
        messages.notice(f"it is too small or too plain to give any points for {', '.join(empty)}", str(source))
    return Measured(str(source), image.shape[0] * image.shape[1], found)


def _models(paths: Sequence[str], key: Path | None) -> dict[str, Model]:
    """By the names that they have in the results."""
    if not paths:
        return {}
    if key is None:
        raise UsageError("a model is sealed with its owner's key", "give that with -k")
    secret = keyring.load_key(key)
    taken = {curves.DEFAULT, curves.FOR_PSNR, *(peer.name for peer in curves.PEERS)}
    return {f"./{path}" if path in taken else path: read_model(batch.locate(path), secret) for path in paths}
