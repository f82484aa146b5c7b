"""What a restore writes into a folder is what this machine holds there, as if it had backed that up."""

from collections.abc import Iterable

from blindpress.archive.holdings import Holdings
from blindpress.archive.identity import digest_of
from blindpress.archive.journal import Journal, JournalEntry, Standing
from blindpress.batch import Place
from blindpress.format.marks import BEST_QUALITY
from blindpress.jobs.owner.decryption import Decrypt, Decrypted, Decryption
from blindpress.jobs.owner.inputs import Folder
from blindpress.provider.target import Target


class RestoreJournals:
    """A copy for sending, or in another format, stands for nothing in the archive, and is in no journal."""

    def __init__(self, folders: Iterable[Folder], out: Place | None, work: Decrypt) -> None:
        is_faithful = not (work.format or work.no_location or isinstance(work.preview, Target))
        self._folders: dict[Place, tuple[Folder, Journal]] = {}
        for folder in folders:
            inventory = folder.inventory
            if out and is_faithful and inventory.catalogue.id and inventory.catalogue.mine:
                journal = Journal(inventory.store, inventory.id, folder.place_in(out))
                self._folders[inventory.store] = folder, journal
        self._holdings = {store: Holdings(folder.inventory.facts) for store, (folder, _) in self._folders.items()}
        self._used: set[Journal] = set()

    def note(self, task: Decryption, file: Decrypted) -> None:
        if task.listed is None or task.listed.store not in self._folders:
            return
        folder, journal = self._folders[task.listed.store]
        holdings = self._holdings[task.listed.store]
        version = task.listed.entry.version
        entry = JournalEntry(
            version=version.key,
            stamp=file.stamp,
            digest=digest_of(task.listed.archive, file.sha256),
            quality=file.quality if task.turn == 1 else BEST_QUALITY - 1,
        )
        if not holdings.current_like(version):  # Going back is a change.
            current = [each for each in holdings.versions_of(version.path) if not each.ended]
            if current:
                latest = max(current, key=lambda each: each.added)
                entry = entry._replace(version=latest.key, standing=Standing.GOING_BACK)
            else:
                entry = entry._replace(standing=Standing.DELETED)
        journal.put(file.name.removeprefix(folder.top), entry)
        self._used.add(journal)

    def save(self) -> None:
        for journal in self._used:
            journal.save()
