"""Slices through the model."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.hevc.model import intra, network, state, transform
from blindpress.codec.hevc.model.network import Network
from blindpress.codec.hevc.model.state import Scene
from blindpress.codec.hevc.model.trees import code_slice
from blindpress.codec.hevc.model.weights import Weights
from blindpress.codec.hevc.syntax.elements import Elements, Planes, blank_elements, blank_planes
from blindpress.codec.hevc.syntax.tools import Tools
from blindpress.format.wire import Buffer
from blindpress.simd.memory import aligned_copy, aligned_zeros

_OVERRUN = 1 << 18  # more bytes than one CTU can take


class Given(NamedTuple):
    """What both sides know of a slice."""

    tools: Tools
    scaling: bytes
    guide: Planes
    strength: int
    guided_width: int  # of the part that the guide covers
    guided_height: int


class Learner:
    """It codes a run of slices, and takes what it learns from each to the next."""

    def __init__(self, weights: Weights, records: int = 0, every: int = 1) -> None:
        """For training, it records one of `every` so many symbols, until it has that many `records`."""
        work = np.zeros(network.WORK_LENGTH, np.int32)
        work[network.RECORD_EVERY] = every
        room = np.zeros(records * network.RECORD_LENGTH, np.int16)
        self.network = Network(aligned_copy(weights.rows), aligned_copy(weights.heads), weights.chances, work, room)
        self.predictors = aligned_copy(weights.predictors)
        self.memory = np.zeros(state.MEMORY_LENGTH, np.int32)

    @property
    def records(self) -> NDArray[np.int16]:
        return self.network.records.reshape(-1, network.RECORD_LENGTH)[: self.network.work[network.RECORDED]]

    def encode(self, elements: Elements, given: Given, most: int) -> bytes:
        """It gives up once the stream has passed `most` bytes."""
        registers, _ = rc.encoder(most)
        coder = (registers, np.empty(most + _OVERRUN, np.uint8))
        code_slice(coder, self.network, self.scene(given), given.tools, elements)
        return rc.finish(coder)

    def decode(self, stream: Buffer, given: Given) -> Elements:
        elements = blank_elements(given.tools)
        code_slice(rc.decoder(stream), self.network, self.scene(given), given.tools, elements)
        return elements

    def scene(self, given: Given) -> Scene:
        tools = given.tools
        self.memory[state.STRENGTH] = given.strength
        self.memory[state.GUIDED_WIDTH] = given.guided_width
        self.memory[state.GUIDED_HEIGHT] = given.guided_height
        self.memory[state.OWES_DELTA] = 0
        return Scene(
            guide=given.guide,
            picture=blank_planes(tools),
            notes=np.zeros((state.NOTE_FIELDS, 3, tools.height // 4 + 17, tools.width // 4 + 17), np.int16),
            memory=self.memory,
            lines=aligned_zeros((intra.LINES_LENGTH,), np.int16),
            blocks=transform.new_blocks(),
            grids=aligned_zeros((4 * state.GRID_LENGTH,), np.int32),
            factors=_factors(given.scaling),
            predictors=self.predictors,
        )


@lru_cache(maxsize=4)
def _factors(scaling: bytes) -> NDArray[np.int32]:
    """The scaling lists, stretched to each size of block (7.3.4); and then their inverses."""
    lists = np.frombuffer(scaling, np.uint8).reshape(4, 3, 65).clip(1)
    factors = np.ones((4, 3, intra.PITCH, intra.PITCH), np.int32)
    for size, side in enumerate((4, 8, 16, 32)):
        places = np.arange(side) * 8 // side
        factors[size, :, :side, :side] = lists[size][:, 8 * places[:, None] + places]
        factors[size, :, 0, 0] = lists[size, :, 64]
    return np.concatenate([factors, 4096 // factors]).ravel()
