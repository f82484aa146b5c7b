"""Numbers and byte strings as they are stored."""

import io

from blindpress.errors import DamagedError, UsageError

Buffer = bytes | bytearray | memoryview


def view_of(blob: Buffer) -> memoryview:
    """A view of the encrypted file that a caller of the library gave."""
    if not isinstance(blob, Buffer):
        raise UsageError(f"expected an encrypted file's bytes, not {type(blob).__name__}", "pass what encrypt returned")
    return memoryview(blob)


def file_of(blob: Buffer) -> io.BytesIO:
    """The same, as a file. Bytes are not copied, as a view of them would be."""
    view_of(blob)
    return io.BytesIO(blob)


def varint(value: int) -> bytes:
    """Unsigned LEB128: seven bits a byte, the lowest first."""
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def counted(data: Buffer) -> bytes:
    """`data` after its length."""
    return varint(len(data)) + data


class Reader:
    """Reads fields in order, and raises `DamagedError` rather than pass the end."""

    def __init__(self, data: Buffer) -> None:
        self.data = memoryview(data)
        self.position = 0

    @property
    def remaining(self) -> int:
        return len(self.data) - self.position

    def take(self, count: int) -> memoryview:
        if len(taken := self.data[self.position : self.position + count]) < count:
            raise DamagedError("the file is cut short")
        self.position += count
        return taken

    def byte(self) -> int:
        return self.take(1)[0]

    def varint(self) -> int:
        """Only the shortest form is taken, so that one value has one spelling."""
        value = 0
        for shift in range(0, 63, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80 and (byte or not shift):
                return value
            if not byte:
                break
        raise DamagedError("the file holds a malformed number")

    def counted(self) -> memoryview:
        return self.take(self.varint())

    def rest(self) -> memoryview:
        return self.take(self.remaining)
