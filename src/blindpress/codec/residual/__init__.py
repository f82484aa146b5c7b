"""Takes a tile from a lossy base to its exact samples, in passes that each bound the error.

The residual is written in balanced ternary. A pass codes one digit (-1, 0 or 1) of every sample, so its step is one of
..., 27, 9, 3, 1, and it leaves errors of at most ..., 13, 4, 1, 0. No digit takes a sample further from its true value.

    coder       the header, then each pass of each channel; the ends of rounds, and the errors
    lattice     the tile, split into four phases so that samples that lie side by side don't depend on each other
    features    what is known around a sample
    prediction  features -> a mean and a spread -> a context, by weights that are learned as the tile is coded
    digits      context -> adaptive chances -> the range coder
    tables      the weights and chances to start from

docs/format/residual.md specifies the stream.
"""

from blindpress.codec.residual.coder import CodedResidual, bounds_of, decode, encode
from blindpress.codec.residual.tables import Tables, builtin_tables

__all__ = ["CodedResidual", "Tables", "bounds_of", "builtin_tables", "decode", "encode"]
