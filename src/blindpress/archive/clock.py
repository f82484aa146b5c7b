"""Time in a catalogue only goes forward, whatever the machines' clocks say.

`prune` deletes by age. So a clock that is behind could make a version look old, and one that is ahead could make the
present look late.
"""

import time
from typing import NamedTuple

from blindpress.archive.facts import Facts
from blindpress.archive.times import DAY, MICROSECOND, MILLISECOND, YEAR, written
from blindpress.errors import Error

TOLERANCE = DAY  # by which a clock may be behind the newest record: more than a wrong time zone gives
LEAP = 4 * YEAR  # of silence, after which a clock may as well be wrong as right


class ClockError(Error):
    """This machine's clock and the catalogue's disagree."""


class Clock(NamedTuple):
    """As a catalogue's latest records give it."""

    newest: int = 0  # the time of a record
    steady_since: int = 0  # when the records' times last leapt

    def now(self) -> int:
        return max(time.time_ns(), self.newest + MILLISECOND)

    def steady_at(self, moment: int) -> int:
        """Since when the time that has passed can be trusted."""
        has_leapt = self.newest and moment - self.newest > LEAP
        return moment if has_leapt else self.steady_since

    def trusted_now(self) -> int:
        """Just after a leap, the time of the last record."""
        now = self.now()
        return self.newest if self.steady_at(now) == now else now

    def fault(self) -> ClockError | None:
        if time.time_ns() >= self.newest - TOLERANCE:
            return None
        return ClockError(
            f"this machine's clock shows {written(time.time_ns())}, but the newest record is of {written(self.newest)}",
            "set the clock; if it is right, and that record came from a wrong one, run accept",
        )

    def require_sound(self) -> None:
        fault = self.fault()
        if fault:
            raise fault


def brought_back(facts: Facts, now: int) -> Facts:
    """The facts that move every time in the far future to just after `now`, in the same order."""
    versions = facts.versions.values()
    if not any(max(version.added, version.ended) > now + TOLERANCE for version in versions):
        return Facts()
    future = sorted({moment for version in versions for moment in (version.added, version.ended) if moment > now})
    moved = {moment: now + 2 * MICROSECOND * place for place, moment in enumerate(future)}
    corrections = Facts()
    for version in versions:
        if max(version.added, version.ended) > now:
            added = moved.get(version.added, version.added)
            ended = moved.get(version.ended, version.ended)
            corrections.add(version._replace(added=added, ended=ended))
    corrections.claims = {claim: True for claim in facts.open_claims() if claim.time > now}
    return corrections
