"""A fuzzer for every parser and decoder. docs/testing.md says how to run it.

A target is a module with `case(rng)`, which makes an input, and `check(parts)`, which gives it to the package.
"""

from pathlib import Path

Parts = dict[str, bytes]  # one input: files, by name

TARGETS = ("container", "images", "jpeg_parser", "sealed", "jpeg_stream", "provider", "scrambled")
ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / ".fuzz"
