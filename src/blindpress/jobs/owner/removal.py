"""`rm`: taking paths out of the listing, whichever machine they came from. They stay in the history."""

from blindpress.archive.entries import Entry
from blindpress.archive.facts import Facts
from blindpress.archive.holdings import Holdings
from blindpress.archive.inventory import Inventory
from blindpress.archive.selection import Selection
from blindpress.jobs.owner.inputs import Folder
from blindpress.jobs.owner.reader import correct_dates
from blindpress.jobs.reports import OnProgress, Report, Workload, followed
from blindpress.jobs.tasks import Outcome


def remove(
    inventories: list[Inventory], selection: Selection, *, dry_run: bool, progress: OnProgress[None] | None
) -> Report[None]:
    for inventory in inventories:
        inventory.require_fit_to_change()
        if selection.by_facts:
            correct_dates(inventory)
    chosen = [(inventory, _chosen(inventory, selection)) for inventory in inventories]
    selection.report_unmatched(refuse=True)
    tasks = []
    for inventory, entries in chosen:
        if not dry_run:
            _end(inventory, entries)
        tasks += [Folder(inventory, inventory.prefix).task_for(entry) for entry in entries]
    return Report(list(followed((Outcome(task) for task in tasks), Workload.of(tasks), progress)))


def _chosen(inventory: Inventory, selection: Selection) -> list[Entry]:
    """A companion stays while a picture that it belongs to does, unless a glob names it."""
    chosen = selection.of(inventory.listing(), inventory.prefix)
    paths = {entry.path for entry in chosen}

    def is_named(entry: Entry) -> bool:
        return bool(selection.included) and selection.includes(inventory.prefix + entry.path)

    return [entry for entry in chosen if paths.issuperset(entry.pictures) or is_named(entry)]


def _end(inventory: Inventory, entries: list[Entry]) -> None:
    inventory.adopt()
    holdings = Holdings(inventory.facts)
    now = inventory.catalogue.clock.now()
    # The listing shows two versions of one path as one if they have the same source.
    versions = [
        version
        for entry in entries
        for version in holdings.versions_of(entry.version.path)
        if not version.ended and inventory.facts.file_of(version).source == entry.file.source
    ]
    inventory.catalogue.append(Facts().add(*(version.until(now) for version in versions)))
