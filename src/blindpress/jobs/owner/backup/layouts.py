"""The two ways of naming an archive's files."""

from collections.abc import Callable
from dataclasses import dataclass

from blindpress.archive import names
from blindpress.archive.facts import File
from blindpress.batch import Place
from blindpress.errors import UsageError


@dataclass(frozen=True)
class Layout:
    name_for: Callable[[str, bytes], str]  # from a path and a file's id
    hides_order: bool  # Files are stored in a random order, which would otherwise show how their paths sort.
    sets_aside: bool  # A new version takes the name of the old one, which is first copied elsewhere.

    def can_share(self, file: File, path: str) -> bool:
        """Whether this file is stored under a name that would do for that path."""
        return not self.sets_aside or file.stored == self.name_for(path, file.id)


def _hidden_name(path: str, id: bytes) -> str:
    return names.hidden_name(id)


def _plain_name(path: str, id: bytes) -> str:
    return names.stored_name(path)


HIDDEN = Layout(name_for=_hidden_name, hides_order=True, sets_aside=False)
PLAIN = Layout(name_for=_plain_name, hides_order=False, sets_aside=True)


def require_layout(store: Place, layout: Layout, plain: bool | None) -> Layout:
    """A store keeps the way that it was begun. `plain` is what the user asked for."""
    if layout is PLAIN and plain is False:
        raise UsageError(f"{store} shows its names", "hide them in a copy: rekey STORE -k KEY -o NEW --hide-names")
    if layout is HIDDEN and plain:
        raise UsageError(f"{store} hides its names", "leave out --plain-names, or use another folder")
    return layout
