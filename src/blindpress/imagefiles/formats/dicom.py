"""Reading DICOM. The metadata holds the whole data set but for its pixels."""

import io
import math
from collections import deque
from typing import Any

import numpy as np

from blindpress.errors import DamagedError, DamagedImageError, ImageError
from blindpress.extras import require
from blindpress.format.deflate import OverlongError, inflate
from blindpress.imagefiles.formats import dicom_history, jpeg, jpeg2000
from blindpress.imagefiles.formats.dicom_writer import SYNTAXES, values_of, write, write_shrunk
from blindpress.imagefiles.frame import Document, ImageFrame, Pixels, check_size, cut_off
from blindpress.imagefiles.metadata.pages import Colour
from blindpress.imagefiles.runs import SampleMap, SampleRun

__all__ = ["read", "sample_map", "uncompressed", "write", "write_shrunk"]

pydicom = require("pydicom", "dicom")
uid = pydicom.uid

_PALETTE = "PALETTE COLOR"
_COLOURS = {"MONOCHROME1": Colour.INVERTED_GREY, "MONOCHROME2": Colour.GREY} | dict.fromkeys(
    ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT", _PALETTE), Colour.RGB
)
_NOT_PICTURES = {"SEG": "segmentation", "RTDOSE": "dose map"}
_NOT_PICTURE_CLASSES = {
    "1.2.840.10008.5.1.4.1.1.66.": "segmentation",
    "1.2.840.10008.5.1.4.1.1.481.2.": "dose map",
    "1.2.840.10008.5.1.4.1.1.30.": "parametric map",
}
# Where a palette may give way to RGB. In others, such as nuclear medicine, its indices are the measurements.
_PALETTE_CLASSES = (uid.UltrasoundImageStorage, uid.UltrasoundMultiFrameImageStorage, uid.SecondaryCaptureImageStorage)
_MOST_INFLATED_BYTES = 1 << 30
_OF_THE_FRAGMENTS = (0x7FE00001, 0x7FE00002, 0x7FE00003)  # where compressed frames lie, and their length
# Tags that hold pixels, say where they lie, or vouch for them.
_OF_THE_PIXELS = (*_OF_THE_FRAGMENTS, 0x7FE00010, 0x00880200, 0x4FFE0001, 0xFFFAFFFA, 0xFFFCFFFC)


def read(data: bytes) -> Document:
    if uid.DeflatedExplicitVRLittleEndian.encode() in data[:4096]:
        _check_inflated_size(data)
    dataset = pydicom.dcmread(io.BytesIO(data))
    colour = _colour(dataset)
    frames = int(dataset.get("NumberOfFrames") or 1)
    check_size(dataset.Rows, dataset.Columns, colour.channels, frames)
    stack = _pixels(dataset, (frames, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel))
    dicom_history.complete(dataset)
    if dataset.PhotometricInterpretation == _PALETTE:
        stack = _without_palette(dataset, stack[..., 0])
    padding = _padding(dataset, stack.dtype) if colour != Colour.RGB else None
    icc = dataset.get("ICCProfile")
    for tag in (*_OF_THE_PIXELS, *(["ICCProfile"] if icc else [])):
        dataset.pop(tag, None)
    syntax = dataset.file_meta.TransferSyntaxUID
    number = SYNTAXES.index(syntax) if syntax in SYNTAXES else 1
    out = pydicom.filebase.DicomBytesIO()
    out.is_implicit_VR, out.is_little_endian = number == 0, number != 2
    pydicom.filewriter.write_dataset(out, dataset)
    page = ImageFrame.of(stack[0], colour=colour, icc=icc, dicom=bytes([number]) + out.getvalue()).page
    write_shrunk([ImageFrame(stack[0, :1, :1], page)], None, 1)  # Tags that can't be written must fail before a shrink.
    return Document([ImageFrame(pixels, page) for pixels in stack], padding=padding, block=stack)


