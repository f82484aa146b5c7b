"""The most that a file may ask of a reader. Each is checked before memory is allocated."""

import os

from blindpress.errors import LimitError, UsageError

PIXELS = 500_000_000  # over all frames
CHANNELS = 16
SAMPLES = 4 * PIXELS
FRAMES = 65_535
LAYERS = 127
RECIPIENTS = 64
ATTACHMENTS = 16
ATTACHMENT_SPANS = 65_536  # of one attachment
METADATA_BYTES = 64 << 20
MODEL_BYTES = 256 << 20

PIXELS_VARIABLE = "BLINDPRESS_MAX_PIXELS"  # with which a user lowers PIXELS


def check(what: str, value: int, limit: int) -> int:
    """`value`, if it is within `limit`."""
    if value > limit:
        raise LimitError(f"{value:,} {what} is over the limit of {limit:,}", "docs/format.md lists the limits")
    return value


def check_pixels(pixels: int) -> None:
    check("pixels", pixels, PIXELS)
    if given := os.environ.get(PIXELS_VARIABLE, "").strip():
        if not given.isdecimal():
            raise UsageError(f"{PIXELS_VARIABLE} is {given!r}", "set it to a whole number of pixels, such as 50000000")
        if pixels > int(given):
            said = f"{pixels:,} pixels is over the limit of {int(given):,} that {PIXELS_VARIABLE} sets"
            raise LimitError(said, "raise it, or unset it")
