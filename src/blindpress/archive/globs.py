"""The globs of --include and --exclude."""

import fnmatch
import logging
import re
from collections.abc import Iterable, Iterator

from blindpress.errors import UsageError

_MATCHED_AGAINST = "a glob is matched against the name of each file and folder, and against its path below the input"


class Globs:
    """`unmatched` has those that have matched nothing so far."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._patterns = {glob: re.compile(fnmatch.translate(glob.removeprefix("./").rstrip("/"))) for glob in globs}
        self._any = re.compile("|".join(pattern.pattern for pattern in self._patterns.values()))
        self.unmatched = list(self._patterns)

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def match(self, name: str) -> bool:
        """Whether a glob matches this relative name, a folder above it, or the last part of either."""
        if not self._patterns:
            return False
        forms = [name, *folders_of(name), *name.split("/")]
        if not any(map(self._any.match, forms)):
            return False
        self.unmatched = [glob for glob in self.unmatched if not any(map(self._patterns[glob].match, forms))]
        return True


def report_unmatched(option: str, globs: Iterable[str], *, refuse: bool) -> None:
    """`refuse` before a change in place: what a glob was meant to spare would be changed for good."""
    for glob in globs:
        if refuse:
            raise UsageError(f"{option} {glob!r} matches nothing", _MATCHED_AGAINST)
        logging.getLogger("blindpress.batch").warning("%s %r matches nothing: %s", option, glob, _MATCHED_AGAINST)


def folders_of(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name
