"""What a slice's data is coded with: all that its parameter sets and its header say about it."""

from typing import NamedTuple

from blindpress.errors import ImageError

LONGEST_SIDE = 1 << 15
QP_OFFSET = 12  # the most by which a chroma QP is offset
SCALING_BYTES = 4 * 3 * 65  # for each size of block and each channel: 8 by 8 factors, row by row, and then the DC's


class UnusualError(ImageError):
    """A stream is damaged, or uses a tool that phones don't."""


class Tools(NamedTuple):
    """A slice sees nothing outside itself, so it is treated as a picture that starts at its first row of CTUs.

    A `log` is that of a side in luma samples, to base 2.
    """

    width: int
    height: int
    first: int  # the column of its first coding tree unit (CTU)
    end: int  # the number of the CTU after its last, row by row
    channels: int  # 1, or 3 in 4:2:0
    ctu_log: int
    least_unit_log: int  # of a coding unit
    least_block_log: int  # of a transform block
    most_block_log: int
    block_depth: int  # how often a coding unit may choose to split into transform blocks
    least_pcm_log: int  # Units of these sizes have a flag for raw samples, which must be 0.
    most_pcm_log: int
    group_log: int  # of a quantisation group; 0 if the QP is the same everywhere
    qp: int
    cb_offset: int  # of its QP, plus QP_OFFSET
    cr_offset: int
    luma_sao: int
    chroma_sao: int
    strong_smoothing: int
    sign_hiding: int
    transform_skip: int
    wavefronts: int

    def check(self) -> None:
        """Kernels rely on all of this."""
        require(min(self) >= 0 and self.channels in (1, 3), "its colours are not grey or 4:2:0")
        require(3 <= self.least_unit_log <= self.ctu_log and 4 <= self.ctu_log <= 6, "its units have no valid size")
        require(2 <= self.least_block_log < self.least_unit_log, "its blocks have no valid size")
        require(self.least_block_log <= self.most_block_log <= min(self.ctu_log, 5), "its blocks have no valid size")
        require(max(self.block_depth, self.least_pcm_log, self.most_pcm_log) <= 5, "its blocks have no valid size")
        require(self.group_log == 0 or 3 <= self.group_log <= self.ctu_log, "its groups have no valid size")
        for side in (self.width, self.height):
            require(0 < side <= LONGEST_SIDE and side % (1 << self.least_unit_log) == 0, "it has no valid size")
        columns = ctus_along(self.width, self.ctu_log)
        rows = ctus_along(self.height, self.ctu_log)
        require(self.first < min(columns, self.end), "a slice starts outside its picture")
        require(columns * (rows - 1) < self.end <= columns * rows, "a slice ends outside its picture")
        require(self.qp <= 51 and max(self.cb_offset, self.cr_offset) <= 2 * QP_OFFSET, "its QP is out of range")
        flags = self[self._fields.index("luma_sao") :]
        require(max(flags) <= 1 and self.chroma_sao < self.channels, "a flag is out of range")


def ctus_along(side: int, ctu_log: int) -> int:
    return -(-side >> ctu_log)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnusualError(f"the HEVC stream is damaged or unusual: {otherwise}")