def sample_map(data: bytes, dimensions: tuple[int, ...]) -> SampleMap | None:
    """YBR and palettes have none, since their samples were made RGB."""
    dataset = pydicom.dcmread(io.BytesIO(data), defer_size=1024)
    syntax, (frames, height, width, channels) = dataset.file_meta.TransferSyntaxUID, dimensions
    if syntax not in SYNTAXES or dataset.PhotometricInterpretation not in ("MONOCHROME1", "MONOCHROME2", "RGB"):
        return None
    size, start = dataset.BitsAllocated // 8, dataset.get_item("PixelData", keep_deferred=True).value_tell
    runs = [
        SampleRun.packed(start + n * height * width * channels * size, size, (1, height, width, channels), (n, 0, 0, 0))
        for n in range(frames)
    ]
    if dataset.get("PlanarConfiguration") == 1:
        runs = [run._replace(strides=(0, width * size, size, height * width * size)) for run in runs]
    return SampleMap(runs, syntax == uid.ExplicitVRBigEndian, dataset.BitsStored)


def uncompressed(data: bytes, samples: Pixels) -> bytes | None:
    """The same instance, with these samples as plain pixel data. None if a stored value or a signature would change."""
    dataset = pydicom.dcmread(io.BytesIO(data))
    syntax = dataset.file_meta.TransferSyntaxUID
    colours = dataset.PhotometricInterpretation
    is_lossy_jpeg = syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)  # whose decoders give RGB
    if syntax in SYNTAXES or colours == _PALETTE or (colours.startswith("YBR_FULL") and not is_lossy_jpeg):
        return None
    if "DigitalSignaturesSequence" in dataset:
        return None
    for icon in dataset.get("IconImageSequence", []):
        if "PixelData" in icon and icon["PixelData"].is_undefined_length:
            return None  # It is compressed too, which an uncompressed file doesn't allow.
    if samples.shape[3] == 3:
        dataset.PhotometricInterpretation = "RGB"
        dataset.PlanarConfiguration = 0
    dicom_history.complete(dataset)
    for tag in _OF_THE_FRAGMENTS:
        dataset.pop(tag, None)
    stored = samples.astype(samples.dtype.newbyteorder("<"), copy=False).tobytes()
    dataset.add_new("PixelData", "OW" if samples.itemsize == 2 else "OB", stored + bytes(len(stored) % 2))
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.preamble = bytes(128)  # It may be a TIFF's header, which points to the old pixels.
    out = io.BytesIO()
    pydicom.dcmwrite(out, dataset)
    return out.getvalue()


def _check_inflated_size(data: bytes) -> None:
    """pydicom would inflate a data set with no bound. It follows the file meta group, whose length comes first."""
    deflated = memoryview(data)[144 + int.from_bytes(data[140:144], "little") :]
    try:
        deque(inflate([deflated], _MOST_INFLATED_BYTES, "its data set", padded=True), maxlen=0)
    except OverlongError:
        raise ImageError(f"its data set inflates past the limit of {_MOST_INFLATED_BYTES >> 30} GiB") from None
    except DamagedError as error:
        raise DamagedImageError(f"the image is damaged ({error})") from None


def _colour(dataset: Any) -> Colour:
    """What the samples are, if they are a picture that may lose detail."""
    kind = f"{dataset.get('SOPClassUID', '')}."
    found = (what for prefix, what in _NOT_PICTURE_CLASSES.items() if kind.startswith(prefix))
    if what := _NOT_PICTURES.get(str(dataset.get("Modality"))) or next(found, None):
        raise ImageError(f"it is a DICOM {what}, whose values must not change")
    if "FloatPixelData" in dataset or "DoubleFloatPixelData" in dataset:
        raise ImageError("its samples are not integers")
    if "PixelData" not in dataset:
        raise cut_off() if dataset.get("BitsAllocated") else ImageError("it is a DICOM file with no pixels")
    if not dataset.get("SOPClassUID") or not dataset.get("SOPInstanceUID"):
        raise ImageError("it is a DICOM file with no UIDs for a shrunk copy to refer to")
    if dataset.BitsAllocated not in (8, 16):
        raise ImageError(f"it is a DICOM file with {dataset.BitsAllocated}-bit samples")
    colour = _COLOURS.get(dataset.PhotometricInterpretation)
    indexed = dataset.PhotometricInterpretation == _PALETTE
    if colour is None or dataset.SamplesPerPixel != (1 if indexed else colour.channels):
        raise ImageError("it is a DICOM file whose samples are not grey levels or colours")
    if indexed and (dataset.SOPClassUID not in _PALETTE_CLASSES or _is_calibrated(dataset)):
        raise ImageError("it is a DICOM file whose palette indices are measurements, and must not change")
    if any((group, 0x0100) in dataset and (group, 0x3000) not in dataset for group in range(0x6000, 0x6020, 2)):
        raise ImageError("it is a DICOM file with an overlay in its samples' spare bits")
    return colour


