"""`link`: a selection as a new archive with a key of its own, beside the page that reads it in a browser."""

import io
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import quote, urlsplit

from blindpress.archive import names
from blindpress.archive.catalogue import Catalogue
from blindpress.archive.companions import SIDECARS
from blindpress.archive.entries import Entry
from blindpress.archive.facts import Facts, File, Version
from blindpress.archive.found import inspect
from blindpress.archive.identity import ID_BYTES, Identity
from blindpress.archive.inventory import Inventory
from blindpress.archive.selection import Selection
from blindpress.archive.soundness import confirmed
from blindpress.batch import Place
from blindpress.batch.streams import RangeReader
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Readers
from blindpress.errors import Error, MissingError, UsageError
from blindpress.format.container import Index
from blindpress.format.floors import Floor, Measure
from blindpress.format.header import SEALED
from blindpress.format.wire import Buffer
from blindpress.imagefiles.location import LocationError, pieces_without_location, without_location
from blindpress.jobs.owner.footprint import bytes_to_encrypt
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.owner.restored import name_for
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, Task
from blindpress.memory import reserve
from blindpress.owner.decrypt import as_file
from blindpress.owner.encrypt import encrypt_file
from blindpress.owner.opening import check_floor
from blindpress.owner.plaintext import Plaintext
from blindpress.owner.preamble import Preamble
from blindpress.owner.rekey import rekey_file
from blindpress.owner.settings import Settings
from blindpress.system import encode_name

QUALITY = 80
READER = Path(__file__).parents[2] / "viewer" / "reader"  # what `make reader` builds
STORE = "store"  # the archive's folder in the site. The page knows it too.
_FLOOR = 50
_QUALITY_AGAIN = 90  # at least, for a picture that was shrunk before, since the two losses add up


@dataclass(frozen=True, slots=True, kw_only=True)
class Sharing(Task):
    entry: Entry
    id: bytes  # of the new file


class Shared(NamedTuple):
    file: File
    version: Version


class Link:
    """Making one checks all that it can, and writes nothing. A `quality` of None shares the files as they are."""

    def __init__(
        self,
        inventories: list[Inventory],
        models: ModelCache,
        selection: Selection,
        site: Place,
        *,
        url: str,
        quality: float | None = QUALITY,
        reader: str | None = None,
    ) -> None:
        self._site = site
        self._store = site.child(STORE)
        self._work = Share(models, key=Key.generate(), archive=secrets.token_bytes(ID_BYTES), quality=quality)
        self._has_own_page = reader is None
        self.address = _address(url, reader, self._work.key)
        if self._has_own_page and not (READER / "index.html").exists():
            hint = "in a clone, run make reader and then install again; or name a copy of the page with --reader"
            raise MissingError("this install lacks the page that opens a link", hint)
        if any(each.store.holds(site) for each in inventories):
            raise UsageError(f"{site} is inside the archive", "give -o a folder elsewhere")
        if site.exists() and (not site.can_hold_files() or any(site.names())):
            raise UsageError(
                f"{site} is not an empty folder", "give -o a new folder; to withdraw a link, delete its own"
            )
        tasks = [task for each in inventories for task in self._tasks(each, selection)]
        selection.report_unmatched(refuse=True)  # A mistyped --exclude would share what it was meant to keep back.
        selection.report_other_kinds(each.prefix + entry.path for each in inventories for entry in each.listing())
        if not tasks:
            raise MissingError("the selection has no files", "see what it chooses with ls")
        self.plan = Plan(secrets.SystemRandom().sample(tasks, len(tasks)), several=True)  # Their order would show.

    def outcomes(self, runner: Runner) -> Iterator[Outcome[Shared]]:
        facts = Facts()
        for outcome in runner.run(self._work, self.plan):
            if outcome.value:
                facts.add(*outcome.value)
            yield outcome
        if not facts:
            raise Error("nothing could be shared, so there is no link", "--whole shares files with their location")
        Catalogue(self._store, self._work.key).begin(self._work.archive, facts, plain=False)
        if self._has_own_page:
            for path in sorted(filter(Path.is_file, READER.rglob("*"))):
                self._site.child(path.relative_to(READER).as_posix()).write(path.read_bytes())

    def _tasks(self, inventory: Inventory, selection: Selection) -> Iterator[Sharing]:
        inventory.require_no_gap()
        for entry in selection.of(inventory.listing(), inventory.prefix):
            id = secrets.token_bytes(ID_BYTES)
            path = inventory.prefix + entry.path
            yield Sharing(
                source=inventory.place_of(entry.file),
                name=path,
                destination=self._store.child(names.hidden_name(id)),
                size=inventory.size_of(entry.file),
                label=path,
                entry=entry,
                id=id,
            )


