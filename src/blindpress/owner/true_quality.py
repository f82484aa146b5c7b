"""Measuring, with the key, how good a picture would really look with fewer layers.

In formats 1 and 2 a layer's quality is only a guess, which on a night sky can be 60 points too high.
"""

from collections.abc import Iterable
from typing import BinaryIO

from blindpress.codec.picture.ssimulacra import score_between
from blindpress.format.container import Index
from blindpress.owner.decrypt import picture_of
from blindpress.owner.opening import Opener

_LEEWAY = 10  # points


def is_overrated(file: BinaryIO, opener: Opener, layer_counts: Iterable[int]) -> bool:
    """Whether, with one of these numbers of layers, it would look much worse than it says.

    A file that is already shrunk has lost its source, so its own picture is the reference, and the scores are too high.
    """
    index = Index.of(file)
    opened = opener.open(file)
    reference, _, _ = picture_of(opened)
    for count in layer_counts:
        picture, _, _ = picture_of(opener.recover(file, index, index.keeping(count)))
        score = score_between(reference, picture, opened.content.preamble.peak, opener.threads)
        if score < index.grades[count - 1].looks - _LEEWAY:
            return True
    return False
