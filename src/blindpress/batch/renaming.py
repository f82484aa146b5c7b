"""Stores with no conditional requests. A version is checked just before the change, so a race can still be lost."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO, Self, cast

from blindpress.atomic import partial_name
from blindpress.batch.place import Overwrite, Place
from blindpress.batch.streams import Writer
from blindpress.errors import Error
from blindpress.format.wire import Buffer

Send = Callable[[Buffer], object]


class RenamingPlace(Place):
    """A file is written under a hidden name, and then renamed. The abstract methods raise their library's errors."""

    __slots__ = ()

    @abstractmethod
    def _download(self, start: int, length: int | None) -> bytes: ...

    @abstractmethod
    def _upload(self, private: bool) -> AbstractContextManager[Send]:
        """To a new file, whose folder may be missing."""

    @abstractmethod
    def _rename(self, to: Self, replace: bool, private: bool) -> None: ...

    @abstractmethod
    def _remove(self) -> None: ...

    def read(self, start: int = 0, length: int | None = None, version: str | None = None) -> bytes:
        with self._trying("read"):
            data = b"" if length == 0 else self._download(start, length)
        self._expect(version or True, "read")
        return data

    @contextmanager
    def create(
        self, *, overwrite: Overwrite = False, private: bool = False, modified_ns: int | None = None, size: int = 0
    ) -> Iterator[BinaryIO]:
        self._expect(overwrite, "write")
        hidden, trying = self.parent.child(partial_name()), partial(self._trying, "write")
        try:
            with ExitStack() as upload:
                with trying():
                    send = upload.enter_context(hidden._upload(private))
                yield cast(BinaryIO, Writer(send, trying))
                with trying():
                    upload.close()
            self._expect(overwrite, "write")
            with trying():
                hidden._rename(self, bool(overwrite), private)
        except BaseException:
            with suppress(Error):
                hidden.delete()
            raise

    def delete(self, version: str | None = None) -> None:
        self._expect(version or True, "delete")
        with self._trying("delete"):
            self._remove()

    def _expect(self, overwrite: Overwrite, verb: str) -> None:
        if overwrite is not True:
            self._require(overwrite, self.stat(), verb)
