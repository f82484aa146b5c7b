"""IPTC's records of captions and keywords, as one of Photoshop's image resources."""

from collections.abc import Iterator

from blindpress.format.wire import Buffer

_RESOURCE = b"8BIM\x04\x04\0\0"  # with an empty name


def records(resources: bytes) -> bytes:
    rest = resources.partition(_RESOURCE)[2]
    return rest[4 : 4 + int.from_bytes(rest[:4])]


def datasets(data: Buffer) -> Iterator[tuple[tuple[int, int], bytes]]:
    """Each one's record and number, and its value; as far as one of over 32 kB, which can only be a preview."""
    at = 0
    while at + 5 <= len(data) and data[at] == 0x1C and data[at + 3] < 0x80:
        end = at + 5 + int.from_bytes(data[at + 3 : at + 5])
        yield (data[at + 1], data[at + 2]), bytes(data[at + 5 : end])
        at = end


def resource(records: bytes) -> bytes:
    return _RESOURCE + len(records).to_bytes(4) + records + bytes(len(records) % 2)
