"""The network that gives every probability.

A symbol is described by up to MOST_FEATURES small numbers. Each picks a row of a table, the rows are added up, and the
sum is clipped: that is the hidden layer, as in the NNUE of chess programs. The symbol is coded as a few binary
decisions, each by logistic regression on that layer. Those regressions are the heads. Rows and heads start as
they were trained, and go on learning by gradient descent, since each camera's encoder has habits of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.hevc.syntax.elements import subroutine
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, unlikely

WIDTH = 32  # of the hidden layer
MOST_FEATURES = 32
FEATURE_ROWS = (
    67  # A feature has 64 values. The spare rows keep the features' first rows in different lines of a cache.
)
ROW_UNIT, HEAD_UNIT, LOGIT_UNIT = 1 << 11, 1 << 16, 1 << 6  # what stands for 1
MOST_ACTIVE = 8 * ROW_UNIT - 1
MOST_LOGIT = 11 * LOGIT_UNIT
_SMALL_ERROR = rc.CERTAIN // 4
_GOLDEN_RATIO = 0x61C88647  # as a fraction of 2 ** 32. Its multiples are spread evenly

# A number is coded as: is it other than 0, is it negative, and is its size past each of these bounds in turn. Its place
# between two bounds is sent as it is.
_BOUNDS = np.array([1, 2, 3, 4, 5, 6, 7, 9, 11, 15, 19, 27, 43, 75, 139], np.int16)
_SPARE_BITS = np.array([0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 17], np.uint8)
_STEPS = len(_BOUNDS) - 1
NUMBER_HEADS = 2 + 2 * _STEPS
DONE = -1


class Topic(NamedTuple):
    """A kind of symbol, and its part of the network."""

    first_feature: int
    features: int
    first_head: int
    heads: int  # in each of its sets: 1 for a flag, and NUMBER_HEADS for a number


def _topics(*sizes: tuple[int, int, int]) -> list[Topic]:
    """From each one's number of features, sets of heads, and heads in a set. The last marks the end."""
    topics = [Topic(0, 0, 0, 0)]
    for features, sets, heads in sizes:
        topic = topics.pop()._replace(features=features, heads=heads)
        topics += [topic, Topic(topic.first_feature + features, 0, topic.first_head + sets * heads, 0)]
    return topics


TOPICS = _topics(
    (29, 12, NUMBER_HEADS), (16, 8, 1), (17, 12, 1), (6, 2, 1), (14, 1, NUMBER_HEADS), (12, 8, 1), (14, 8, 1),
    (7, 24, NUMBER_HEADS),
)  # fmt: skip
LEVEL, SUBBLOCK, BLOCK, SKIP, QP_DELTA, MODE, SPLIT, SAO, _END = TOPICS
ROWS = _END.first_feature * FEATURE_ROWS
HEADS = _END.first_head

# A record is an example to learn from: a symbol's rows, and then these.
RECORD_FEATURES, RECORD_HEAD, RECORD_HEADS, RECORD_VALUE, RECORD_LENGTH = range(MOST_FEATURES, MOST_FEATURES + 5)
# `Network.work` has the rows that describe the next symbol, and then these.
_DITHER, RECORDED, UNTIL_RECORD, RECORD_EVERY, WORK_LENGTH = range(MOST_FEATURES, MOST_FEATURES + 5)


class Network(NamedTuple):
    rows: NDArray[np.int16]  # (ROWS * WIDTH)
    heads: NDArray[np.int32]  # (HEADS * WIDTH)
    chances: NDArray[np.int16]  # of each logit from -MOST_LOGIT to MOST_LOGIT
    work: NDArray[np.int32]
    records: NDArray[np.int16]  # (records * RECORD_LENGTH); empty unless the network is being fitted


_HALF_OCTAVES = np.array(
    [size if size < 4 else 2 * size.bit_length() - 2 + (size >> size.bit_length() - 2 & 1) for size in range(4096)],
    np.uint8,
)


@internal
def coarse(size: int) -> int:
    """A feature from 0 to 23, in steps of half an octave, of a size that is not negative."""
    return as_int(flat(_HALF_OCTAVES)[min(size, len(_HALF_OCTAVES) - 1)])


@internal
def coarse_signed(value: int) -> int:
    return 32 - coarse(-value) if value < 0 else 32 + coarse(value)


@internal
def describe(network: Network, topic: Topic, first: int, features: tuple[int, ...]) -> None:
    """Set the next symbol's features, from its `first` on. The others stay as they were."""
    for feature in features:
        flat(network.work)[first] = (topic.first_feature + first) * FEATURE_ROWS + (feature & 63)
        first += 1


