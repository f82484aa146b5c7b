"""Which store an address names."""

import os

from blindpress.batch.disk import DiskPlace
from blindpress.batch.place import Place
from blindpress.errors import UsageError

Address = str | os.PathLike[str] | Place


def locate(address: Address) -> Place:
    """The place at a path or URL."""
    if isinstance(address, Place):
        return address
    text = os.fspath(address)
    if not text or "\0" in text:
        raise UsageError(f"{text!r} is not a path or URL", "give a file, a folder or a URL")
    return DiskPlace(text)
