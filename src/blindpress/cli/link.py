"""blindpress link"""

from typing import Annotated

from cyclopts import Parameter

from blindpress.archive.inventory import inventories_in
from blindpress.archive.selection import Selection
from blindpress.batch import locate
from blindpress.cli import keyring, messages
from blindpress.cli.options import KeyFile, Threads
from blindpress.cli.report import Summary
from blindpress.cli.selection import ALL, Choice, Store
from blindpress.errors import MissingError, UsageError
from blindpress.jobs.owner.link import QUALITY, Link, Shared
from blindpress.jobs.reports import Workload, followed
from blindpress.jobs.runner import Runner


def run(
    store: Store,
    /,
    *,
    key: KeyFile,
    output: Annotated[str, Parameter(alias="-o")],
    url: str,
    quality: float | None = None,
    whole: bool = False,
    reader: str | None = None,
    choice: Choice = ALL,
    threads: Threads = None,
) -> int:
    """Write a folder for any web host, and print an address that opens the selection in a browser, with a new key.

    Whoever has the address can see the pictures, and so could a host that changes the page. To withdraw the link,
    delete its folder.

    Parameters
    ----------
    output
        A new folder, or a store's URL.
    url
        The web address at which that folder will be served.
    quality
        Shrink the pictures to this; by default 80. They lose their location, and what can't be cleaned is left out.
    whole
        Share the files as they are, with their location.
    reader
        The address of a copy of the page, on a host that you trust. The folder then holds only encrypted files.
    """
    if whole and quality is not None:
        raise UsageError("--whole and --quality contradict each other", "give one of them")
    if quality is None and not whole:
        quality = QUALITY
    models = keyring.load_models(key, None)
    folder = locate(store)
    if not folder.can_hold_files():
        raise MissingError(f"there is no folder at {folder}", "check the name, and that the disk is mounted")
    selection = Selection(**choice.keywords())
    inventories = inventories_in(folder, models.key)
    link = Link(inventories, models, selection, locate(output), url=url, quality=quality, reader=reader)
    with Summary[Shared](verb="shared") as summary:
        for _ in followed(link.outcomes(Runner(threads)), Workload.of(link.plan.tasks), summary):
            pass
    print(link.address)
    messages.notice("keep this address: it holds the link's only key, and whoever has it can see the pictures")
    return summary.status
