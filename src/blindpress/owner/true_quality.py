"""Measuring, with the key, how good a picture would really look with fewer layers.

In formats 1 and 2 a layer's quality is only a guess, which on a night sky can be 60 points too high.
"""

from bisect import bisect_left
from typing import BinaryIO

from blindpress.codec.picture.ssimulacra import score_between
from blindpress.format.container import Index
from blindpress.owner.decrypt import picture_of
from blindpress.owner.opening import Opener

# The measure errs on the low side, and the guess for an ordinary photograph is within a few points of it.
_LEEWAY = 3


def layers_for_quality(file: BinaryIO, opener: Opener, quality: float, at_least: int = 1) -> int:
    """The fewest layers, from `at_least` up, whose picture scores this quality. All of them, if no fewer do.

    It decodes the file twice if `at_least` is enough, and about eight times if not. A file that is already shrunk has
    lost its source, so its own picture is the reference, and the scores are too high.
    """
    index = Index.of(file)
    every_layer = len(index.grades)
    if at_least >= every_layer:
        return every_layer
    opened = opener.open(file)
    reference, _, _ = picture_of(opened)

    def is_enough(count: int) -> bool:
        picture, _, _ = picture_of(opener.recover(file, index, index.keeping(count)))
        score = score_between(reference, picture, opened.content.preamble.peak, opener.threads)
        return score >= quality - _LEEWAY

    if is_enough(at_least):
        return at_least
    return bisect_left(range(every_layer), True, lo=at_least + 1, key=is_enough)
