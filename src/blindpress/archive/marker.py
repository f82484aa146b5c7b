"""The keyed marker by which a backup knows a shrunk picture that was restored. Frozen: see docs/format/archive.md."""

import hmac
from typing import NamedTuple

from blindpress.archive.identity import ID_BYTES
from blindpress.crypto.archive_keys import mac

_TAG_BYTES = 16
MARKER_LENGTHS = (_TAG_BYTES + ID_BYTES, _TAG_BYTES + ID_BYTES + 1)  # Release 0.2.0 wrote no quality.


class Origin(NamedTuple):
    """What a marker says."""

    file: bytes  # the id of the file that the picture was restored from
    quality: int  # that this file had then; 0 if that is unknown
    edited: bool


class Marker(NamedTuple):
    """As a source carries it."""

    payload: bytes
    sha256: bytes  # of that source without it

    def origin(self, archive: bytes) -> Origin:
        """For another archive than its own, this is noise."""
        tag = self.payload[:_TAG_BYTES]
        said = _masked(archive, tag, self.payload[_TAG_BYTES:])
        unedited = hmac.compare_digest(tag, _tag(archive, said, self.sha256))
        return Origin(file=said[:ID_BYTES], quality=int.from_bytes(said[ID_BYTES:]), edited=not unedited)


def payload_for(archive: bytes, file: bytes, quality: int, sha256: bytes) -> bytes:
    said = file + bytes([quality])
    tag = _tag(archive, said, sha256)
    return tag + _masked(archive, tag, said)


def _tag(archive: bytes, said: bytes, sha256: bytes) -> bytes:
    return mac(archive, b"restored", said + sha256, _TAG_BYTES)


def _masked(archive: bytes, tag: bytes, said: bytes) -> bytes:
    """A picture that is published should not show its provider which stored file it is."""
    mask = mac(archive, b"mask", tag, len(said))
    return bytes(one ^ other for one, other in zip(said, mask, strict=True))
