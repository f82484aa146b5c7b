"""Keys and models are never overwritten, even by force: without them, files are lost."""

import re

from blindpress.batch.place import OpenFile, Overwrite, Place
from blindpress.errors import Error, ExistsError, MissingError
from blindpress.format.container import INDEX_BYTES, Index

_KEY_FILE_BYTES = 1 << 20  # A key may follow this many bytes of comments.
_KEY_LINE = re.compile(
    rb"(?:^|[\r\n])[\xef\xbb\xbf\xfe\xff \t]*"
    rb"(?:AGE-SECRET-KEY-|AGE-PLUGIN-|BLINDPRESS-LOCKED-KEY-"
    rb"|age-encryption\.org/|-----BEGIN AGE ENCRYPTED FILE-----)",  # Whatever age encrypted may be a locked key.
    re.IGNORECASE,
)


def refuse_key_or_model(place: Place) -> Overwrite:
    """Call this before replacing whatever is at `place`. Gives the `overwrite` that replaces only what it saw."""
    try:
        file = place.open()
    except MissingError:
        return False
    with file:
        if _is_key_or_model(file):
            raise ExistsError(f"{place} is a key or a model, and is never replaced", "choose another name")
        return file.stat.version


def _is_key_or_model(file: OpenFile) -> bool:
    start = file.read(INDEX_BYTES)
    try:
        return Index.parse(start).header.holds_model
    except Error:
        text = start + file.read(_KEY_FILE_BYTES if file.stat.size <= _KEY_FILE_BYTES else 0)
        return bool(_KEY_LINE.search(text.replace(b"\0", b"")))  # PowerShell saves a key as UTF-16.
