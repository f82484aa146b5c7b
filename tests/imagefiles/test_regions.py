"""Tags that mark a place in a picture follow it when it is turned or resized."""

import io
import re

import numpy as np
import phone_files as phones
import pytest
from image_files import converted
from PIL import Image, ImageOps

from blindpress import imagefiles

LEFT, TOP, WIDTH, HEIGHT = 20, 16, 40, 24  # of a white face, in a black picture of 200 by 80
FACE = phones.packet(
    'tiff:Orientation="6" MPReg:Rectangle="0.1, 0.2, 0.2, 0.3"',
    '<mwg-rs:Regions rdf:parseType="Resource"><mwg-rs:AppliedToDimensions stDim:w="200" stDim:h="80"/>'
    '<mwg-rs:RegionList><rdf:Bag><rdf:li><mwg-rs:Area rdf:parseType="Resource">'
    "<stArea:x> 0.2 </stArea:x><stArea:y>0.35</stArea:y><stArea:w>0.2</stArea:w><stArea:h>0.3</stArea:h>"
    "</mwg-rs:Area></rdf:li></rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions>"
    '<Iptc4xmpExt:RegionBoundary Iptc4xmpExt:rbUnit="relative" Iptc4xmpExt:rbX="0.1" Iptc4xmpExt:rbY="0.2"'
    ' Iptc4xmpExt:rbW="0.2" Iptc4xmpExt:rbH="0.3"/>',
)


def portrait():
    pixels = np.zeros((80, 200, 3), np.uint8)
    pixels[TOP : TOP + HEIGHT, LEFT : LEFT + WIDTH] = 255
    return pixels


def numbers(packet, *names):
    return [float(re.search(rb'%s(?:="|>)\s*([-\d.]+)' % name.encode(), packet)[1]) for name in names]


def assert_marks_the_face(packet, image):
    left, top, right, bottom = image.convert("L").point(lambda level: 255 * (level > 128)).getbbox()
    corner = left / image.width, top / image.height
    size = (right - left) / image.width, (bottom - top) / image.height
    centre = corner[0] + size[0] / 2, corner[1] + size[1] / 2
    assert numbers(packet, "stArea:x", "stArea:y", "stArea:w", "stArea:h") == pytest.approx([*centre, *size])
    assert numbers(packet, "rbX", "rbY", "rbW", "rbH") == pytest.approx([*corner, *size])
    assert [*map(float, re.search(rb'Rectangle="(.*?)"', packet)[1].split(b","))] == pytest.approx([*corner, *size])
    assert numbers(packet, "stDim:w", "stDim:h") == [*image.size]
    return (left + right) // 2, (top + bottom) // 2, right - left, bottom - top


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("save", [phones.jpeg, phones.plain_heic], ids=["jpeg", "heic"])
def test_faces_and_the_subject_are_turned_with_the_picture(save, orientation):
    exif = phones.tags(orientation, subject=(LEFT + WIDTH // 2, TOP + HEIGHT // 2, WIDTH, HEIGHT))
    source = save(portrait(), exif=exif, xmp=FACE.replace(b'tiff:Orientation="6"', b""))
    image = Image.open(io.BytesIO(converted(source, "jpeg")))
    assert image.size == ((200, 80) if orientation < 5 else (80, 200))
    assert image.getexif().get_ifd(34665)[37396] == assert_marks_the_face(image.info["xmp"], image)


def test_a_sidecar_is_turned_like_its_picture():
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(phones.jpeg(portrait(), exif=phones.tags(6)))))
    for sidecar in imagefiles.upright_sidecar(FACE), imagefiles.upright_sidecar(FACE, 6):
        assert_marks_the_face(sidecar, upright)
        assert numbers(sidecar, "tiff:Orientation") == [1]


def test_a_sidecar_keeps_a_turn_that_its_picture_did_not_make():
    assert imagefiles.upright_sidecar(FACE, 1) == FACE
    assert numbers(imagefiles.upright_sidecar(FACE, 8), "tiff:Orientation") == [3]


def test_what_is_no_number_is_left_as_it_is():
    odd = phones.packet('MPReg:Rectangle="left"', '<mwg-rs:Area stArea:x="here" stArea:y="0.5"/>')
    assert imagefiles.upright_sidecar(odd, 6) == odd
    assert imagefiles.upright_sidecar(b"\xff no XML", 6) == b"\xff no XML"


def test_a_panoramas_sizes_follow_a_fit():
    sizes = {"CroppedAreaImageWidth": 200, "CroppedAreaImageHeight": 80, "CroppedAreaLeft": 100, "CroppedAreaTop": 60}
    sizes |= {"FullPanoWidth": 400, "FullPanoHeight": 200}
    attributes = " ".join(f'GPano:{name}Pixels="{size}"' for name, size in sizes.items())
    picture = imagefiles.read(phones.jpeg(portrait(), xmp=phones.packet(f'{attributes} GPano:PoseHeadingDegrees="90"')))
    rendition = imagefiles.rendition_of(picture.metadata, picture.samples.shape, fit=50)
    data, _ = imagefiles.write(picture.samples, picture.metadata, whole=True, format="jpeg", rendition=rendition)
    assert numbers(data, *(f"{name}Pixels" for name in sizes), "Degrees") == [50, 20, 25, 15, 100, 50, 90]


def test_a_heics_iptc_item_loses_its_place_and_keeps_its_caption():
    source = phones.heic(iptc=b"\x1c\2\x5a\0\x08Timbuktu\x1c\2\x78\0\x05Dunes")
    cleaned = imagefiles.without_location(source)
    assert b"Timbuktu" not in cleaned and b"Dunes" in cleaned
    assert b"Timbuktu" not in imagefiles.without_location(source.replace(b"\0\0iptc", b"\0\0note"))
    assert np.array_equal(imagefiles.read(cleaned).samples, imagefiles.read(source).samples)
