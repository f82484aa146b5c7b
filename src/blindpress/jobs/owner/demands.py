"""What a run of `encrypt` was told to give each file, and whether an earlier copy has that."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from blindpress.archive.facts import Terms
from blindpress.archive.identity import fingerprints_of
from blindpress.errors import ExistsError
from blindpress.format.floors import NO_FLOOR
from blindpress.format.header import OWNER_SLOT, POST_QUANTUM_SLOT, PUBLIC_KEY_SLOT, SEALED
from blindpress.owner.settings import Settings


@dataclass(frozen=True)
class Demands:
    """Only the run's own options count. A default, or the policy, never makes an older copy weaker."""

    settings: Settings

    @cached_property
    def readers(self) -> frozenset[bytes]:
        readers = self.settings.readers
        owner = [readers.owner.recipient] if readers.owner else []
        return fingerprints_of(readers.recipients) - fingerprints_of(owner)

    def weakness(self, terms: Terms, *, whole: bool = True) -> str | None:
        """What a file is known to lack."""
        model = self.settings.model
        if terms.scheme != SEALED and (model is None or terms.scheme != model.scheme):
            return f"is only scrambled, by {terms.scheme}"
        if not terms.floor.covers(self.settings.floor or NO_FLOOR):
            return "has a lower floor, which rekey --floor can raise"
        if PUBLIC_KEY_SLOT in terms.slots and POST_QUANTUM_SLOT in self.settings.readers.slot_types:
            return "has a recipient that is not post-quantum, which rekey can change"
        if len(terms.slots) - terms.slots.count(OWNER_SLOT) < len(self.readers):
            return "has fewer recipients, which rekey can add"
        if terms.readers and not self.readers <= terms.readers:
            return "is sealed for other recipients, which rekey can change"
        if self.settings.keep_bytes and whole and terms.rebuilt:
            return "would rebuild the file, and lacks its own bytes"
        return None

    def are_met_by(self, terms: Terms) -> bool:
        """Whether a file surely has all that this run asks for, so that another path may share it."""
        return not self.weakness(terms) and self.readers <= terms.readers

    def caveats(self, terms: Terms) -> Iterator[str]:
        """Of a copy that is kept."""
        yield from self.floor_caveats([terms])
        if not self.readers <= terms.readers:
            yield "the copy is too old to name its recipients: if they were others, run rekey"

    def floor_caveats(self, earlier: Iterable[Terms]) -> Iterator[str]:
        """Of a file that keeps the floors of these earlier copies."""
        asked = self.settings.floor
        floors = [terms.floor for terms in earlier if not terms.pictureless]
        if asked is not None and (higher := [floor for floor in floors if not asked.covers(floor)]):
            yield f"its floor stays {higher[0]}, since encrypt never lowers one: rekey --in-place --floor does"


def weaker_copy(weakness: str, *, whole: bool) -> ExistsError:
    hint = "give --force to replace it" if whole else "it was shrunk: give --unshrink to store it whole again"
    return ExistsError(f"conflict: its copy {weakness}", hint)
