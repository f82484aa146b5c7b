"""`accept`: the owner's word for what `verify` would go on reporting."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass

from blindpress.archive import names
from blindpress.archive.adoption import acceptance, adoption, revival
from blindpress.archive.clock import TOLERANCE, ClockError
from blindpress.archive.conditions import Conditions, is_ruined, least_allowed
from blindpress.archive.facts import Facts, File
from blindpress.archive.found import Found, inspect
from blindpress.archive.identity import ID_BYTES
from blindpress.archive.inventory import Inventory
from blindpress.archive.selection import Selection
from blindpress.archive.soundness import ReplacedError, ResealedError, authenticate, confirmed
from blindpress.archive.times import written
from blindpress.errors import DamagedError, Error, MissingError, WrongKeyError
from blindpress.jobs.owner.enforcement import Enforcement
from blindpress.jobs.reports import OnProgress, Report, Workload, followed
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Task, with_value
from blindpress.jobs.wording import count
from blindpress.parallel import in_threads

_AT_ONCE = 8  # files that are read


def accept(
    inventories: list[Inventory],
    selection: Selection,
    runner: Runner,
    *,
    force: bool,
    progress: OnProgress[None] | None,
) -> Report[None]:
    def outcomes() -> Iterator[Outcome[None]]:
        for inventory in inventories:
            for what in Acceptance(inventory, selection, force).accepted():
                yield Outcome(Task.about(inventory.store), notices=(what,))
            if inventory.catalogue.policy and inventory.catalogue.mine:  # A sender could not read it.
                conditions = Conditions.in_inventory(inventory)
                sealed = Enforcement(inventory, conditions).outcomes(runner)
                yield from (with_value(outcome, None) for outcome in sealed if outcome.error)

    report = Report(list(followed(outcomes(), Workload(), progress)))
    selection.report_unmatched()
    return report


@dataclass
class Acceptance:
    inventory: Inventory
    selection: Selection
    force: bool = False

    def accepted(self) -> Iterator[str]:
        """Says each thing that it accepts. With a selection, those are files alone."""
        inventory = self.inventory
        catalogue = inventory.catalogue
        self._require_own_files()
        catalogue.check_every_record()
        faults = {name: why for name, why in inventory.faults().items() if name.startswith(names.CATALOGUE)}
        if self.selection:
            inventory.require_owner()
        if not catalogue.id and (inventory.lost or not inventory.id):
            yield from self._begin()
        if not self.selection:
            yield from self._records(faults)
        if not (catalogue.id and catalogue.mine):
            return
        catalogue.clock.require_sound()
        yield from (f"{each.path}, which a stopped run left" for each in inventory.found.left)
        inventory.adopt()
        chosen = self._waiting()
        catalogue.append(acceptance(catalogue.facts, chosen, catalogue.clock.now()))
        yield from sorted(inventory.prefix + each.path for each in chosen)
        if self.force:
            yield from self._as_they_are()
        yield from self._ruins()

    def _require_own_files(self) -> None:
        """After a change of key, the old one may still open a damaged file. That must begin no rival catalogue."""
        found = self.inventory.found
        others = sum(isinstance(why, WrongKeyError) for why in found.strays.values())
        locked = sum(isinstance(why, WrongKeyError) for why in self.inventory.catalogue.refused.values())
        is_for_another_key = locked > 1 and not self.force  # Damage seldom hits every record alike.
        if len(found.left) + len(found.waiting) <= others or is_for_another_key:
            self.inventory.require_key()

    def _waiting(self) -> list[Found]:
        ids = {entry.file.id for entry in self.selection.of(self.inventory.waiting(), self.inventory.prefix)}
        return [each for each in self.inventory.found.waiting if each.file.id in ids]

    def _begin(self) -> Iterator[str]:
        """A catalogue of the owner's own files."""
        inventory = self.inventory
        found = inventory.found
        own = found.left + [each for each in found.waiting if each.predates_archives]
        if not own and not self._waiting():
            return
        plain = not any(names.is_hidden(each.file.stored) for each in own or found.waiting)
        how = "rebuilt, without its renames, duplicates and removals," if inventory.lost else "begun"
        id = inventory.id or secrets.token_bytes(ID_BYTES)
        inventory.catalogue.begin(id, adoption(Facts(), own, time.time_ns()), plain=plain)
        inventory.survey()
        if own:
            yield f"a catalogue of {inventory.store} was {how} from {count(len(own), 'file')}"

    def _records(self, faults: dict[str, Error]) -> Iterator[str]:
        """Those that are lost, and the times of those from the future."""
        inventory = self.inventory
        catalogue = inventory.catalogue
        is_owner = bool(catalogue.id) and catalogue.mine
        newest = catalogue.clock.newest
        if is_owner and time.time_ns() < catalogue.began - TOLERANCE and not self.force:
            why = f"this machine's clock shows {written(time.time_ns())}, which is before the archive began"
            raise ClockError(
                why, "set the clock; if it is right, and the archive began under a wrong one, give --force"
            )
        revived = (
            revival(catalogue, Facts().merge(catalogue.facts).merge(inventory.unrecorded())) if is_owner else Facts()
        )
        catalogue.waive_faults(revived)
        yield from (f"{inventory.prefix}{name}: {error}" for name, error in faults.items())
        for version in revived.versions.values():
            yield f"{inventory.prefix}{version.path} again, since a lost record may have held its only path"
        if is_owner and catalogue.waive_time():
            yield f"that the times up to {written(newest)} came from a wrong clock: they now count as the present"

    def _as_they_are(self) -> Iterator[str]:
        """Find the files that were swapped, record those that were sealed again, and give up the others."""
        inventory = self.inventory
        entries = self.selection.of(inventory.history(), inventory.prefix)
        paths = {entry.file.id: entry.path for entry in entries if not entry.file.gone}
        wrong = self._wrong([inventory.facts.files[id] for id in paths if not inventory.facts.files[id].damaged])
        inventory.survey(suspects=[file.stored for file, error in wrong if isinstance(error, ReplacedError)])
        yield from (f"{paths[file.id]}, at {file.stored}" for file in inventory.found.moved if file.id in paths)
        inventory.adopt()
        facts = Facts()
        for file, error in self._wrong([inventory.facts.files[file.id] for file, _ in wrong]):
            if isinstance(error, ResealedError):
                with inventory.place_of(file).open() as stored:
                    now = inspect(stored, file.stored, inventory.key).file
                facts.add(file._replace(pin=now.pin, terms=now.terms, stored_size=now.stored_size).revised())
                yield f"{paths[file.id]}, as it is sealed now"
            elif isinstance(error, MissingError | ReplacedError):
                facts.add(file._replace(stored="").revised())
                yield f"the loss of {paths[file.id]}"
            else:
                facts.add(file._replace(damaged=True).revised())
                yield f"the damage to {paths[file.id]}"
        inventory.catalogue.append(facts)

    def _wrong(self, files: list[File]) -> list[tuple[File, Error]]:
        def fault(file: File) -> Error | None:
            try:
                with confirmed(self.inventory.place_of(file), file, self.inventory.key) as (stored, _):
                    authenticate(stored, self.inventory.key)
            except (MissingError, DamagedError) as error:
                return error.with_traceback(None)
            return None

        faults = zip(files, in_threads(fault, files, _AT_ONCE), strict=True)
        return [(file, error) for file, error in faults if error]

    def _ruins(self) -> Iterator[str]:
        """The pictures that are already below the policy, or the default floor."""
        inventory = self.inventory
        policy = inventory.catalogue.policy
        conditions = Conditions.in_inventory(inventory)
        listing = inventory.listing()
        protected = {entry.file.id for entry in policy.protected(listing)}
        entries = self.selection.of(listing, inventory.prefix)
        conditions.prefetch(entry.file for entry in entries)
        facts = Facts()
        for entry in entries:
            file = entry.file
            condition = conditions.of(file)
            if condition is None:
                continue
            floor = least_allowed(file, policy, protected=file.id in protected, trained=condition.trained)
            if is_ruined(file, condition, floor):
                facts.add(file._replace(accepted=condition.quality).revised())
                yield f"{inventory.prefix}{entry.path} at quality {condition.quality}"
        inventory.catalogue.append(facts)
        conditions.save()
