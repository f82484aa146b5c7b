"""The lossy steps that a DICOM image has been through (PS3.3 C.7.6.1.1.5).

Each has one ratio and one method, in order. A file may leave its own step to its transfer syntax, which is lost when
the pixels are written uncompressed, so that step is put into the tags first.
"""

from typing import Any

from blindpress.imagefiles.formats import jpeg, jpeg2000
from blindpress.imagefiles.formats.dicom_writer import pydicom, uid, values_of

KEYWORDS = ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod")

_UNKNOWN_METHOD = "UNKNOWN"
_UNKNOWN_RATIO = "0"  # An empty value on its own would read as no step at all.
_METHODS = {  # of the transfer syntaxes that allow loss
    uid.JPEGBaseline8Bit: "ISO_10918_1",
    uid.JPEGExtended12Bit: "ISO_10918_1",
    "1.2.840.10008.1.2.4.53": "ISO_10918_1",  # retired: spectral selection
    "1.2.840.10008.1.2.4.55": "ISO_10918_1",  # retired: full progression
    uid.JPEGLSNearLossless: "ISO_14495_1",
    uid.JPEG2000: "ISO_15444_1",
    uid.JPEG2000MC: "ISO_15444_1",
    uid.HTJ2K: "ISO_15444_15",
}


def complete(dataset: Any) -> None:
    """Give every step a ratio and a method, and add the file's own step. `dataset` still has its Pixel Data."""
    ratios = values_of(dataset, "LossyImageCompressionRatio")
    methods = values_of(dataset, "LossyImageCompressionMethod")
    own = _METHODS.get(dataset.file_meta.TransferSyntaxUID)
    has_unnamed_step = len(methods) < len(ratios) or (dataset.get("LossyImageCompression") == "01" and not methods)
    is_lossy = own is not None and (has_unnamed_step or own in methods[-1:] or _shows_loss(dataset))
    if not is_lossy and len(ratios) == len(methods):
        return
    if is_lossy:
        dataset.LossyImageCompression = "01"
        if has_unnamed_step or own not in methods[-1:]:
            methods = [*_padded(methods, len(ratios) - 1, _UNKNOWN_METHOD), own]
        if len(ratios) < len(methods):
            ratios = [*_padded(ratios, len(methods) - 1, _UNKNOWN_RATIO), f"{_own_ratio(dataset):.2f}"]
    dataset.LossyImageCompressionRatio = _padded(ratios, len(methods), _UNKNOWN_RATIO)
    dataset.LossyImageCompressionMethod = _padded(methods, len(ratios), _UNKNOWN_METHOD)


def _padded(values: list[Any], count: int, filler: str) -> list[Any]:
    return values + [filler] * (count - len(values))


def _frame_count(dataset: Any) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def _shows_loss(dataset: Any) -> bool:
    """JPEG 2000 and JPEG-LS may be lossless even under a transfer syntax that allows loss."""
    is_jpeg2000 = dataset.file_meta.TransferSyntaxUID in uid.JPEG2000TransferSyntaxes
    streams = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=_frame_count(dataset))
    return any(map(jpeg2000.is_lossy if is_jpeg2000 else jpeg.is_lossy, streams))


def _own_ratio(dataset: Any) -> float:
    samples = _frame_count(dataset) * dataset.Rows * dataset.Columns * dataset.SamplesPerPixel
    return float(samples * dataset.BitsAllocated / 8 / len(dataset.PixelData))
