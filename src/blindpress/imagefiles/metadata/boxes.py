"""The boxes that make up HEIC, AVIF, JPEG 2000 and JPEG XL files."""

from collections.abc import Iterator

from blindpress.format.wire import Buffer
from blindpress.imagefiles.frame import cut_off


def spans(data: Buffer) -> Iterator[tuple[bytes, int, int, int]]:
    """Each box's name, start, content's start and end, as far as the end or a maker's trailer that is no box."""
    start = 0
    while start + 8 <= len(data) and (name := bytes(data[start + 4 : start + 8])).replace(b" ", b"").isalnum():
        header, length = 8, int.from_bytes(data[start : start + 4]) or len(data) - start
        if length == 1:
            header, length = 16, int.from_bytes(data[start + 8 : start + 16])
        if not header <= length <= len(data) - start:
            raise cut_off()
        yield name, start, start + header, start + length
        start += length


def walk(data: Buffer) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's name and content."""
    return ((name, memoryview(data)[content:end]) for name, _, content, end in spans(data))


def items(listed: memoryview) -> Iterator[tuple[int, memoryview, bytes]]:
    """The number, entry and type of each item in a HEIF's "iinf" (ISO/IEC 14496-12, 8.11.6)."""
    for _, entry in walk(listed[8 if listed[0] else 6 :]):
        end = 8 if entry[0] > 2 else 6
        yield int.from_bytes(entry[4:end]), entry, bytes(entry[end + 2 : end + 6])


def inside(data: Buffer, *path: bytes) -> memoryview:
    """The content of the first box with the first name, of the first box in that with the next name, and so on."""
    for wanted in path:
        if (found := next((content for name, content in walk(data) if name == wanted), None)) is None:
            raise ValueError(f"it has no {wanted.decode()} box")
        data = found
    return memoryview(data)
