"""The table of layers, as it is stored. Frozen; docs/format.md specifies it."""

from collections.abc import Sequence
from typing import NamedTuple

from blindpress.errors import DamagedError
from blindpress.format import ladder, limits
from blindpress.format.header import Header
from blindpress.format.marks import BEST_QUALITY, WHOLE, WHOLE_GRADE, Grade
from blindpress.format.wire import Reader, varint

_FILTERED = 0xC0  # two bits, since no seal covers them: one that flips is then seen
_DETACHED = 0x20
_MOST_LISTED = 0x1F


class Table(NamedTuple):
    grades: tuple[Grade, ...]
    lengths: tuple[int, ...]
    filtered: bool
    detached: bool


def read(reader: Reader, header: Header) -> Table:
    count = limits.check("layers", reader.byte(), limits.LAYERS)
    marks = bytes(reader.take(count))
    if not marks or WHOLE in marks[:-1] or sorted(marks) != list(marks):
        raise damaged()
    grades = list(map(Grade, marks))
    if header.estimates:
        lossy = count - (marks[-1] == WHOLE)
        qualities, sides = reader.take(lossy), reader.take(lossy)
        if max(qualities, default=0) >= BEST_QUALITY:
            raise damaged()
        grades[:lossy] = map(Grade, marks, qualities, sides)
    known = {0: reader.varint()}
    filtered = detached = False
    if count > 1:
        known[count - 1] = reader.varint()

    if _has_list(header):
        tail = reader.byte()
        filtered = tail >= _FILTERED
        detached = bool(tail & _DETACHED and header.attachments)
        for _ in range(tail & _MOST_LISTED):
            layer, bound = reader.byte(), reader.varint()
            if layer >= count or grades[layer] == WHOLE_GRADE:
                raise damaged()
            grades[layer] = grades[layer]._replace(max_error=bound - 1 if bound else None)
            if layer not in known:
                known[layer] = reader.varint()
    lengths, total = [known[0]], ladder.first_size(header.shape.pixels)
    for layer in range(1, count):
        lengths.append(known[layer] if layer in known else ladder.next_size(total))
        total += lengths[-1]
    return Table(tuple(grades), tuple(lengths), filtered, detached)


def to_bytes(header: Header, table: Table) -> bytes:
    grades, lengths, filtered, detached = table
    parts = [bytes([len(grades), *(grade.mark for grade in grades)])]
    if header.estimates:
        lossy = [grade for grade in grades if grade.mark != WHOLE]
        parts.append(bytes([grade.quality or 0 for grade in lossy] + [grade.side or 0 for grade in lossy]))
    parts += varint(lengths[0]), varint(lengths[-1]) if len(lengths) > 1 else b""
    if _has_list(header):
        entries = [
            last if layer == len(grades) - 1 else inner for layer, (inner, last) in enumerate(_entries(header, table))
        ]
        parts += bytes([sum(map(bool, entries)) | _FILTERED * filtered | _DETACHED * detached]), *entries
    return b"".join(parts)


def sizes(header: Header, table: Table) -> list[int]:
    """The bytes of the table and the layers, if the first 1, 2, ... of them were kept."""
    grades, lengths, *_ = table
    entries: Sequence[tuple[bytes, bytes]] = (
        _entries(header, table) if _has_list(header) else [(b"", b"")] * len(grades)
    )
    found, total = list[int](), 1 + len(varint(lengths[0])) + _has_list(header)
    for grade, length, (inner, last) in zip(grades, lengths, entries, strict=True):
        total += length + (1 if grade.quality is None else 3)
        found.append(total + len(last) + (-(-length.bit_length() // 7) or 1 if found else 0))
        total += len(inner)
    return found


def damaged() -> DamagedError:
    return DamagedError("the table of layers is damaged")


def _has_list(header: Header) -> bool:
    return header.version > 1 and bool(header.shape.pixels) and not header.scrambled


def _entries(header: Header, table: Table) -> list[tuple[bytes, bytes]]:
    """What lists each layer, if it has a bound or is off the ladder: when layers follow it, and when it is the last."""
    entries, total = [], ladder.first_size(header.shape.pixels)
    for layer, (grade, length) in enumerate(zip(table.grades, table.lengths, strict=True)):
        if grade.max_error is None and (not layer or length == ladder.next_size(total)):
            entries.append((b"", b""))
        else:
            start = bytes([layer]) + varint(0 if grade.max_error is None else grade.max_error + 1)
            entries.append((start + (varint(length) if layer else b""), b"" if grade.max_error is None else start))
        total += length if layer else 0
    return entries
