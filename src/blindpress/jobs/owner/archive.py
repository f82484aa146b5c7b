"""`blindpress.Archive`: all that an owner can do to an archive. The commands and the viewer call it too.

Each method checks its arguments, and hands the work to its own module. It imports that only when it is called, so
that listing an archive loads no image code.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Unpack

from blindpress.archive.facts import File
from blindpress.archive.inventory import Inventory, inventories_in
from blindpress.archive.policy import Policy
from blindpress.archive.selection import GivenGlobs, SelectionKeywords, listed
from blindpress.archive.times import Age, Moment, instant, parse_age
from blindpress.batch import Place, locate
from blindpress.batch.stores import Address
from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers
from blindpress.errors import ImageError, MissingError, UsageError
from blindpress.format.floors import NO_FLOOR
from blindpress.format.key_text import refuse_secret
from blindpress.jobs.owner import arguments, reader
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.plans import names_one_file
from blindpress.jobs.reports import OnProgress, Report
from blindpress.jobs.runner import Runner
from blindpress.parallel import thread_count

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from blindpress.codec.models.model import Model
    from blindpress.format.container import Index
    from blindpress.imagefiles.rendition import Frames, Region
    from blindpress.jobs.owner.backup.decision import Action
    from blindpress.jobs.owner.decryption import Decrypted
    from blindpress.jobs.owner.tidy.run import Tidied, TidyReport
    from blindpress.jobs.owner.verification import VerifyReport
    from blindpress.jobs.owner.verify_file import Checked


class Archive:
    """An archive in any store. Making one touches nothing.

    With no `key`, it can only be backed up to, for recipients. `restore`, `verify` and `rekey` also work on single
    files, and on a list of addresses. `key_file` is never backed up or replaced. A `scheduler` is the address of a
    Dask cluster, whose workers then get the key.
    """

    def __init__(
        self,
        store: Address | Sequence[Address],
        key: Key | None,
        model: Model | None = None,
        *,
        threads: int | None = None,
        scheduler: str | None = None,
        key_file: Address | None = None,
    ) -> None:
        if key is not None and not isinstance(key, Key):
            raise UsageError(f"expected a Key, not {type(key).__name__}", "use Key.generate() or Key.load(path)")
        self._places = [locate(each) for each in arguments.several(store)]
        self._models = None if key is None else ModelCache(key, model)
        self._runner = Runner(thread_count(threads), scheduler)
        self._key_file = None if key_file is None else locate(key_file)
        self._located: dict[str, reader.Located] = {}

    def __repr__(self) -> str:
        return f"Archive({', '.join(repr(str(place)) for place in self._places)})"

    @property
    def store(self) -> Place:
        if len(self._places) != 1:
            raise UsageError("this needs one store", "give its folder or URL")
        return self._places[0]

    @property
    def models(self) -> ModelCache:
        """The key, and the models that it has opened."""
        if self._models is None:
            raise UsageError("this needs a secret key", "give the key")
        return self._models

    # Changing it.

    def backup(
        self,
        *inputs: Address | Sequence[Address],
        update: bool = False,
        mirror: bool = False,
        unshrink: bool = False,
        force: bool = False,
        new: bool = False,
        dry_run: bool = False,
        exclude: GivenGlobs = (),
        recipients: Iterable[Recipient | str] = (),
        plain_names: bool | None = None,
        tune: Literal["visual", "psnr"] | None = None,
        quality: float | None = None,
        floor: float | str | None = None,
        keep_bytes: bool = False,
        keep_pixels: bool = False,
        embed_model: bool = True,
        may_be_a_file: bool = False,
        protect: Iterable[Address] = (),
        progress: OnProgress[Action] | None = None,
    ) -> Report[Action]:
        """As `encrypt`. Each outcome's value says what was done to that path.

        With `may_be_a_file`, one input file gives one encrypted file, in no archive, unless the store is a folder.
        """
        from blindpress.jobs.owner.backup.command import Request, back_up, encrypt_alone
        from blindpress.jobs.owner.backup.decision import Options
        from blindpress.owner.settings import Settings

        settings = Settings(
            readers=Readers.of(self._models.key if self._models else None, recipients),
            model=self._models.given if self._models else None,
            floor=arguments.floor_of(floor),
            keep_bytes=keep_bytes,
            keep_pixels=keep_pixels,
            embed_model=embed_model,
            tune=tune,
            quality=quality,
        )
        request = Request(
            inputs=[each for given in inputs for each in arguments.several(given)],
            store=self.store,
            settings=settings,
            options=Options(update=update, mirror=mirror, force=force, unshrink=unshrink),
            models=self._models,
            runner=self._runner,
            exclude=listed(exclude),
            key_file=self._key_file,
            protect=[*protect, *self._protected()],
            plain=plain_names,
            new=new,
            dry_run=dry_run,
        )
        self._located = {}
        if may_be_a_file and names_one_file(request.inputs, self.store):
            return encrypt_alone(request, progress)
        return back_up(request, progress)

    def remove(
        self, *, dry_run: bool = False, progress: OnProgress[None] | None = None, **selection: Unpack[SelectionKeywords]
    ) -> Report[None]:
        """As `rm`: the chosen paths leave the listing, and stay in the history."""
        from blindpress.jobs.owner.removal import remove

        chosen = arguments.selection_of(selection)
        if not chosen.picks:
            raise UsageError("nothing was chosen to remove", "give --include, a date or a rating")
        self._located = {}
        return remove(self._catalogued(), chosen, dry_run=dry_run, progress=progress)

    def prune(
        self, older_than: Age, *, dry_run: bool = False, force: bool = False, progress: OnProgress[None] | None = None
    ) -> Report[None]:
        """Delete the files that were in no listing for that long, such as "90d"."""
        from blindpress.jobs.owner.prune import prune

        age = parse_age(older_than)
        inventories = self._catalogued() if dry_run else self._changeable()
        return prune(inventories, age, self._runner, dry_run=dry_run, force=force, progress=progress)

    def tidy(
        self,
        *,
        quality: float | None = None,
        dry_run: bool = False,
        progress: OnProgress[Tidied] | None = None,
        **selection: Unpack[SelectionKeywords],
    ) -> TidyReport:
        """Do what the policy asks; or, with a `quality`, shrink the selection to that now."""
        from blindpress.jobs.owner.tidy.run import tidy

        chosen = arguments.selection_of(selection)
        inventories = self._catalogued() if dry_run else self._changeable()
        return tidy(inventories, chosen, self.models, self._runner, quality=quality, dry_run=dry_run, progress=progress)

    def policy(self) -> Policy:
        """Its `text` is None if none was ever set."""
        inventory = Inventory(self._existing_store(), self.models.key)
        inventory.require_key()
        inventory.require_no_gap()
        if not inventory.catalogue.id:
            raise MissingError(f"{self.store} has no catalogue", "run encrypt or accept on it first")
        return inventory.catalogue.policy

    def set_policy(self, policy: Policy | str | os.PathLike[str]) -> None:
        """From `policy()`, from text in TOML, or from the `Path` of a file. It begins the archive if there is none."""
        from blindpress.jobs.owner.policies import set_policy

        set_policy(self.store, self.models.key, arguments.policy_text(policy))

    def accept(
        self, *, force: bool = False, progress: OnProgress[None] | None = None, **selection: Unpack[SelectionKeywords]
    ) -> Report[None]:
        """Give the owner's word for what `verify` would go on reporting. Each outcome's notice says for what."""
        from blindpress.jobs.owner.acceptance import accept

        self._located = {}
        chosen = arguments.selection_of(selection)
        return accept(self.inventories(any_key=True), chosen, self._runner, force=force, progress=progress)

    def rekey(
        self,
        output: Address | None = None,
        *,
        recipients: Iterable[Recipient | str] | None = None,
        new_key: Key | None = None,
        drop_key: bool = False,
        floor: float | str | None = None,
        plain_names: bool | None = None,
        force: bool = False,
        dry_run: bool = False,
        protect: Iterable[Address] = (),
        progress: OnProgress[Index] | None = None,
        **selection: Unpack[SelectionKeywords],
    ) -> Report[Index]:
        """Seal files again, in place unless there is an `output`. `recipients` is the new list; None keeps the old."""
        from blindpress.jobs.owner.rekey.command import rekey
        from blindpress.jobs.owner.rekey.sealing import Reseal
        from blindpress.jobs.owner.rekey.wishes import Wishes

        if new_key and drop_key:
            raise UsageError("--new-key and --drop-key contradict each other", "give one of them")
        key = self.models.key
        new_list = None if recipients is None else arguments.recipients_of(recipients)
        wishes = Wishes(
            key=key, owner=None if drop_key else new_key or key, listed=new_list, floor=arguments.floor_of(floor)
        )
        self._located = {}
        return rekey(
            self._places,
            output,
            Reseal(wishes, force=force, dry_run=dry_run),
            arguments.selection_of(selection),
            self._runner,
            plain=plain_names,
            protect=[*protect, *self._protected()],
            progress=progress,
        )

    # Reading it.

    def listing(
        self,
        *,
        as_of: Moment | None = None,
        history: bool = False,
        quick: bool = False,
        unshared: bool = False,
        **selection: Unpack[SelectionKeywords],
    ) -> reader.Listing:
        """An entry for each path or, with `history`, for each version that is still stored.

        `quick` reads the catalogue alone, and so misses what a killed run left. `unshared` leaves out a path whose
        file an unselected one shares, and refuses a glob that matches nothing: it is for choosing what to shrink.
        """
        if history and as_of is not None:
            raise UsageError("--history and --as-of contradict each other", "give one of them")
        self._located = {}
        chosen = arguments.selection_of(selection)
        time = None if as_of is None else instant(as_of)
        listing = reader.Listing()
        for inventory in self.inventories(quick=quick, sizes=False):
            if not quick:
                reader.correct_dates(inventory)
            reader.add_to_listing(listing, inventory, chosen, as_of=time, history=history, alone=unshared)
        chosen.report_unmatched(refuse=unshared)
        return listing

    def restore(
        self,
        folder: Address,
        *,
        as_of: Moment | None = None,
        format: str | None = None,
        fit: int | None = None,
        max_bytes: int | str | None = None,
        bpp: float | None = None,
        preview: bool = False,
        salvage: bool = False,
        no_location: bool = False,
        keep_location: bool = False,
        force: bool = False,
        protect: Iterable[Address] = (),
        progress: OnProgress[Decrypted] | None = None,
        **selection: Unpack[SelectionKeywords],
    ) -> Report[Decrypted]:
        """As `decrypt`. A copy that is made to `fit` has no location, unless `keep_location`."""
        from blindpress.imagefiles import known_format
        from blindpress.jobs.owner.decryption import Decrypt
        from blindpress.jobs.owner.restore import restore
        from blindpress.owner.decrypt import preview_target

        if no_location and keep_location:
            raise UsageError("--no-location and --keep-location contradict each other", "give one of them")
        work = Decrypt(
            self.models,
            format=format and known_format(format),
            preview=preview_target(bpp, max_bytes, fit) or preview,
            salvage=salvage,
            force=force,
            no_location=no_location or (fit is not None and not keep_location),
        )
        return restore(
            self._places,
            folder,
            work,
            arguments.selection_of(selection),
            self._runner,
            as_of=None if as_of is None else instant(as_of),
            protect=[*protect, *self._protected()],
            progress=progress,
        )

    def verify(
        self,
        *,
        source: Address | None = None,
        require: float | str | None = None,
        quick: bool = False,
        progress: OnProgress[Checked] | None = None,
        **selection: Unpack[SelectionKeywords],
    ) -> VerifyReport:
        """Check that all is there and sound, and that each file in `source` has a copy."""
        from blindpress.jobs.owner.verification import verify
        from blindpress.jobs.owner.verify_file import Verify

        sources = None if source is None else locate(source)
        if sources and not sources.can_hold_files():
            raise UsageError(f"{sources} is not a folder", "give --source the folder that was encrypted")
        if sources and quick:
            raise UsageError("--quick reads too little to compare with a source", "leave out one of the two")
        work = Verify(self.models, required=arguments.floor_of(require) or NO_FLOOR, sources=sources, quick=quick)
        return verify(self._places, work, arguments.selection_of(selection), self._runner, progress=progress)

    def read(
        self, path: str, *, fit: int | None = None, frames: Frames | None = None, region: Region | None = None
    ) -> NDArray[Any]:
        """A picture, as `blindpress.decrypt` gives it. With `fit`, only the start of its file is fetched."""
        from blindpress.owner.decrypt import decrypt

        located = self._locate(path)
        with located.opened(self.models.key) as (file, index):
            id = index.header.model_id
            model = self.models.opener(located.place).find_model(id) if len(id) > 1 else None
            threads = self._runner.threads
            try:
                return decrypt(file, self.models.key, model, fit=fit, frames=frames, region=region, threads=threads)
            except ImageError as error:
                error.hint = "Archive.open gives its bytes"
                raise

    def open(self, path: str) -> BinaryIO:
        """A seekable file of what `restore` would write. A video is fetched only as it is read."""
        return reader.open_restored(self._locate(path), self.models, thread_count(self._runner.threads))

    def place_of(self, file: File) -> Place:
        """Where an entry's file is stored."""
        return self.store.child(file.stored)

    def inventories(self, *, quick: bool = False, sizes: bool = True, any_key: bool = False) -> list[Inventory]:
        """Of the store, and of each archive in a folder of it. `quick` reads the catalogue alone, if there is one."""
        store = self._existing_store()
        if quick:
            inventory = Inventory(store, self.models.key)
            if inventory.catalogue.id:
                return [inventory]
        return inventories_in(store, self.models.key, sizes=sizes, any_key=any_key)

    def _catalogued(self) -> list[Inventory]:
        inventories = [each for each in self.inventories() if each.catalogue.id]
        if not inventories:
            raise MissingError(f"{self.store} has no catalogue", "run encrypt or accept on it first")
        return inventories

    def _changeable(self) -> list[Inventory]:
        inventories = self._catalogued()
        for inventory in inventories:
            inventory.require_fit_to_change()
            inventory.require_changeable_store()
        return inventories

    def _existing_store(self) -> Place:
        if not self.store.can_hold_files():
            raise MissingError(f"there is no folder at {self.store}", "check the name, and that the disk is mounted")
        return self.store

    def _locate(self, path: str) -> reader.Located:
        """The listing is kept, so that many reads cost one. It is read again for a path that it lacks."""
        for quick in (True, False):
            if path not in self._located:
                self._located = reader.locate_all(self.inventories(quick=quick, sizes=False))
        if path not in self._located:
            refuse_secret(str(path))
            raise MissingError(f"{self.store} lists no {path!r}", "listing() gives its paths")
        return self._located[path]

    def _protected(self) -> list[Place]:
        return [self._key_file] if self._key_file else []
