"""IPTC's records of captions and keywords, as one of Photoshop's image resources."""

_RESOURCE = b"8BIM\x04\x04\0\0"  # with an empty name


def records(resources: bytes) -> bytes:
    rest = resources.partition(_RESOURCE)[2]
    return rest[4 : 4 + int.from_bytes(rest[:4])]


def resource(records: bytes) -> bytes:
    return _RESOURCE + len(records).to_bytes(4) + records + bytes(len(records) % 2)
