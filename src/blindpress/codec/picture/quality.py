"""The quality of each truncation point: SSIMULACRA2, measured about once in each bit plane, and interpolated.

The network in `estimating` is right on ordinary photographs, but far too high on stars, text or coloured light. So its
guesses only say where measuring should start, and how the scores fall away before that.
"""

from collections.abc import Sequence

import numpy as np

from blindpress.codec.picture.ssimulacra import Numbers, score_of

_POOR = 25  # Measuring starts at the last point whose guess is below this.
# Between two measured points, unless they are neighbours. A large picture's scores rise more evenly.
_MOST_PLANES = 1.0
_MOST_PLANES_IF_LARGE = 1.5
_MOST_POINTS = 6
# Pictures are measured without the post filter. It adds about this share of what a score lacks of _FINE.
_FILTER_SHARE = 0.1
_FINE = 88
_MOST_FILTER_GAIN = 4


def points_to_score(guesses: Sequence[float], planes: Numbers, is_large: bool) -> list[int]:
    """Rising, and with the last. `planes` says how many bit planes are done at each point."""
    last = len(guesses) - 1
    first = next((point for point in range(last) if guesses[point + 1] >= _POOR), last)
    most_planes = _MOST_PLANES_IF_LARGE if is_large else _MOST_PLANES
    points = [last]
    for point in reversed(range(first, last)):
        next_is_too_far = planes[points[-1]] - planes[point - 1] > most_planes or points[-1] - point == _MOST_POINTS
        if point == first or next_is_too_far:
            points.append(point)
    return points[::-1]


def qualities(guesses: Sequence[float], scored: list[int], distances: Numbers) -> list[float]:
    """At every point, from the `distances` at the `scored` ones.

    A distance falls by about the same factor in each layer. Interpolating its root errs a little on the safe side.
    """
    scores = score_of(np.interp(np.arange(len(guesses)), scored, np.sqrt(distances)) ** 2)
    scores += np.clip(_FILTER_SHARE * (_FINE - scores), 0, _MOST_FILTER_GAIN)
    first = scored[0]
    scores[:first] += np.minimum(np.array(guesses[:first]) - guesses[first], 0)
    return scores.tolist()
