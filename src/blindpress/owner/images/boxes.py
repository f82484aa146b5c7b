"""The boxes that make up HEIC, AVIF, JPEG 2000 and JPEG XL files."""

from collections.abc import Iterator

from blindpress.format.wire import Buffer
from blindpress.owner.images.frame import cut_off


def walk(data: Buffer) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's name and content, as far as the end or a maker's trailer that is no box."""
    rest = memoryview(data)
    while len(rest) >= 8 and (name := bytes(rest[4:8])).replace(b" ", b"").isalnum():
        start, end = 8, int.from_bytes(rest[:4]) or len(rest)
        if end == 1:
            start, end = 16, int.from_bytes(rest[8:16])
        if not start <= end <= len(rest):
            raise cut_off()
        yield name, rest[start:end]
        rest = rest[end:]
