"""The named items in a video's "meta" box, as QuickTime and iTunes write them."""

from collections.abc import Iterator

from blindpress.format.wire import Buffer


def values(meta: bytes) -> dict[bytes, bytes]:
    """Each item's value, by its key, such as "com.apple.quicktime.make", or else by its four letters."""
    inside = dict(entries(meta[boxes_start(meta) :]))
    keys = {number.to_bytes(4): bytes(key) for number, (_, key) in enumerate(entries(inside.get(b"keys", b"")[8:]), 1)}
    found = {}
    for name, item in entries(inside.get(b"ilst", b"")):
        value = dict(entries(item)).get(b"data", b"")[8:]  # after its type and its language
        found[keys.get(name, name)] = bytes(value)
    return found


def boxes_start(meta: Buffer) -> int:
    """MP4 puts a version before the boxes in it, and QuickTime doesn't."""
    return 0 if any(meta[:4]) else 4


def entries(data: Buffer) -> Iterator[tuple[bytes, memoryview]]:
    """The name and content of each entry of a list. They are laid out as boxes, but a name may be a number."""
    rest = memoryview(data)
    while 8 <= (length := int.from_bytes(rest[:4])) <= len(rest):
        yield bytes(rest[4:8]), rest[8:length]
        rest = rest[length:]
