"""The globs of --exclude."""

import fnmatch
import re
from collections.abc import Iterable, Iterator


class Exclusions:
    """`unmatched` has the globs that have left nothing out so far."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._patterns = {glob: re.compile(fnmatch.translate(glob.removeprefix("./").rstrip("/"))) for glob in globs}
        self._any = re.compile("|".join(pattern.pattern for pattern in self._patterns.values()))
        self.unmatched = list(self._patterns)

    def match(self, name: str) -> bool:
        """Whether a glob matches this relative name, a folder above it, or the last part of either."""
        forms = [name, *folders_of(name), *name.split("/")]
        if not any(map(self._any.match, forms)):
            return False
        self.unmatched = [glob for glob in self.unmatched if not any(map(self._patterns[glob].match, forms))]
        return True


def folders_of(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name