def _address(url: str, reader: str | None, key: Key) -> str:
    """A browser sends nothing after the # to any host."""
    secret = key.to_text().split()[-1]
    site = _folder_at(url, "--url")
    if reader is None:
        return f"{site}/index.html#{secret}"
    return f"{_folder_at(reader, '--reader')}/index.html?link={quote(site, safe=':/')}#{secret}"


def _folder_at(url: str, option: str) -> str:
    hint = "write it like https://example.org/albums/holiday"
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UsageError(f"{option} is not a web address", hint) from None
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or "?" in url or "#" in url:
        raise UsageError(f"{option} is not the web address of a folder", hint)
    return quote(url, safe=":/%[]~+=@,").removesuffix("/index.html").rstrip("/")


@dataclass(frozen=True)
class Share:
    models: ModelCache
    key: Key
    archive: bytes
    quality: float | None

    def __post_init__(self) -> None:
        self._settings(was_shrunk=False)  # It checks the quality.

    def __call__(self, task: Sharing, threads: int) -> Outcome[Shared]:
        entry = task.entry
        if self.quality is not None and entry.pictures and names.extension_of(entry.path) in SIDECARS:
            notice = "left out: of a sidecar, a link keeps only the date and the rating"
            return Outcome(task, skipped=True, common_notices=(notice,))
        with confirmed(task.source, entry.file, self.models.key, content_only=True) as (stored, index):
            try:
                path, pieces = self._sealed(task, stored, index, threads)
            except LocationError as error:
                return Outcome(task, skipped=True, notices=(f"left out, since {error}",))
            with task.destination.create(size=task.size) as out:
                size = sum(map(out.write, pieces))
        with task.destination.open() as written:
            file = inspect(written, task.destination.name, self.key).file
        file = file._replace(taken=entry.taken, day_only=entry.day_only, rating=entry.rating)
        version = Version.beginning(path, file.id, time.time_ns(), entry.version.modified)
        return Outcome(task, bytes_out=size, value=Shared(file, version))

    def _sealed(self, task: Sharing, stored: BinaryIO, index: Index, threads: int) -> tuple[str, Iterable[bytes]]:
        """The file's path in the link, and its new bytes."""
        check_floor(index)
        browsers_read_it = index.header.scheme == SEALED and len(index.header.model_id) <= 1
        if self.quality is None and browsers_read_it:
            label = self._label(task, task.name)
            return task.name, rekey_file(
                stored,
                self.models.key,
                Readers.of(self.key),
                relabel=lambda old: replace(old, name=label.name, identity=label.identity),
            )
        path = task.name
        source: BinaryIO
        if index.has_picture:
            pieces, format = as_file(self.models.opener(task.source, threads).open(stored))
            data = b"".join(pieces)
            source = io.BytesIO(data if self.quality is None else without_location(data))
            path = name_for(path, format)
            threads = reserve(bytes_to_encrypt(source, len(data)), threads)
        else:
            plain = io.BufferedReader(Plaintext(stored, index, self.models.key))
            source = _file_of(lambda: pieces_without_location(plain))
        settings = self._settings(was_shrunk=not index.whole)
        return path, encrypt_file(source, settings, self._label(task, path), threads)[0]

    def _settings(self, *, was_shrunk: bool) -> Settings:
        quality = self.quality
        floor = Floor(int(min(quality or _FLOOR, _FLOOR)), Measure.QUALITY)
        if quality is not None and was_shrunk:
            quality = max(quality, _QUALITY_AGAIN)
        return Settings(Readers.of(self.key), floor=floor, quality=quality)

    def _label(self, task: Sharing, path: str) -> Preamble:
        """With nothing that ties it to the owner's archive."""
        name = encode_name(path)
        identity = Identity(archive=self.archive, file=task.id, made=time.time_ns(), digest=b"")
        return Preamble(
            time=task.entry.version.modified, name=name, identity=identity.sealed(name, Readers.of(self.key))
        )


def _file_of(make: Callable[[], Iterable[Buffer]]) -> BinaryIO:
    """What `make` gives, as a seekable file that is neither held whole nor put on a disk. Going back starts again."""
    pieces = iter(make())
    held: Buffer = b""
    held_from = 0

    def fetch(start: int, length: int) -> bytes:
        nonlocal pieces, held, held_from
        if start < held_from:
            pieces = iter(make())
            held = b""
            held_from = 0
        while start >= held_from + len(held):
            held_from += len(held)
            held = next(pieces)
        return bytes(held[start - held_from :][:length])

    size = sum(map(len, pieces))
    pieces = iter(make())
    return io.BufferedReader(RangeReader(fetch, size, read_ahead=0))
