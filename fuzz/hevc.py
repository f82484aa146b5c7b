"""HEICs: their parameter sets and slices, and the last layer that writes them again."""

import zlib
from functools import cache
from random import Random

import numpy as np

from blindpress.codec.hevc import stream
from blindpress.codec.hevc.guide import Framing, Place
from blindpress.codec.hevc.model.slices import Learner
from blindpress.codec.hevc.model.weights import builtin_weights
from blindpress.codec.hevc.record import CodedSlice, Gap, Record
from blindpress.codec.hevc.syntax import trees
from blindpress.codec.hevc.syntax.tools import SCALING_BYTES, Tools, ctus_along
from blindpress.format.deflate import RAW
from blindpress.format.wire import Reader, counted, varint
from blindpress.owner.sources.heic_layout import layout_of
from fuzz import Parts, must_work
from fuzz.mutating import mutated
from tests.heics import by_x265
from tests.pictures import photograph

RGB = photograph(72, 136)
GUIDE = RGB[None]
KNOWN = b"metadata that the decoder is given too"
SOURCES = [
    by_x265(RGB),
    by_x265(RGB, "tskip=1 signhide=1 tu-intra-depth=4 qg-size=8", quality=95),
    by_x265(RGB, "ctu=16 wpp=1 slices=2 scaling-list=default", quality=30),
    by_x265(RGB[..., 0], "wpp=0 aq-mode=0", xmp=KNOWN),
    by_x265(RGB, tile_size=64, thumbnails=[32]),
]
_FLAGS = ("luma_sao", "strong_smoothing", "sign_hiding", "transform_skip", "wavefronts")
_MOST_SAMPLES = 1 << 17  # A larger slice would only take longer.


def case(rng: Random) -> Parts:
    if rng.random() < 0.25:
        return {"layer": _invented(rng)}
    source = rng.choice(SOURCES)
    if rng.random() < 0.6:
        # Changes that keep the length, so that the boxes still lead to the slices.
        headers = [source.index(b"hvcC") + skip for skip in range(0, 120, 20)]
        starts = [each.span.start - 12 for each in layout_of(source, 1, RGB.size).slices]
        return {"heic": mutated(source, rng, headers + starts)[: len(source)].ljust(len(source), b"\0")}
    reader = Reader(_coded(source))
    record = zlib.decompress(reader.counted(), RAW)  # A change to it as stored would seldom get past Deflate.
    slices = bytes(reader.rest())
    if rng.random() < 0.6:
        record = mutated(record, rng, [4, 20])
    else:
        slices = mutated(slices, rng) + bytes(len(slices))
    return {"layer": varint(len(source)) + counted(zlib.compress(record, wbits=RAW)) + slices}


def check(parts: Parts) -> None:
    if "layer" in parts:
        reader = Reader(parts["layer"])
        size = reader.varint()
        stream.decode(reader.rest(), GUIDE, KNOWN, size, threads=1)
        return
    data = parts["heic"]
    layout = layout_of(data, 1, RGB.size)
    slices = [each for each in layout.slices if each.tools.width * each.tools.height <= _MOST_SAMPLES]
    with must_work():
        stream.encode(data, slices, GUIDE, KNOWN, layout.notes, threads=1)
    # `encode` passes over a damaged slice. Whatever that was read as must be safe for the model too.
    for each in slices[:2]:
        elements = trees.read(data[each.span.start : each.span.stop], each.tools)
        given = stream.given(each, GUIDE)
        coded = Learner(builtin_weights()).encode(elements, given, 1 << 20)
        assert np.array_equal(Learner(builtin_weights()).decode(coded, given).levels, elements.levels)


def _invented(rng: Random) -> bytes:
    """A sound record of one slice, with any tools and shape, whose stream is noise."""
    ctu_log = rng.randint(4, 6)
    unit_log = rng.randint(3, ctu_log)
    block_log = rng.randint(2, unit_log - 1)
    width, height = (rng.randint(1, 130 >> unit_log) << unit_log for _ in range(2))
    columns = ctus_along(width, ctu_log)
    end = columns * ctus_along(height, ctu_log) - rng.randrange(columns)
    channels = rng.choice([1, 3, 3])
    tools = Tools(
        width=width,
        height=height,
        first=rng.randrange(min(columns, end)),
        end=end,
        channels=channels,
        ctu_log=ctu_log,
        least_unit_log=unit_log,
        least_block_log=block_log,
        most_block_log=rng.randint(block_log, min(ctu_log, 5)),
        block_depth=rng.randint(0, 5),
        least_pcm_log=rng.randint(0, 5),
        most_pcm_log=rng.randint(0, 5),
        group_log=rng.choice([0, rng.randint(3, ctu_log)]),
        qp=rng.randint(0, 51),
        cb_offset=rng.randint(0, 24),
        cr_offset=rng.randint(0, 24),
        chroma_sao=rng.randrange(2) * (channels > 1),
        **{flag: rng.randrange(2) for flag in _FLAGS},
    )
    scaling = rng.choice([rng.randbytes(SCALING_BYTES), bytes(SCALING_BYTES), b"\xff" * SCALING_BYTES])
    framing = Framing(*(rng.randrange(2) for _ in Framing._fields))
    place = Place(rng.randrange(3), 0, rng.randint(-200, 200), rng.randint(-100, 100), framing)
    noise = rng.choice([rng.randbytes(20_000), bytes(20_000), b"\xff" * 20_000, rng.randbytes(40)])
    size = rng.randint(1, 5000)
    gap = Gap(0, size, CodedSlice(tools, scaling, place, starts_run=True, stream_length=len(noise)))
    return varint(size) + Record(model=1, checksum=0, gaps=[gap], rest=b"").to_bytes() + noise


@cache
def _coded(source: bytes) -> bytes:
    layout = layout_of(source, 1, RGB.size)
    return stream.encode(source, layout.slices, GUIDE, KNOWN, layout.notes, threads=1)
