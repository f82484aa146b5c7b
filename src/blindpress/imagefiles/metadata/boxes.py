"""The boxes that make up HEIC, AVIF, JPEG 2000 and JPEG XL files."""

from collections.abc import Iterator

from blindpress.format.wire import Buffer
from blindpress.imagefiles.frame import cut_off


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


def inside(data: Buffer, *path: bytes) -> memoryview:
    """The content of the first box with the first name, of the first box in that with the next name, and so on."""
    for wanted in path:
        if (found := next((content for name, content in walk(data) if name == wanted), None)) is None:
            raise ValueError(f"it has no {wanted.decode()} box")
        data = found
    return memoryview(data)
