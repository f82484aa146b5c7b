"""Attachments: parts of a source that every stored size keeps, and that no preview reads.

Each is cut out of the source and leaves zeros behind, so a kind of source codes what is left and knows nothing of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from blindpress.errors import DamagedError
from blindpress.format import limits
from blindpress.format.wire import Buffer, Reader, counted, varint

GAIN_MAP = 1  # the roles. A reader puts any other back into a whole source, and leaves it out of a shrunk picture
VIDEO = 2


@dataclass(frozen=True)
class Attachment:
    role: int
    spans: tuple[range, ...]  # where it lies in the source
    data: bytes  # what the source has there, joined
    head: bytes = b""  # with `data` after it, a file that stands alone
    parameters: bytes = b""  # how to apply it, where that file doesn't say

    @property
    def file(self) -> bytes:
        return self.head + self.data


def to_bytes(attachments: Sequence[Attachment]) -> bytes:
    fields = []
    for each in attachments:
        fields += [varint(each.role), counted(each.parameters), counted(each.head), varint(len(each.spans))]
        fields += [varint(span.start) + varint(len(span)) for span in each.spans]
        fields.append(each.data)
    return b"".join(fields)


def parse(content: Buffer, source_size: int) -> list[Attachment]:
    reader = Reader(content)
    attachments: list[Attachment] = []
    while reader.remaining:
        limits.check("attachments", len(attachments) + 1, limits.ATTACHMENTS)
        role = reader.varint()
        parameters = bytes(reader.counted())
        head = bytes(reader.counted())
        count = limits.check("pieces of an attachment", reader.varint(), limits.ATTACHMENT_SPANS)
        spans = tuple(_read_span(reader, source_size) for _ in range(count))
        data = bytes(reader.take(sum(map(len, spans))))
        attachments.append(Attachment(role, spans, data, head, parameters))
    if overlap([span for each in attachments for span in each.spans]):
        raise DamagedError("the file's attachments overlap")
    return attachments


def overlap(spans: Sequence[range]) -> bool:
    in_order = sorted(spans, key=lambda span: span.start)
    return any(first.stop > second.start for first, second in pairwise(in_order))


def cut_out(source: bytes, attachments: Sequence[Attachment]) -> bytes:
    """The source, with zeros in their place."""
    if not attachments:
        return source
    hollow = bytearray(source)
    for each in attachments:
        for span in each.spans:
            hollow[span.start : span.stop] = bytes(len(span))
    return bytes(hollow)


def put_back(hollow: Buffer, attachments: Sequence[Attachment]) -> bytes:
    source = bytearray(hollow)
    for each in attachments:
        reader = Reader(each.data)
        for span in each.spans:
            source[span.start : span.stop] = reader.take(len(span))
    return bytes(source)


def _read_span(reader: Reader, source_size: int) -> range:
    start = reader.varint()
    length = reader.varint()
    if not length or start + length > source_size:
        raise DamagedError("an attachment lies outside the source")
    return range(start, start + length)