@internal
def answer(head: int, value: int) -> int:
    """The decision that one of a set of heads makes about a value."""
    if head < 2:
        return as_int(value < 0 if head else value != 0)
    return as_int(abs(value) >= flat(_BOUNDS)[head >> 1])


@internal
def next_head(head: int, bit: int, heads: int) -> int:
    """Even heads ask about the size of a positive number, and odd ones about that of a negative one."""
    if head == 1:
        return 2 + bit
    following = head + 2 if head else 1
    return following if bit and following < heads else DONE


@internal
def code_inline(coder: rc.Coder, network: Network, topic: Topic, head_set: int, value: int) -> int:
    """The symbol that was last described: a flag, which is 0 or 1, or a number."""
    work = flat(network.work)
    sums = lanes.load(network.rows, work[0] * WIDTH, WIDTH)
    for feature in range(1, topic.features):
        sums = sums + lanes.load(network.rows, work[feature] * WIDTH, WIDTH)
    hidden = lanes.convert(lanes.clip(sums, 0, MOST_ACTIVE) >> 3, np.int32)
    first_head = topic.first_head + head_set * topic.heads
    if unlikely(len(network.records)):
        _record(network.work, network.records, topic.features, first_head, topic.heads, value)

    change = hidden * 0
    head = 0
    while True:
        weights = lanes.load(network.heads, (first_head + head) * WIDTH, WIDTH)
        logit = as_int(lanes.total((weights >> 6) * hidden)) >> 12
        chance = as_int(flat(network.chances)[MOST_LOGIT + min(max(logit, -MOST_LOGIT), MOST_LOGIT)])
        bit = rc.code_bit(coder, chance, answer(head, value))
        error = bit * rc.CERTAIN - chance
        lanes.store(network.heads, (first_head + head) * WIDTH, weights + (hidden * error + (1 << 16) >> 17))
        change = change + (weights >> 6) * (error >> 3)
        following = next_head(head, bit, topic.heads)
        if following == DONE:
            break
        head = following

    # A symbol that was well foreseen teaches little, so only a quarter of those change the rows, by four times as much.
    # The changes are near the rows' precision, so they are rounded at random.
    work[_DITHER] += _GOLDEN_RATIO
    is_foreseen = head == 0 and abs(error) < _SMALL_ERROR
    if not is_foreseen or work[_DITHER] & 3 == 0:
        shift = 18 - 2 * is_foreseen
        change = lanes.convert(change + ((work[_DITHER] & 0xFFFFFFFF) >> 32 - shift) >> shift, np.int16)
        change = lanes.where(lanes.at_least(sums, 0) & ~lanes.at_least(sums, MOST_ACTIVE), change, 0)
        for feature in range(topic.features):
            at = work[feature] * WIDTH
            lanes.store(network.rows, at, lanes.load(network.rows, at, WIDTH) + change)

    if head == 0:
        return bit
    passed = (head >> 1) - 1 + bit
    size = as_int(flat(_BOUNDS)[passed])
    if unlikely(flat(_SPARE_BITS)[passed]):
        size += rc.code_raw(coder, as_int(flat(_SPARE_BITS)[passed]), abs(value) - size)
    return -size if head & 1 else size


@subroutine
def _code(coder: rc.Coder, network: Network, topic: Topic, head_set: int, value: int) -> int:
    return code_inline(coder, network, topic, head_set, value)


@internal
def code(coder: rc.Coder, network: Network, topic: Topic, head_set: int, value: int, features: tuple[int, ...]) -> int:
    """Describe a symbol, and code it."""
    describe(network, topic, as_int(0), features)
    return _code(coder, network, topic, as_int(head_set), as_int(value))


@subroutine
def _record(
    work: NDArray[np.int32], records: NDArray[np.int16], features: int, head: int, heads: int, value: int
) -> None:
    at = work[RECORDED] * RECORD_LENGTH
    work[UNTIL_RECORD] -= 1
    if work[UNTIL_RECORD] > 0 or at >= len(records):
        return
    work[UNTIL_RECORD] = work[RECORD_EVERY]
    work[RECORDED] += 1
    for feature in range(features):
        records[at + feature] = work[feature]
    records[at + RECORD_FEATURES] = features
    records[at + RECORD_HEAD] = head
    records[at + RECORD_HEADS] = heads
    records[at + RECORD_VALUE] = min(max(value, -1000), 1000)
