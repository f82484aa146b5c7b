"""Keys and models are never overwritten, even by force: without them, files are lost."""

from blindpress.batch.place import Place
from blindpress.errors import Error, ExistsError
from blindpress.format.container import INDEX_BYTES, Index

_KEY_STARTS = (b"AGE-SECRET-KEY-", b"BLINDPRESS-LOCKED-KEY-")


def refuse_key_or_model(place: Place) -> None:
    """Call this before replacing whatever is at `place`."""
    if (stat := place.stat()) is None or stat.folder:
        return
    start = place.read(0, INDEX_BYTES)
    try:
        precious = Index.parse(start).header.holds_model
    except Error:
        precious = any(line.strip(b"\xef\xbb\xbf \t").upper().startswith(_KEY_STARTS) for line in start.splitlines())
    if precious:
        raise ExistsError(f"{place} is a key or a model, and is never replaced", "choose another name")
