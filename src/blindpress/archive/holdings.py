"""Looking facts up by path, by content and by file."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from blindpress.archive.facts import Facts, File, Version, by_content, by_path


class Holdings:
    """Indexes of the facts as they are now. Each is built when it is first needed."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    def versions_of(self, path: str) -> list[Version]:
        return self._by_path.get(path, [])

    def current_like(self, version: Version) -> list[Version]:
        """It, if it is current, and any other current version of its path with its content."""
        content = self.facts.file_of(version).content
        current = (each for each in self.versions_of(version.path) if not each.ended)
        return [each for each in current if self.facts.file_of(each).content == content]

    def files_with(self, contents: frozenset[bytes]) -> Iterator[File]:
        return chain.from_iterable(self._by_content.get(content, ()) for content in contents)

    def versions_with(self, file: File) -> list[Version]:
        return self._by_file.get(file.id, [])

    def restores_known_as(self, digest: bytes) -> list[File]:
        return self._by_alias.get(digest, [])

    def undigested(self, size: int) -> list[File]:
        """The files of sources of this size whose digest is unknown, or only a sender's word."""
        return self._undigested.get(size, [])

    @cached_property
    def _by_path(self) -> dict[str, list[Version]]:
        return by_path(self.facts.versions.values())

    @cached_property
    def _by_content(self) -> dict[bytes, list[File]]:
        return by_content(self.facts.files.values())

    @cached_property
    def _by_file(self) -> dict[bytes, list[Version]]:
        grouped: dict[bytes, list[Version]] = {}
        for version in self.facts.versions.values():
            grouped.setdefault(version.file, []).append(version)
        return grouped

    @cached_property
    def _by_alias(self) -> dict[bytes, list[File]]:
        grouped: dict[bytes, list[File]] = {}
        for version in self.facts.versions.values():
            if version.digest:
                grouped.setdefault(version.digest, []).append(self.facts.file_of(version))
        return grouped

    @cached_property
    def _undigested(self) -> dict[int, list[File]]:
        grouped: dict[int, list[File]] = {}
        for file in self.facts.files.values():
            if file.content == file.id and not file.gone:
                grouped.setdefault(file.size, []).append(file)
        return grouped
