"""Whom `rekey` is to seal each file for. It drops no reader unless it is given the new list."""

from dataclasses import dataclass, replace
from functools import cached_property

from blindpress.archive.catalogue import Catalogue
from blindpress.archive.facts import Terms
from blindpress.archive.identity import fingerprints_of
from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers
from blindpress.errors import Error, UsageError
from blindpress.format.floors import Floor
from blindpress.format.header import OWNER_SLOT


@dataclass(frozen=True)
class Wishes:
    key: Key
    owner: Key | None  # the same key, a new one, or None to leave the files to their recipients
    listed: tuple[Recipient, ...] | None = None  # the new list. With None, each file keeps its recipients
    added: tuple[Recipient, ...] = ()  # whom each file gets besides
    floor: Floor | None = None

    def __post_init__(self) -> None:
        if self.listed is not None:
            self.listed_readers()

    @cached_property
    def ring(self) -> Key:
        """The new key and the old as one, so that a resumed run can open every file."""
        first, *others = dict.fromkeys([*(_each_of(self.owner) if self.owner else []), *_each_of(self.key)])
        return replace(first, others=tuple(others))

    @property
    def keeps_key(self) -> bool:
        return self.owner is not None and self.owner.secret == self.key.secret

    @property
    def brings_new_key(self) -> bool:
        """Whether the new owner's key opened nothing before, so that whatever it opens is done."""
        return self.owner is not None and _each_of(self.owner)[0] not in _each_of(self.key)

    def listed_readers(self) -> Readers:
        return Readers.of(self.owner, [*(self.listed or ()), *self.added])

    def readers_for(self, terms: Terms, catalogue: Catalogue | None, *, relabels: bool) -> Readers | None:
        """None to keep the file's key slots as they are, which needs no one's public key."""
        if self.listed is not None:
            return self.listed_readers()
        can_keep_slots = self.keeps_key and not self.added and not relabels
        if can_keep_slots and self.floor is not None:
            return None
        known = self.kept_of(catalogue.public_keys(terms.readers) if catalogue else ())
        others = len(terms.slots) - 1  # This key has one of the slots.
        if relabels and catalogue and catalogue.id and not catalogue.mine:
            others -= terms.slots.count(OWNER_SLOT)  # A recipient's own copy is not for whoever made the original.
        own = fingerprints_of(key.recipient for key in _each_of(self.key))
        if OWNER_SLOT in terms.slots and not own.isdisjoint(terms.readers) and catalogue and catalogue.mine:
            others -= 1  # The owner was named as a recipient too.
        named = fingerprints_of([*known, *self.added]) & terms.readers
        if len(named) >= others:
            return Readers.of(self.owner, [*known, *self.added])
        if can_keep_slots:
            return None
        raise UnknownReaderError(
            "it has a reader whose public key is not known here, and who would lose it",
            "give rekey all who are to read it, with -r; or --drop-recipients",
        )

    def audience_of(self, recipients: tuple[Recipient, ...]) -> tuple[Recipient, ...]:
        """For a record that these recipients could read."""
        kept = self.kept_of(recipients) if self.listed is None else self.listed
        audience = tuple(dict.fromkeys([*kept, *self.added]))
        if self.owner is None and not audience:
            raise UsageError("nobody could decrypt the result", "give a recipient, with -r")
        return audience

    def kept_of(self, recipients: tuple[Recipient, ...]) -> list[Recipient]:
        """Without this key's own, whose place the owner's slot takes, or which is being given up."""
        own = {key.recipient for key in _each_of(self.key)}
        return [each for each in recipients if each not in own]


class UnknownReaderError(Error):
    """A file can't be sealed again for a reader whose public key nothing here holds."""


def _each_of(key: Key) -> list[Key]:
    return [replace(each, others=()) for each in (key, *key.others)]
