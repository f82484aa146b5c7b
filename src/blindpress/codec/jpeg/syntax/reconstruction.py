"""What writes a JPEG's bytes again from its coefficients, and how that is stored."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.jpeg.syntax.choices import ScanChoices
from blindpress.codec.jpeg.syntax.edits import Edit, read_edits, write_edits
from blindpress.codec.jpeg.syntax.frame import require
from blindpress.codec.jpeg.syntax.markers import MOST_SCANS
from blindpress.format.deflate import RAW, inflate
from blindpress.format.wire import Buffer, Reader, counted, varint

MOST_IMAGES = 4
MOST_BYTES = 1 << 30
_EDITED = 0  # in place of the number of images: edits come first
_SHORTEST_QUOTE = 24
_MOST_SEARCHED = 1 << 32  # bytes, over all searches for quotes

# Deflate's preset dictionary: a JFIF and a frame header, the Huffman tables of T.81's annex K, and a scan's header.
USUAL = bytes.fromhex(
    "ffd8ffe000104a46494600010100000100010000ffdb004300ffc000110803012200021101031101ffc4001f000001050101010101010000"
    "0000000000000102030405060708090a0bffc400b5100002010303020403050504040000017d010203000411051221314106135161072271"
    "14328191a1082342b1c11552d1f02433627282090a161718191a25262728292a3435363738393a434445464748494a535455565758595a63"
    "6465666768696a737475767778797a838485868788898a92939495969798999aa2a3a4a5a6a7a8a9aab2b3b4b5b6b7b8b9bac2c3c4c5c6c7"
    "c8c9cad2d3d4d5d6d7d8d9dae1e2e3e4e5e6e7e8e9eaf1f2f3f4f5f6f7f8f9faffc4001f0100030101010101010101010000000000000102"
    "030405060708090a0bffc400b51100020102040403040705040400010277000102031104052131061241510761711322328108144291a1b1"
    "c109233352f0156272d10a162434e125f11718191a262728292a35363738393a434445464748494a535455565758595a636465666768696a"
    "737475767778797a82838485868788898a92939495969798999aa2a3a4a5a6a7a8a9aab2b3b4b5b6b7b8b9bac2c3c4c5c6c7c8c9cad2d3d4"
    "d5d6d7d8d9dae2e3e4e5e6e7e8e9eaf2f3f4f5f6f7f8f9faffda000c03010002110311003f00"
)


@dataclass(frozen=True)
class Reconstruction:
    images: int  # the first, and those appended to it, whose scans were taken out
    skeleton: bytes  # the file without those scans' coded data
    choices: list[ScanChoices]  # for each of those scans
    edits: list[Edit] = field(default_factory=list)  # from the file that these describe to an irregular source

    def to_bytes(self, notes: Iterable[tuple[int, int]], known: bytes, layout: bytes) -> bytes:
        """Those of the skeleton's `notes` that are in `known` are quoted from there. `layout` has the quantisers."""
        fields = [varint(_EDITED), write_edits(self.edits)] if self.edits else []
        fields += [varint(self.images), varint(len(self.choices)), *(choices.to_bytes() for choices in self.choices)]
        done = 0
        for start, at, length in quotes_in(self.skeleton, notes, known):
            fields += [counted(self.skeleton[done:start]), varint(at), varint(length)]
            done = start + length
        deflater = zlib.compressobj(wbits=RAW, zdict=layout + USUAL)
        return deflater.compress(b"".join([*fields, counted(self.skeleton[done:])])) + deflater.flush()

    @classmethod
    def from_bytes(cls, stored: Buffer, known: bytes, layout: bytes, size: int) -> Self:
        """`size` is the source's. The skeleton is no longer."""
        require(size <= MOST_BYTES, "it is too large")
        reader = Reader(b"".join(inflate([stored], MOST_BYTES, "the JPEG's markers", dictionary=layout + USUAL)))
        edits = []
        if (images := reader.varint()) == _EDITED:
            edits, images = read_edits(reader), reader.varint()
        scans = reader.varint()
        require(1 <= images <= MOST_IMAGES and scans <= images * MOST_SCANS, "it has too many images or scans")
        choices = [ScanChoices.read(reader) for _ in range(scans)]
        skeleton = bytearray(reader.counted())
        while reader.remaining:
            at, length = reader.varint(), reader.varint()
            require(length >= _SHORTEST_QUOTE and at + length <= len(known), "it quotes what the metadata lacks")
            skeleton += known[at : at + length] + reader.counted()
            require(len(skeleton) <= size, "it is longer than stated")
        return cls(images, bytes(skeleton), choices, edits)


def quotes_in(skeleton: bytes, notes: Iterable[tuple[int, int]], known: bytes) -> Iterator[tuple[int, int, int]]:
    """Stretches of the notes that `known` has too: where in the skeleton, where in `known`, and how long.

    Deflate's dictionary can't do this: it reaches back 32 kB, and a profile or a maker's note may be longer.
    """
    ours, theirs = np.frombuffer(skeleton, np.uint8), np.frombuffer(known, np.uint8)
    searches = _MOST_SEARCHED // (len(known) + 1)
    for done, end in notes:
        stride = 0
        while (probe := done + stride) + _SHORTEST_QUOTE <= end and (searches := searches - 1) > 0:
            at = known.find(skeleton[probe : probe + _SHORTEST_QUOTE])
            if at < 0:
                stride += stride // 2 + 8
                continue
            back = _shared(ours[done:probe][::-1], theirs[:at][::-1])
            done, stride = probe + _shared(ours[probe:end], theirs[at:]), 0
            yield probe - back, at - back, done - probe + back


def _shared(one: NDArray[np.uint8], other: NDArray[np.uint8]) -> int:
    """How many bytes both start with."""
    return int(np.append(one[: len(other)] != other[: len(one)], True).argmax())
