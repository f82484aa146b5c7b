"""The parts that a source may hold beside its picture, and the signs by which its tags tell of them."""

import re
from collections.abc import Sequence
from enum import IntFlag
from typing import NamedTuple

from blindpress.format.attachments import Attachment
from blindpress.imagefiles.metadata import xmp


class Part(IntFlag):
    """The values are stored in the metadata."""

    NONE = 0
    GAIN_MAP = 1
    VIDEO = 2
    DEPTH_MAP = 4
    MASKS = 8
    SOUND = 16
    UNEDITED_PICTURE = 32
    SPATIAL = 64
    FURTHER_PICTURES = 128  # that are neither frames nor previews


ATTACHABLE = Part.GAIN_MAP | Part.VIDEO

_NAMES = {
    Part.GAIN_MAP: "HDR gain map",
    Part.VIDEO: "video",
    Part.DEPTH_MAP: "depth map",
    Part.MASKS: "portrait masks",
    Part.SOUND: "sound",
    Part.UNEDITED_PICTURE: "unedited picture",
    Part.SPATIAL: "spatial photo's camera positions",
    Part.FURTHER_PICTURES: "further pictures",
}
_GOOGLE = r"http://ns\.google\.com/photos/"
_SEMANTIC = re.compile(rf"{_GOOGLE}\S+/(item|container)/? Semantic( |$)")
_BY_SEMANTIC = {
    b"GainMap": Part.GAIN_MAP,
    b"MotionPhoto": Part.VIDEO,
    b"Depth": Part.DEPTH_MAP,
    b"Original": Part.UNEDITED_PICTURE,
}
_BY_PROPERTY = {
    re.compile(r"http://ns\.adobe\.com/hdr-gain-map/\S+ Version( |$)"): Part.GAIN_MAP,
    re.compile(r"\S+/camera/? (MotionPhoto|MicroVideo)( |$)"): Part.VIDEO,
    re.compile(rf"{_GOOGLE}(1\.0/depthmap|dd/1\.0/depthmap)/"): Part.DEPTH_MAP,
    re.compile(rf"{_GOOGLE}1\.0/audio/"): Part.SOUND,
    re.compile(rf"{_GOOGLE}1\.0/image/"): Part.UNEDITED_PICTURE,
}
# In the type of an auxiliary picture, or in the name of a block in Samsung's trailer.
_BY_NAME = {
    re.compile(rb"auxid:2|auxiliary:depth|>(disparity|depth)<|=\"(disparity|depth)\"|DepthMap_"): Part.DEPTH_MAP,
    re.compile(rb"aux:\w*matte"): Part.MASKS,
    re.compile(rb"SoundShot_"): Part.SOUND,
}


class Found(NamedTuple):
    parts: Part = Part.NONE  # all of them, attached or not
    attachments: Sequence[Attachment] = ()


def names_of(parts: Part) -> list[str]:
    return [name for part, name in _NAMES.items() if part in parts]


def announced_in(packet: bytes) -> Part:
    """What an XMP packet says is there. Editors often drop a part, and leave this."""
    parts = Part.NONE
    for value in xmp.values(packet, _SEMANTIC):
        parts |= _BY_SEMANTIC.get(value.text, Part.NONE)
    for names, part in _BY_PROPERTY.items():
        if any(value.text != b"0" for value in xmp.values(packet, names)):
            parts |= part
    return parts


def named_in(data: bytes) -> Part:
    parts = Part.NONE
    for pattern, part in _BY_NAME.items():
        if pattern.search(data):
            parts |= part
    return parts
