import io
import shutil
import subprocess

import imagecodecs
import numpy as np
import pydicom
import pytest
from image_files import SRGB, converted, dataset_of, dicom, noise, pixels_of, roughened
from pictures import photograph, psnr
from pydicom import uid

from blindpress import imagefiles
from blindpress.errors import ImageError
from blindpress.format.marks import WHOLE
from blindpress.imagefiles.formats.dicom_writer import values_of

SLICE = noise(12, 10, dtype=np.int16) >> 4
UNSIGNED = (SLICE + 2048).astype(np.uint16)


def test_the_default_floor_is_whole():
    assert imagefiles.read(dicom(SLICE)).floor == WHOLE


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_a_shrunk_dicom_keeps_its_tags_and_is_marked_as_the_standard_requires(syntax):
    source = dicom(SLICE, bits=12, syntax=syntax, RescaleIntercept=-1024, ICCProfile=SRGB)
    before, after = dataset_of(source), dataset_of(converted(source, psnr=40.5, coded_bytes=60))
    assert [element.keyword for element in before if after[element.tag] != element] == ["ImageType", "SOPInstanceUID"]
    assert after.ImageType == ["DERIVED", "PRIMARY", "AXIAL"] and "40.5 dB" in after.DerivationDescription
    assert (after.LossyImageCompression, after.LossyImageCompressionRatio) == ("01", 4)
    assert after.SOPInstanceUID.is_valid and after.file_meta.MediaStorageSOPInstanceUID == after.SOPInstanceUID
    (reference,) = after.SourceImageSequence
    assert (reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID) == (before.SOPClassUID, "1.2.3.4")


def test_the_new_uid_is_the_same_each_time_and_differs_between_qualities_and_sources():
    def new_uid(source, psnr):
        return dataset_of(converted(source, psnr=psnr)).SOPInstanceUID

    source, other = dicom(SLICE), dicom(SLICE, SOPInstanceUID="1.2.3.5")
    assert new_uid(source, 30) == new_uid(source, 30)
    assert len({new_uid(source, 30), new_uid(source, 31), new_uid(other, 30)}) == 3


def test_earlier_lossy_steps_and_frame_types_are_brought_up_to_date():
    kind, group = pydicom.Dataset(), pydicom.Dataset()
    kind.FrameType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    group.CTImageFrameTypeSequence = [kind]
    earlier = {"LossyImageCompressionRatio": 10, "LossyImageCompressionMethod": "ISO_10918_1"}
    source = dicom(SLICE, LossyImageCompression="01", SharedFunctionalGroupsSequence=[group], **earlier)
    after = dataset_of(converted(source, coded_bytes=120))
    assert after.LossyImageCompressionRatio == [10, 2]
    assert after.LossyImageCompressionMethod == ["ISO_10918_1", "BLINDPRESS"]
    assert after.SharedFunctionalGroupsSequence[0].CTImageFrameTypeSequence[0].FrameType[0] == "DERIVED"


@pytest.mark.parametrize("limit", [None, -2990])
def test_padding_is_left_out_of_the_peak_and_survives(limit):
    pixels = SLICE.copy()
    pixels[:3], pixels[3] = -3000, -2995 if limit else -3000
    dataset = dataset_of(dicom(pixels))
    dataset.add_new("PixelPaddingValue", "US", 65536 - 3000)  # as many scanners write it
    dataset.add_new("PixelPaddingRangeLimit", "SS", limit)
    dataset.save_as(out := io.BytesIO())
    picture = imagefiles.read(out.getvalue())
    rough = roughened(picture.samples)
    shrunk = imagefiles.to_array(rough, picture.metadata, whole=False)
    assert 0.9 < picture.peak / np.ptp(pixels[4:]) <= 1 and (shrunk[:3] == -3000).all()
    assert psnr(pixels, shrunk) >= psnr(picture.samples, rough)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=12)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", bitspersample=12)),
    ],
)
@pytest.mark.parametrize("plane", [SLICE, UNSIGNED], ids=["signed", "unsigned"])
def test_compressed_frames_are_read(syntax, encode, plane):
    frames = np.stack([plane, plane[::-1]])
    streams = [bytes(encode(frame.astype(np.uint16) & 4095)) for frame in frames]
    source = dicom(frames, bits=12, syntax=syntax, streams=streams)
    np.testing.assert_array_equal(dataset_of(converted(source)).pixel_array, frames, strict=True)


