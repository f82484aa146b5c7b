"""--mirror: what has gone from the inputs leaves the current listing."""

import time
from collections.abc import Iterable

from blindpress.archive.facts import Facts, Version
from blindpress.archive.globs import Globs, folders_of
from blindpress.errors import Error
from blindpress.jobs import Plan


def covered(facts: Facts, plan: Plan, exclude: Iterable[str]) -> list[Version]:
    """The current versions that would be among this run's sources, if they still existed."""
    unreadable = {outcome.task.name for outcome in plan.left_out}
    unreadable |= {name.rpartition(".")[0] for name in unreadable}  # It may be a restore, with an added extension.
    unlisted = {outcome.task.source for outcome in plan.left_out}
    tops, excluded = [top for folder, top in plan.inputs if folder not in unlisted], Globs(exclude)
    return [
        version
        for version in facts.versions.values()
        if not version.ended and not facts.files[version.file].sender
        if any(version.path.startswith(top) and not excluded.match(version.path[len(top) :]) for top in tops)
        if unreadable.isdisjoint([version.path, *folders_of(version.path)])
    ]


def removal(facts: Facts, covered: list[Version], seen: set[str], force: bool) -> Facts:
    """`facts` has this run's additions, so a renamed file is no loss."""
    gone = {each[:2] for each in covered if each.path not in seen and not facts.versions[each[:2]].ended}
    staying = {
        facts.files[each.file].content for key, each in facts.versions.items() if not each.ended and key not in gone
    }
    lost = {facts.files[facts.versions[key].file].content for key in gone} - staying
    held = {facts.files[version.file].content for version in covered}
    if 2 * len(lost) > len(held) and not force:
        raise Error(
            f"--mirror would take {len(lost):,} of {len(held):,} contents out of the listing, so it took none",
            "check the input, and that its disk is mounted; if they should go, give --force",
        )
    now = time.time_ns()
    return Facts().add(*(facts.versions[key].until(now) for key in gone))
