"""What a backup does with each file. docs/archives.md has the same table, and a test holds the two together.

A file is compared with the journal, which says what this machine saw last time, and so is the archive. Only a change
that was made here, to a version that this machine held, may end that version.

situations.py finds the two states, and gives only the pairs below. A new version shares a stored file that has its
content, so a rename uploads nothing.
"""

from dataclasses import dataclass
from enum import StrEnum


class Here(StrEnum):
    """The file on this machine, since the journal."""

    UNCHANGED = "unchanged"
    CHANGED = "changed"
    ANOTHER_PICTURE = "another picture"  # changed, to one with another date and other pixels
    GONE = "gone"
    NOT_IN_JOURNAL = "not in the journal"


class InArchive(StrEnum):
    """Its path in the archive."""

    # The version that the journal names is still current. Only for an unchanged file are its faults told apart.
    UNCHANGED = "unchanged"
    SHRUNK = "unchanged, but shrunk"  # and so poorer than the file here
    WEAKER = "unchanged, but weaker"  # It lacks a floor, a reader or a scheme that this run's options ask for.
    SHRUNK_AND_WEAKER = "unchanged, but shrunk and weaker"
    UNFIT = "unchanged, but unfit"  # missing, damaged, or worse than the policy allows

    # It is no longer current, and the file is unchanged or gone.
    CHANGED = "changed or ended"

    # It is no longer current, or the journal names none, and the file is changed or new.
    SAME_CONTENT = "has this content"
    OTHER_CONTENT = "has only other contents"
    NO_SUCH_PATH = "has no such path"


class Action(StrEnum):
    KEEP = "keep"  # Nothing happens.
    STALE = "stale"  # Nothing happens, but for a notice that this copy is out of date.
    JOIN = "join"  # It enters the journal, and is then decided again, as unchanged.
    ADD = "add"  # It becomes a new path.
    ADD_BESIDE = "add beside"  # It becomes a second version of its path, and both stay, as a conflict.
    REPLACE = "replace"  # It becomes the next version. The version before stays in the history.
    STORE_AGAIN = "store again"  # The same, with the same content.
    END = "end"  # Its version leaves the listing, and stays in the history.
    REFUSE = "refuse"  # Nothing happens, and the run fails.


@dataclass(frozen=True)
class Options:
    update: bool = False
    mirror: bool = False
    force: bool = False
    unshrink: bool = False

    @property
    def stores_changes(self) -> bool:
        return self.update or self.mirror or self.force

    @property
    def stores_all_again(self) -> bool:
        """With --mirror, --force only allows ending over half of an input, and replacing weaker copies."""
        return self.force and not self.mirror


def decide(here: Here, archive: InArchive, options: Options) -> Action:
    match here, archive:
        case Here.UNCHANGED, InArchive.UNCHANGED:
            return Action.STORE_AGAIN if options.stores_all_again else Action.KEEP
        case Here.UNCHANGED, InArchive.SHRUNK:
            return Action.STORE_AGAIN if options.unshrink else Action.KEEP
        case Here.UNCHANGED, InArchive.WEAKER:
            return Action.STORE_AGAIN if options.force else Action.REFUSE
        case Here.UNCHANGED, InArchive.SHRUNK_AND_WEAKER:
            return Action.STORE_AGAIN if options.unshrink else Action.REFUSE
        case Here.UNCHANGED, InArchive.UNFIT:
            return Action.STORE_AGAIN
        case Here.UNCHANGED, InArchive.CHANGED:
            return Action.STALE

        case Here.CHANGED, InArchive.UNCHANGED:
            return Action.REPLACE if options.stores_changes else Action.REFUSE
        case Here.CHANGED, InArchive.SAME_CONTENT:
            return Action.JOIN
        case Here.CHANGED, InArchive.OTHER_CONTENT:
            return Action.ADD_BESIDE
        case Here.CHANGED, InArchive.NO_SUCH_PATH:
            return Action.ADD

        case Here.ANOTHER_PICTURE, InArchive.UNCHANGED:
            if options.mirror:
                return Action.REPLACE
            return Action.ADD_BESIDE if options.stores_changes else Action.REFUSE

        case Here.GONE, InArchive.UNCHANGED:
            return Action.END if options.mirror else Action.KEEP
        case Here.GONE, InArchive.CHANGED:
            return Action.KEEP

        case Here.NOT_IN_JOURNAL, InArchive.SAME_CONTENT:
            return Action.JOIN
        case Here.NOT_IN_JOURNAL, InArchive.OTHER_CONTENT:
            return Action.ADD_BESIDE
        case Here.NOT_IN_JOURNAL, InArchive.NO_SUCH_PATH:
            return Action.ADD

    raise ValueError(f"no file is {here} here while its path is {archive} in the archive")
