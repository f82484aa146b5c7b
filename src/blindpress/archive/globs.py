"""The globs of --include and --exclude."""

import fnmatch
import logging
import re
from collections.abc import Iterable

from blindpress.archive.names import folders_of
from blindpress.errors import UsageError

_MATCHED_AGAINST = "a glob is matched against the name of each file and folder, and against its path below the input"
_ANY_OF_A_KIND = re.compile(r"(.*\*\.)([A-Za-z0-9]+)", re.DOTALL)  # like *.jpg


class Globs:
    """`unmatched` has those that have matched nothing so far."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._patterns = {glob: _compiled(glob) for glob in globs}
        self._from_the_top = {glob for glob in self._patterns if glob.startswith("/")}
        self._rooted = _any_of(self._patterns[glob] for glob in self._from_the_top)
        self._anywhere = _any_of(self._patterns[glob] for glob in self._patterns.keys() - self._from_the_top)
        self.unmatched = list(self._patterns)

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def match(self, name: str) -> bool:
        """Whether a glob matches this relative name, a folder above it, or the last part of either.

        One that starts with / matches only from the top, as in a .gitignore file.
        """
        if not self._patterns:
            return False
        paths = [name, *folders_of(name)]
        forms = [*paths, *name.split("/")]
        rooted = [f"/{path}" for path in paths] if self._from_the_top else []
        if not any(map(self._anywhere.match, forms)) and not any(map(self._rooted.match, rooted)):
            return False
        self.unmatched = [
            glob
            for glob in self.unmatched
            if not any(map(self._patterns[glob].match, rooted if glob in self._from_the_top else forms))
        ]
        return True


def of_any_kind(glob: str) -> str | None:
    """`Holiday/*.*` for `Holiday/*.jpg`. None for a glob that doesn't choose by extension."""
    found = _ANY_OF_A_KIND.fullmatch(glob)
    return found[1] + "*" if found else None


def report_unmatched(option: str, globs: Iterable[str], *, refuse: bool) -> None:
    """`refuse` before a change in place: what a glob was meant to spare would be changed for good."""
    for glob in globs:
        if refuse:
            raise UsageError(f"{option} {glob!r} matches nothing", _MATCHED_AGAINST)
        logging.getLogger("blindpress.batch").warning("%s %r matches nothing: %s", option, glob, _MATCHED_AGAINST)


def _any_of(patterns: Iterable[re.Pattern[str]]) -> re.Pattern[str]:
    return re.compile("|".join(pattern.pattern for pattern in patterns) or "(?!)")


def _compiled(glob: str) -> re.Pattern[str]:
    """`*.jpg` matches `.JPG` too, since cameras differ in that."""
    glob = glob.removeprefix("./").rstrip("/")
    found = _ANY_OF_A_KIND.fullmatch(glob)
    if found:
        glob = found[1] + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in found[2])
    return re.compile(fnmatch.translate(glob))
