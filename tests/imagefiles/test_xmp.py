"""A phone's XMP points to what is appended to its picture, and a shrunk picture has none of that."""

from xml.etree import ElementTree

import numpy as np
import pytest
from image_files import converted, opened, saved
from jpegs import mutated
from pictures import photograph

import blindpress
from blindpress.imagefiles.metadata.xmp import without_pointers

RGB = photograph(40, 56)
NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "OpCamera": "http://ns.oplus.com/photos/1.0/camera/",
}
KEPT = ' GCamera:BurstID="7" GPano:ProjectionType="a > b"', '<dc:title>Café GCamera:MotionPhoto="1"</dc:title>'
POINTERS = {
    "motion photo": (
        ' GCamera:MotionPhoto="1" GCamera:MotionPhotoVersion="1"\n hdrgm:Version="1.0" xmpNote:HasExtendedXMP="18DC"',
        '<Container:Directory><rdf:Seq><rdf:li rdf:parseType="Resource">'
        '<Container:Item Item:Mime="video/mp4" Item:Length="5"/></rdf:li></rdf:Seq></Container:Directory >',
    ),
    "micro video": (" GCamera:MicroVideo = '1' GCamera:MicroVideoOffset='5' OpCamera:VideoLength='5'", ""),
    "as elements": ("", "<GCamera:MotionPhoto>1</GCamera:MotionPhoto><hdrgm:Version/>"),
    "depth in extended XMP": (' GDepth:Mime="image/jpeg" xmpNote:HasExtendedXMP="18DC"', ""),
}


def packet(attributes="", elements=""):
    declared = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
    description = f"<rdf:Description{attributes}{KEPT[0]}>{elements}{KEPT[1]}</rdf:Description>"
    return f'<?xpacket begin="\ufeff"?><rdf:RDF {declared}>{description}</rdf:RDF><?xpacket end="w"?>'.encode()


@pytest.mark.parametrize("name", POINTERS)
def test_a_shrunk_picture_points_to_nothing_and_keeps_its_other_properties(name, tmp_path, key):
    (tmp_path / "a.jpg").write_bytes(source := saved(RGB, "JPEG", xmp=packet(*POINTERS[name])) + b"video")
    blob = blindpress.encrypt(tmp_path / "a.jpg", key)
    assert opened(blindpress.decrypt_file(blindpress.compress(blob, psnr=30), key)).info["xmp"] == packet()
    assert blindpress.decrypt_file(blob, key) == source


@pytest.mark.parametrize("format", ["jpeg", "webp", "tiff"])
def test_neither_does_a_whole_one_in_another_format(format):
    source = saved(RGB, "AVIF", speed=10, xmp=packet(*POINTERS["motion photo"]))
    assert opened(converted(source, format, whole=True)).info["xmp"] == packet()


def test_a_property_is_known_by_its_namespace_and_bytes_may_follow_the_packet():
    before, after = (
        data.replace(b"GCamera", b"Camera") + b"\0" for data in (packet(*POINTERS["micro video"]), packet())
    )
    assert without_pointers(before) == after


def test_a_depth_map_inside_the_packet_stays():
    whole = packet(' GDepth:Mime="image/png" GDepth:Data="iVBORw0K"')
    assert without_pointers(whole) == whole


def test_a_damaged_packet_raises_nothing_and_a_sound_one_stays_sound():
    rng, sound = np.random.default_rng(0), 0
    for _ in range(1500):
        changed = mutated(packet(*POINTERS["motion photo"]), rng)
        result = without_pointers(changed)
        try:
            ElementTree.fromstring(changed)
        except ElementTree.ParseError:
            continue
        sound += ElementTree.fromstring(result) is not None
    assert sound > 20
