"""A file is a fixed header, a table of its layers, the layers, and any attachments. Shrinking drops layers."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import BinaryIO, Self

from blindpress.errors import DamagedError
from blindpress.format import table
from blindpress.format.header import Header
from blindpress.format.marks import HEADROOM, WHOLE, WHOLE_GRADE, Grade, mark_of_bound
from blindpress.format.wire import Buffer, Reader

INDEX_BYTES = 7168  # no index is longer, so one read of this much always holds it
KEPT_BYTES_LAYER = 0xFFFF  # the number that seals a source's own bytes, wherever they come
ATTACHMENTS_LAYER = 0xFFFE  # the same for its attachments
# The model's id in a record of an archive's catalogue. No model has it, but a provider carries it along as it does one.
RECORD_ID = b"\0"


@dataclass(frozen=True)
class Index:
    """All that precedes the layers, which is all that is public."""

    header: Header
    grades: tuple[Grade, ...]
    lengths: tuple[int, ...]
    filtered: bool = False  # whether the picture gets the post filter, which costs HEADROOM of the promise
    detached: bool = False  # whether the attachments that the header announces are left out, as in a preview

    @classmethod
    def parse(cls, start: Buffer) -> Self:
        """From the first `INDEX_BYTES` of a file, or all of it."""
        reader = Reader(start)
        header = Header.read(reader)
        index = cls(header, *table.read(reader, header))
        sound = index.to_bytes() == reader.data[: reader.position] and index.filtered <= index._may_filter(
            len(index.grades)
        )
        if not index.has_picture:
            sound &= index.grades == (WHOLE_GRADE,)
        elif header.kept:
            sound &= len(index.grades) - 1 in header.kept if index.whole else len(index.grades) <= header.kept.lossy
        if not sound:
            raise table.damaged()
        return index

    @classmethod
    def read(cls, file: BinaryIO) -> Self:
        """From the start of a seekable file, which is left at its first layer."""
        file.seek(0)
        index = cls.parse(file.read(INDEX_BYTES))
        file.seek(index.offset)
        return index

    @classmethod
    def of(cls, file: BinaryIO) -> Self:
        """As `read`, and the file must be as long as it says."""
        size = file.seek(0, os.SEEK_END)
        index = cls.read(file)
        index.check_size(size)
        return index

    def to_bytes(self) -> bytes:
        return self._bytes

    @cached_property
    def _bytes(self) -> bytes:
        return self.header.to_bytes() + table.to_bytes(self.header, self._table)

    @property
    def _table(self) -> table.Table:
        return table.Table(self.grades, self.lengths, self.filtered, self.detached)

    @cached_property
    def marks(self) -> tuple[int, ...]:
        return tuple(grade.mark for grade in self.grades)

    @property
    def offset(self) -> int:
        """Where the first layer starts."""
        return len(self._bytes)

    @property
    def layers_end(self) -> int:
        """Where the attachments start."""
        return self.offset + sum(self.lengths)

    @property
    def attached(self) -> int:
        """How many bytes of attachments follow the layers."""
        return 0 if self.detached else self.header.attachments

    @property
    def size(self) -> int:
        """Of the whole file."""
        return self.layers_end + self.attached

    @cached_property
    def sizes(self) -> list[int]:
        """The file's size if it kept 1, 2, ... layers."""
        fixed = len(self.header.to_bytes()) + self.attached
        return [fixed + size for size in table.sizes(self.header, self._table)]

    def size_with(self, count: int) -> int:
        return self.sizes[count - 1]

    @property
    def has_picture(self) -> bool:
        """False for a video, a model, a catalogue's record, and whatever else the coder never saw."""
        return bool(self.header.shape.pixels)

    @property
    def whole(self) -> bool:
        return self.grades[-1].mark == WHOLE

    @property
    def promise(self) -> int:
        """The mark that the decrypted picture is sure to have."""
        return self.promise_with(len(self.grades))

    def promise_with(self, count: int) -> int:
        """That of `keeping(count)`."""
        mark = self.grades[count - 1].mark
        filtered = self.filtered if count == len(self.grades) else self._may_filter(count)
        return max(mark - HEADROOM, min(mark, self.header.floor.mark)) if filtered else mark

    @property
    def max_error(self) -> int | None:
        """No sample is further from its source, if that is known."""
        bounds = [grade.max_error for grade in self.grades if grade.max_error is not None]
        return 0 if self.whole else min(bounds, default=None)

    @property
    def stated_mark(self) -> int:
        """What users are told: the promise, or what the bound alone gives if that is more.

        The marks of a file whose pages differ in size allow for all of a frame's error lying in its smallest page.
        """
        return max(self.promise, mark_of_bound(self.max_error)) if self.max_error else self.promise

    @property
    def needs_coding(self) -> bool:
        """A scrambled file has no layers to drop until the provider has coded it."""
        return self.header.scrambled and self.whole

    @property
    def verbatim(self) -> bool:
        """Whether it is its source's bytes, with at most a thumbnail. Such a file can't be shrunk."""
        kept = self.header.kept
        return not self.has_picture or bool(kept and self.whole and len(self.grades) == kept.thumbnail + 1)

    def seal_number(self, layer: int) -> int:
        """The number under which a layer, counted from 0, is sealed."""
        return KEPT_BYTES_LAYER if self.header.kept and self.grades[layer].mark == WHOLE else layer

    def keeping(self, count: int) -> "Index":
        """With the first `count` layers."""
        if count == len(self.grades):
            return self
        return Index(self.header, self.grades[:count], self.lengths[:count], self._may_filter(count), self.detached)

    def for_preview(self) -> "Index":
        """Without the attachments. Like a file below its floor, that may be shown but not stored."""
        return replace(self, detached=True) if self.attached else self

    def promising(self, mark: int) -> "Index":
        """Without the post filter, if it could take the picture below this mark."""
        return self if self.promise >= mark else replace(self, filtered=False)

    def as_verbatim(self) -> "Index":
        """Without the layers between the thumbnail and the source's own bytes, if it has those. Nothing is lost."""
        if not (self.whole and self.header.kept):
            return self
        count = self.header.kept.thumbnail
        grades = (*self.grades[:count], WHOLE_GRADE)
        return replace(self, grades=grades, lengths=(*self.lengths[:count], self.lengths[-1]))

    def spans(self, smaller: "Index") -> list[range]:
        """Where in this file the layers and attachments of a `smaller` form of it lie. A preview has one span."""
        end = self.offset + sum(smaller.lengths)
        last = smaller.lengths[-1]
        if smaller.whole and end != self.layers_end:
            return [range(self.offset, end - last), range(self.layers_end - last, self.layers_end + smaller.attached)]
        if end != self.layers_end and smaller.attached:
            return [range(self.offset, end), range(self.layers_end, self.size)]
        return [range(self.offset, end + smaller.attached)]

    def check_size(self, size: int) -> None:
        """Tell a file that was cut, or added to, from one that was shrunk."""
        if size < self.size:
            raise DamagedError(
                f"the file is cut short: it has {size:,} of {self.size:,} bytes",
                "copy it again, or recover its intact layers with decrypt --salvage",
            )
        if size > self.size:
            raise DamagedError(
                f"the file has {size - self.size:,} bytes after its last layer",
                "copy it again, or recover its layers with decrypt --salvage",
            )

    def _may_filter(self, count: int) -> bool:
        return count <= self._filterable

    @cached_property
    def _filterable(self) -> int:
        """How many of the first layers a file can end with, and get the post filter."""
        if self.header.version == 1 or self.header.scrambled:
            return 0
        exact = (n for n, grade in enumerate(self.grades) if grade.mark == WHOLE or grade.max_error is not None)
        return next(exact, len(self.grades))


def join(
    header: Header, grades: Iterable[Grade], layers: Sequence[Buffer], filtered: bool = False, attachments: Buffer = b""
) -> bytes:
    """A file of these layers, and of these sealed attachments."""
    if len(attachments) != header.attachments:
        raise ValueError("the attachments are not those that the header announces")
    index = Index(header, tuple(grades), tuple(map(len, layers)), filtered)
    return b"".join([index.to_bytes(), *layers, attachments])


def split(blob: Buffer) -> tuple[Index, list[memoryview]]:
    """A file's index, and a view of each layer."""
    index = Index.parse(blob)
    index.check_size(len(blob))
    reader = Reader(memoryview(blob)[index.offset :])
    return index, [reader.take(length) for length in index.lengths]


def shrunk(blob: Buffer, index: Index, smaller: Index) -> bytes:
    """The `smaller` form of the file that has this index."""
    return b"".join([smaller.to_bytes(), *(memoryview(blob)[span.start : span.stop] for span in index.spans(smaller))])


def truncate(blob: Buffer, count: int) -> bytes:
    """The file with its first `count` layers."""
    index, _ = split(blob)
    return shrunk(blob, index, index.keeping(count))