def _is_calibrated(dataset: Any) -> bool:
    """Whether an ultrasound image says what velocity or other quantity each value stands for."""
    return any("PixelComponentOrganization" in region for region in dataset.get("SequenceOfUltrasoundRegions", []))


def _without_palette(dataset: Any, indices: Pixels) -> Pixels:
    """8-bit RGB, the only other colour that ultrasound allows. The data set is changed to say so."""
    order = ">" if dataset.file_meta.TransferSyntaxUID == uid.ExplicitVRBigEndian else "<"
    entries = dataset.RedPaletteColorLookupTableDescriptor[0] or 65536
    for keyword in (f"{colour}PaletteColorLookupTableData" for colour in ("Red", "Green", "Blue")):
        if keyword in dataset:  # pydicom 3.0 reads these rightly only as little-endian words, one for each entry.
            words = np.frombuffer(dataset[keyword].value, order + "u2").astype("<u2")
            dataset[keyword].value = (
                (words if len(words) >= entries else words.view("u1"))[:entries].astype("<u2").tobytes()
            )
    values = np.arange(1 << 8 * indices.itemsize).astype(indices.dtype)
    palette = pydicom.pixels.apply_color_lut(values, dataset)[:, :3]
    palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    for element in dataset.group_dataset(0x0028):
        if "PaletteColorLookupTable" in element.keyword or element.keyword.startswith("PixelPadding"):
            del dataset[element.tag]
    dataset.PhotometricInterpretation, dataset.SamplesPerPixel, dataset.PixelRepresentation = "RGB", 3, 0
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 8, 8, 7
    return palette[indices.view(f"u{indices.itemsize}")]


def _pixels(dataset: Any, shape: tuple[int, int, int, int]) -> Pixels:
    syntax = dataset.file_meta.TransferSyntaxUID
    dtype = np.dtype(f"{'i' if dataset.PixelRepresentation else 'u'}{dataset.BitsAllocated // 8}")
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        if len(dataset.PixelData) * (64 if syntax == uid.RLELossless else 1) < math.prod(shape[:3]):
            raise cut_off()  # before the picture is allocated
        decoded = pydicom.pixels.pixel_array(dataset, decoding_plugin="pydicom" if syntax == uid.RLELossless else "")
        if decoded.size != np.prod(shape):
            raise ImageError("it is a DICOM file with more frames than it declares")
        return decoded.astype(dtype, copy=False).reshape(shape)
    streams = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=shape[0])
    stack = np.empty(shape, dtype)
    for pixels, stream in zip(stack, streams, strict=True):
        pixels[:] = _decoded(stream, syntax, dataset).reshape(pixels.shape)
    spare = dataset.BitsAllocated - dataset.BitsStored  # shifting up and down clears them, or fills them with the sign
    return np.right_shift(np.left_shift(stack, spare, out=stack), spare, out=stack)


def _decoded(stream: bytes, syntax: Any, dataset: Any) -> Pixels:
    """One compressed frame. pydicom needs other packages for these, which are under the GPL or cut depth."""
    ycbcr = dataset.PhotometricInterpretation.startswith("YBR_FULL")
    if syntax in uid.JPEG2000TransferSyntaxes:
        pixels = jpeg2000.decoded_as_stored(stream)
    elif stream.startswith(b"\xff\xd8"):  # pydicom's lists lack the retired kinds of JPEG, such as progressive
        pixels = jpeg.decoded_as_stored(stream)
        ycbcr = ycbcr if (said := jpeg.is_ycbcr(stream)) is None else said
    else:
        raise ImageError("it is a DICOM file with a kind of compression that can't be read")
    return pydicom.pixels.convert_color_space(pixels, "YBR_FULL", "RGB") if ycbcr else pixels


def _padding(dataset: Any, dtype: np.dtype[Any]) -> tuple[int, int] | None:
    """These tags are often written as unsigned, or as bare bytes, when they mean a signed value."""
    big = dataset.file_meta.TransferSyntaxUID == uid.ExplicitVRBigEndian
    given = [*values_of(dataset, "PixelPaddingValue"), *values_of(dataset, "PixelPaddingRangeLimit")]
    numbers = [int.from_bytes(v[:2], "big" if big else "little") if isinstance(v, bytes) else v for v in given]
    ends = np.array(numbers, np.int64).astype(dtype)
    return (int(ends.min()), int(ends.max())) if given else None
