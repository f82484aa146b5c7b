"""The most that a file may ask of a reader. Each is checked before memory is allocated."""

from blindpress.errors import LimitError

PIXELS = 500_000_000  # over all frames
CHANNELS = 16
SAMPLES = 4 * PIXELS
FRAMES = 65_535
LAYERS = 127
RECIPIENTS = 64
METADATA_BYTES = 64 << 20
MODEL_BYTES = 256 << 20


def check(what: str, value: int, limit: int) -> int:
    """`value`, if it is within `limit`."""
    if value > limit:
        raise LimitError(f"{value:,} {what} is over the limit of {limit:,}", "docs/format.md lists the limits")
    return value
