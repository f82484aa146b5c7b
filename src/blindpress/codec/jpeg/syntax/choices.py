"""What T.81 leaves to the encoder of a scan."""

from dataclasses import dataclass
from typing import Self

from blindpress.format.wire import Reader, counted, varint

LONGEST_RUN = 32767


@dataclass(frozen=True)
class ScanChoices:
    """With these, a scan's header and the coefficients fix its bytes. Zero bytes at the end of a field are left out."""

    size: int  # of the coded data, with its stuffing and restart markers
    longest_run: int  # of blocks that share one end-of-band code
    breaks: bytes  # a bit for each block: it starts a new run, though the run before could have taken it
    padding: bytes  # for each restart interval, the bits that fill its last byte, inverted

    def to_bytes(self) -> bytes:
        return varint(self.size) + varint(self.longest_run) + counted(self.breaks) + counted(self.padding)

    @classmethod
    def read(cls, reader: Reader) -> Self:
        return cls(reader.varint(), min(reader.varint(), LONGEST_RUN), bytes(reader.counted()), bytes(reader.counted()))