def test_rle_and_ybr_jpeg_come_out_as_rgb():
    pixels = photograph(32, 48)
    stream = pydicom.pixels.get_encoder(uid.RLELossless).encode(dataset_of(dicom(pixels, "RGB")))
    assert np.array_equal(pixels_of(dicom(pixels, "RGB", syntax=uid.RLELossless, streams=[stream])), pixels)
    source = dicom(pixels, "YBR_FULL_422", syntax=uid.JPEGBaseline8Bit, streams=[imagecodecs.jpeg8_encode(pixels, 98)])
    after = dataset_of(converted(source))
    assert after.PhotometricInterpretation == "RGB" and psnr(pixels, after.pixel_array) > 33


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"Modality": "SEG"}, "segmentation"),
        ({"SOPClassUID": uid.SegmentationStorage}, "segmentation"),
        ({"Modality": "RTDOSE"}, "dose map"),
        ({"SOPClassUID": uid.RTDoseStorage}, "dose map"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "indices are measurements"),
        ({"PhotometricInterpretation": "HSV"}, "not grey levels"),
        ({"BitsAllocated": 32}, "32-bit"),
    ],
)
def test_values_that_must_not_change_are_stored_whole(tags, reason):
    with pytest.raises(ImageError, match=reason):
        imagefiles.read(dicom(UNSIGNED, **tags))


def with_palette(indices, palette, *, packed=False, **tags):
    """`palette` is (entries, 3), of 8 bits. `packed` stores it so, and otherwise it is spread over 16."""
    tags |= {"SOPClassUID": uid.UltrasoundImageStorage, "Modality": "US"}
    for colour, levels in zip(("Red", "Green", "Blue"), palette.T, strict=True):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [len(levels), 0, 8 if packed else 16]
        tags[f"{colour}PaletteColorLookupTableData"] = (levels if packed else levels.astype("<u2") << 8).tobytes()
    return dicom(indices, "PALETTE COLOR", **tags)


@pytest.mark.parametrize(("entries", "packed"), [(256, False), (200, True), (1000, True), (1000, False)])
def test_an_ultrasound_with_a_palette_shrinks_to_its_colours(entries, packed):
    palette = noise(entries, 3)
    indices = (noise(12, 10, dtype=np.uint16) % entries).astype(np.uint8 if entries <= 256 else np.uint16)
    after = dataset_of(converted(with_palette(indices, palette, packed=packed)))
    assert after.PhotometricInterpretation == "RGB" and not after.dir("Palette")
    np.testing.assert_array_equal(after.pixel_array, palette[indices], strict=True)


def test_a_palette_whose_indices_are_velocities_is_stored_whole():
    region = pydicom.Dataset()
    region.PixelComponentOrganization = 2
    with pytest.raises(ImageError, match="measurements"):
        imagefiles.read(with_palette(noise(4, 4), noise(256, 3), SequenceOfUltrasoundRegions=[region]))


def test_a_deflated_file_shrinks_unless_it_inflates_past_the_limit(monkeypatch):
    source = dicom(SLICE, syntax=uid.DeflatedExplicitVRLittleEndian)
    assert np.array_equal(dataset_of(converted(source)).pixel_array, SLICE)
    monkeypatch.setattr("blindpress.imagefiles.formats.dicom._MOST_INFLATED_BYTES", SLICE.nbytes)
    with pytest.raises(ImageError, match="limit"):
        imagefiles.read(source)


def test_the_smallest_and_largest_value_are_those_of_the_shrunk_picture():
    dataset = dataset_of(dicom(SLICE))
    dataset.add_new("SmallestImagePixelValue", "SS", int(SLICE.min()))
    dataset.add_new("LargestImagePixelValue", "SS", int(SLICE.max()))
    dataset.save_as(out := io.BytesIO())
    picture = imagefiles.read(out.getvalue())
    after = dataset_of(imagefiles.write(picture.samples.clip(-5, 9), picture.metadata, whole=False)[0])
    assert (after.SmallestImagePixelValue, after.LargestImagePixelValue) == (-5, 9)


