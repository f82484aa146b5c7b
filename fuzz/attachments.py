"""Gain maps and videos: finding them in a source, reading them from a file, and putting them into a restored one."""

from functools import cache
from random import Random

import blindpress
from blindpress import imagefiles
from blindpress.errors import within_memory
from blindpress.format import attachments
from fuzz import Parts, forging, must_work
from fuzz.forging import KEY
from fuzz.mutating import choices_for, mutated
from tests import phone_files as phones

_APPLE = phones.tags(6, apple=(1.5, 0.005), subject=(9, 9, 4, 2))
_FACE = phones.packet('MPReg:Rectangle="0, 0, 1, 1"', '<mwg-rs:Area stArea:x="0" stArea:y="1" stArea:w="1"/>')
_SMALL = {"height": 32, "width": 48}
SOURCES = [
    phones.ultra_hdr(6, **_SMALL) + phones.video(40),
    phones.ultra_hdr(1, 'GCamera:MotionPhoto="1" GCamera:MicroVideoOffset="92"', **_SMALL) + phones.video(40),
    phones.with_image(
        phones.jpeg(phones.gains(), exif=_APPLE, xmp=_FACE),
        phones.jpeg(phones.gains(8, 8), xmp=phones.packet('HDRGainMap:HDRGainMapVersion="65536"')),
    ),
    phones.heic(auxiliary=[phones.APPLES_MAP, phones.DEPTH_MAP], exif=_APPLE, turns=1, **_SMALL),
    phones.heic(auxiliary=[phones.SAMSUNGS_MAP], iso=phones.iso_parameters(2), trailer=phones.video(40), **_SMALL),
]
_SIGNS = (b"ftyp", b"iloc", b"iinf", b"iref", b"ipma", b"auxC", b"MPF", b"hdrgm:", b"Apple iOS", b"stArea", b"\x40\0\0")


def case(rng: Random) -> Parts:
    source = rng.choice(SOURCES)
    if rng.random() < 0.6:
        return {"image": mutated(source, rng, _places(source))}
    block = attachments.to_bytes(imagefiles.read(source).attachments)
    return {"image": source, "attachments": mutated(block, rng, _places(block))}


@within_memory()
def check(parts: Parts) -> None:
    rng = choices_for(parts)
    source = parts["image"]
    if "attachments" in parts:
        index, contents = forging.opened(_encrypted(source))
        count = rng.choice([1, len(contents)])
        blob = forging.resealed(index.keeping(count), contents[:count], parts["attachments"])
        imagefiles.parts_in(blindpress.decrypt_file(blob, KEY, format=rng.choice([None, "jpeg"]), threads=1))
        return
    picture = imagefiles.read(source)
    with must_work():
        stored = attachments.parse(attachments.to_bytes(picture.attachments), len(source))
        assert attachments.put_back(attachments.cut_out(source, stored), stored) == source
    if picture.samples.size < 1 << 20:
        data, _ = imagefiles.write(picture.samples, picture.metadata, whole=False, format="jpeg", attachments=stored)
        with must_work():
            imagefiles.without_location(data)
            assert imagefiles.without_marker(imagefiles.with_marker(data, b"mark")) == (data, b"mark")


@cache
def _encrypted(source: bytes) -> bytes:
    return blindpress.encrypt(source, KEY, threads=1)


def _places(data: bytes) -> list[int]:
    return [0, *(data.rfind(sign) for sign in _SIGNS if sign in data)]
