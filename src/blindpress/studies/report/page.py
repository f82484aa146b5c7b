"""From blocks to one HTML page."""

from collections.abc import Sequence
from importlib.resources import files

from blindpress import extras
from blindpress.batch import Place
from blindpress.errors import UsageError
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.studies.report.blocks import Block


def prepare(outputs: Sequence[Place], *, overwrite: bool) -> None:
    """Fail before a study takes minutes, rather than after."""
    for place in outputs:
        if (folder := place.parent.stat()) and not folder.folder:
            raise UsageError(f"{place.parent} is a file, not a folder", "choose another output")
        if ((found := place.stat()) and found.folder) or place.address.endswith("/"):
            raise UsageError(f"{place} is a folder", "name a file for the report")
        if found and not overwrite:
            raise place.failure("write", FileExistsError())
        if found:
            refuse_key_or_model(place)
    for module in ("jinja2", "matplotlib"):
        extras.require(module, "studies")


def render(title: str, blocks: Sequence[Block]) -> bytes:
    """A page that runs no script and loads nothing."""
    jinja = extras.require("jinja2", "studies")
    environment = jinja.Environment(autoescape=True, trim_blocks=True, undefined=jinja.StrictUndefined)
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    page = template.render(title=title, blocks=[(type(block).__name__, block) for block in blocks])
    return page.encode("utf-8", "backslashreplace")  # A file's name need not be Unicode.