def test_an_overlay_in_the_spare_bits_is_not_lost():
    dataset = dataset_of(dicom(UNSIGNED | 4096, bits=13, BitsStored=12, HighBit=11))
    dataset.add_new(0x60020100, "US", 16)
    dataset.add_new(0x60020102, "US", 12)
    dataset.save_as(out := io.BytesIO())
    with pytest.raises(ImageError, match="overlay"):
        imagefiles.read(out.getvalue())


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dciodvfy, from dicom3tools")
@pytest.mark.parametrize(
    "source",
    [dicom(SLICE, bits=12), with_palette(noise(4, 4), noise(256, 3))],
    ids=["CT", "palette"],
)
def test_a_validator_finds_no_error_that_the_source_lacked(source, tmp_path):
    def errors(data):
        (tmp_path / "image.dcm").write_bytes(data)
        said = subprocess.run(["dciodvfy", tmp_path / "image.dcm"], capture_output=True, text=True).stderr
        return {line for line in said.splitlines() if line.startswith("Error")}

    assert errors(converted(source, psnr=40, coded_bytes=20)) <= errors(source)


GREY = photograph(48, 64)[..., 1].copy()
CODINGS = {
    "JPEG": (uid.JPEGBaseline8Bit, lambda: imagecodecs.jpeg8_encode(GREY)),
    "near-lossless JPEG-LS": (uid.JPEGLSNearLossless, lambda: imagecodecs.jpegls_encode(GREY, level=2)),
    "exact JPEG-LS": (uid.JPEGLSNearLossless, lambda: imagecodecs.jpegls_encode(GREY)),
    "lossy JPEG 2000": (uid.JPEG2000, lambda: imagecodecs.jpeg2k_encode(GREY, 40, codecformat="j2k", reversible=False)),
    "exact JPEG 2000": (uid.JPEG2000, lambda: imagecodecs.jpeg2k_encode(GREY, codecformat="j2k", reversible=True)),
    "none": (uid.ExplicitVRLittleEndian, lambda: b""),
}
OWN = "the source's own ratio"


@pytest.mark.parametrize(
    ("coding", "ratios", "methods", "expected"),
    [
        ("JPEG", None, None, [(OWN, "ISO_10918_1")]),
        ("JPEG", 9, "ISO_10918_1", [(9, "ISO_10918_1")]),
        ("JPEG", None, "ISO_10918_1", [(OWN, "ISO_10918_1")]),
        ("JPEG", 9, "ISO_15444_1", [(9, "ISO_15444_1"), (OWN, "ISO_10918_1")]),
        ("near-lossless JPEG-LS", None, None, [(OWN, "ISO_14495_1")]),
        ("exact JPEG-LS", None, None, []),
        ("lossy JPEG 2000", None, None, [(OWN, "ISO_15444_1")]),
        ("lossy JPEG 2000", 30, None, [(30, "ISO_15444_1")]),
        ("lossy JPEG 2000", [5, 30], None, [(5, "UNKNOWN"), (30, "ISO_15444_1")]),
        ("exact JPEG 2000", None, None, []),
        ("exact JPEG 2000", 9, "ISO_10918_1", [(9, "ISO_10918_1")]),
        ("none", 30, None, [(30, "UNKNOWN")]),
        ("none", None, "ISO_10918_1", [(0, "ISO_10918_1")]),
    ],
)
def test_every_lossy_step_has_its_ratio_and_its_method(coding, ratios, methods, expected):
    def steps(data):
        dataset = dataset_of(data)
        columns = (values_of(dataset, f"LossyImageCompression{name}") for name in ("Ratio", "Method"))
        return list(zip(*columns, strict=True))

    syntax, encode = CODINGS[coding]
    stream = bytes(encode())
    given = {"LossyImageCompressionRatio": ratios, "LossyImageCompressionMethod": methods}
    source = dicom(GREY, syntax=syntax, streams=stream and [stream], **{k: v for k, v in given.items() if v})
    own = pytest.approx(GREY.size / max(len(stream), 1), rel=0.1)
    expected = [(own if ratio == OWN else ratio, method) for ratio, method in expected]
    assert steps(converted(source, coded_bytes=GREY.size // 12)) == [*expected, (12, "BLINDPRESS")]
    if stream:
        picture = imagefiles.read(source)
        wrapper = imagefiles.wrapper_of(source, picture, keep_pixels=True)
        assert steps(imagefiles.rewrapped(picture.samples, picture.metadata, wrapper.data)) == expected


def test_metadata_without_the_sources_own_lossy_step_still_describes_it(monkeypatch):
    source = dicom(GREY, syntax=uid.JPEGBaseline8Bit, streams=[bytes(imagecodecs.jpeg8_encode(GREY))])
    picture = imagefiles.read(source)
    monkeypatch.setattr("blindpress.imagefiles.formats.dicom_history.complete", lambda dataset: None)
    as_in_format_2 = imagefiles.read(source).metadata
    assert as_in_format_2 != picture.metadata and imagefiles.is_described_by(picture, as_in_format_2)
