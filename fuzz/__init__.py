"""A fuzzer for every parser and decoder. docs/testing.md says how to run it.

A target is a module with `case(rng)`, which makes an input, and `check(parts)`, which gives it to the package.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blindpress import Error

Parts = dict[str, bytes]  # one input: files, by name

TARGETS = (
    *("container", "table", "images", "jpeg_parser", "sealed", "residual", "thumbnail", "jpeg_stream"),
    *("hevc", "provider", "scrambled", "records", "attachments"),
)
WORK = Path(__file__).resolve().parents[1] / ".fuzz"


@contextmanager
def must_work() -> Iterator[None]:
    """For a file that the package has just written, even its own error is a fault."""
    try:
        yield
    except Error as error:
        raise AssertionError(f"the package refuses its own file: {error}") from error
