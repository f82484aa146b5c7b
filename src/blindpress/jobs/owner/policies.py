"""`policy --set`."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from blindpress.archive.conditions import Conditions
from blindpress.archive.facts import Facts, PolicyText
from blindpress.archive.inventory import Inventory
from blindpress.archive.policy import LONGEST_TEXT, Policy
from blindpress.archive.selection import Selection
from blindpress.batch import Place
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Readers
from blindpress.errors import TargetError, UsageError
from blindpress.jobs.owner.backup.ledgers import CatalogueLedger
from blindpress.jobs.owner.reader import correct_dates
from blindpress.jobs.owner.tidy.candidates import candidates_in
from blindpress.jobs.owner.tidy.run import too_large
from blindpress.jobs.owner.tidy.steps import Steps

_log = logging.getLogger("blindpress")


def read_policy(path: str | os.PathLike[str]) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return file.read(LONGEST_TEXT + 1)
    except OSError as error:
        raise UsageError(f"can't read the policy {path}: {error.strerror}", "check its name") from None
    except UnicodeError:
        raise UsageError(f"the policy {path} is not in UTF-8, as TOML must be", "save it as UTF-8") from None


def set_policy(store: Place, key: Key, text: str) -> None:
    """Nothing is written unless it can be met."""
    if not text.strip():
        raise UsageError("the policy is empty", "to ask for nothing, set one that holds only a comment")
    policy = Policy.parse(text)
    ledger = CatalogueLedger(store, key, plain=None, new=False)
    inventory = ledger.inventory
    if inventory.catalogue.id:
        inventory.require_fit_to_change()
    _check(inventory, policy)
    ledger.open(policy.recipients, dry_run=False)
    before = inventory.catalogue.facts.policy
    if not before.revision or text != before.text:
        inventory.catalogue.append(Facts(policy=PolicyText(revision=before.revision + 1, text=text)))


def _check(inventory: Inventory, policy: Policy) -> None:
    Readers.of(inventory.key, [*inventory.catalogue.recipients, *policy.recipients])
    if policy.protect or policy.budget is not None:
        correct_dates(inventory)
    _require_room(inventory, policy)
    listing = inventory.listing()
    for keywords in policy.protect if listing else ():
        selection = Selection(**keywords)
        selection.of(listing)
        selection.report_unmatched()
    if not set(inventory.catalogue.policy.recipients) <= set(policy.recipients):
        _log.warning("a recipient who has left the policy can still read what is stored: only rekey changes that")


def _require_room(inventory: Inventory, policy: Policy) -> None:
    """A slip such as MB for GB would otherwise take every picture to its floor, and still not fit.

    Time will let young pictures be shrunk and old versions be pruned, so those count as if it had.
    """
    size = sum(max(size, 0) for size in inventory.found.sizes.values())
    if policy.budget is None or size <= policy.budget:
        return
    in_time = replace(policy, shrink_after=0)
    current = {version.file for version in inventory.facts.current()}
    pruned = set() if policy.history is None else inventory.facts.files.keys() - current
    size -= sum(inventory.size_of(inventory.facts.files[id]) for id in pruned)
    conditions = Conditions.in_inventory(inventory)
    candidates = candidates_in(inventory, conditions, in_time, Selection(), spared=pruned)
    steps = Steps(inventory, conditions, in_time, candidates, qualities=(0,))
    size -= steps.free(size - policy.budget)
    if size > policy.budget:
        error = too_large(steps, size, policy)
        raise TargetError(f"the policy can't be met: {error}", error.hint)
