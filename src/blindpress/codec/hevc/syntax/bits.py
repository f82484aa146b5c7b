"""The bytes of a NAL unit, and the bits of its header."""

import re

from blindpress.codec.hevc.syntax.tools import require
from blindpress.format.wire import Buffer

_LIKE_A_START_CODE = re.compile(b"\0\0(?=[\0-\3])")


def escaped(data: bytes) -> bytes:
    """With emulation prevention (7.4.2)."""
    return _LIKE_A_START_CODE.sub(b"\0\0\3", data)


def unescaped(data: Buffer) -> bytes:
    return bytes(data).replace(b"\0\0\3", b"\0\0")


class Bits:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def take(self, count: int) -> int:
        start = self.position
        self.position += count
        require(self.position <= 8 * len(self.data), "a header is cut short")
        covering = int.from_bytes(self.data[start // 8 : (self.position + 7) // 8])
        return covering >> -self.position % 8 & (1 << count) - 1

    def number(self, most: int = 1 << 32) -> int:
        """An Exp-Golomb code (9.2)."""
        length = 0
        while length <= 32 and not self.take(1):
            length += 1
        value = (1 << length) - 1 + self.take(length)
        require(value <= most, "a header has a number that is out of range")
        return value

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def signed(self) -> int:
        value = self.number()
        return (value + 1) // 2 if value & 1 else -value // 2
