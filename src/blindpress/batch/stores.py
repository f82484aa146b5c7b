"""Which store an address names."""

import os
import re
from collections.abc import Callable

from blindpress import system
from blindpress.batch.bucket import BucketPlace
from blindpress.batch.disk import DiskPlace
from blindpress.batch.ftp import FtpPlace
from blindpress.batch.place import Place
from blindpress.batch.rclone import RclonePlace
from blindpress.batch.remote import UrlPlace
from blindpress.batch.served import ServedPlace
from blindpress.batch.ssh import SshPlace
from blindpress.errors import UsageError
from blindpress.format.key_text import refuse_secret

Address = str | os.PathLike[str] | Place

_URL = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_CUT_PASSWORD = re.compile(r"[^/@:\[]*:(?![0-9]*/)[^/@:]*/.*@", re.DOTALL)  # like me:pass/word@host
_STORES: dict[str, Callable[[str], Place]] = {
    "s3": BucketPlace,
    "s3a": lambda address: BucketPlace(address.replace("s3a", "s3", 1)),  # One file has one address.
    "sftp": SshPlace,
    "ssh": lambda address: SshPlace(address.replace("ssh", "sftp", 1)),
    "ftp": FtpPlace,
    "blindpress+http": ServedPlace,
    "blindpress+https": ServedPlace,
    "http": UrlPlace,
    "https": UrlPlace,
    "memory": UrlPlace,
}


def locate(address: Address) -> Place:
    """The place at a path or URL."""
    if isinstance(address, Place):
        return address
    text = os.fspath(address)
    refuse_secret(text)
    if not text or "\0" in text:
        raise UsageError(f"{text!r} is not a path or URL", "give a file, a folder or a URL")
    if text == "-":
        raise UsageError("standard input and output can't be used", "give a file; one that is named - is ./-")
    if text.startswith("rclone:"):
        return RclonePlace.parse(text)
    if not (url := _URL.fullmatch(text)):
        return DiskPlace(system.address_of(text))
    protocol, rest = url[1].lower(), url[2]
    if protocol in ("file", "local"):
        return locate(rest)
    if _CUT_PASSWORD.match(rest):  # No later message could tell that it is a password, and hide it.
        raise UsageError(f"the password in a {protocol}:// URL has a / in it", "write that as %2F")
    if protocol not in _STORES:
        hint = "use s3://, sftp:// or ftp://, or add the provider with `rclone config` and give rclone:REMOTE:PATH"
        raise UsageError(f"{protocol}:// is not a kind of store", hint)
    return _STORES[protocol](f"{protocol}://{rest}")
