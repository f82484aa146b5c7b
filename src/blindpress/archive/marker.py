"""The keyed marker by which a backup knows a shrunk picture that was restored. Frozen: see docs/format/archive.md."""

import hmac
from typing import NamedTuple

from blindpress.archive.identity import ID_BYTES
from blindpress.crypto.archive_keys import mac

_TAG_BYTES = 16
MARKER_BYTES = _TAG_BYTES + ID_BYTES


class Marker(NamedTuple):
    """As a source carries it."""

    payload: bytes
    sha256: bytes  # of that source without it

    def file(self, archive: bytes) -> bytes:
        """The id of the file that it was restored from. For another archive than that file's, this is noise."""
        return _masked(archive, self.payload[:_TAG_BYTES], self.payload[_TAG_BYTES:])

    def is_unedited(self, archive: bytes) -> bool:
        return hmac.compare_digest(self.payload, payload_for(archive, self.file(archive), self.sha256))


def payload_for(archive: bytes, file: bytes, sha256: bytes) -> bytes:
    tag = mac(archive, b"restored", file + sha256, _TAG_BYTES)
    return tag + _masked(archive, tag, file)


def _masked(archive: bytes, tag: bytes, file: bytes) -> bytes:
    """A picture that is published should not show its provider which stored file it is."""
    return bytes(a ^ b for a, b in zip(file, mac(archive, b"mask", tag, ID_BYTES), strict=False))
