"""Writing DICOM: the source's data set with new pixels, marked as derived if they have lost detail."""

import hashlib
import io
from typing import Any

import numpy as np

from blindpress.errors import Error
from blindpress.extras import require
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.metadata.pages import Colour

pydicom = require("pydicom", "dicom")
uid = pydicom.uid

SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)  # by number
_IMPLEMENTATION = "2.25.217350488677030857861736637626006341784"


def write(frames: list[ImageFrame]) -> bytes:
    return _saved(_dataset(frames))


def write_shrunk(
    frames: list[ImageFrame], psnr: float | None, coded_bytes: int | None, max_error: int | None = None
) -> bytes:
    """A new instance, marked as PS3.3 C.7.6.1.1.5 requires of lossy compression."""
    dataset = _dataset(frames)
    source = pydicom.Dataset()
    source.ReferencedSOPClassUID, source.ReferencedSOPInstanceUID = dataset.SOPClassUID, dataset.SOPInstanceUID
    was_lossy = dataset.get("LossyImageCompression") == "01"
    purpose = ("121330", "Lossy compressed predecessor") if was_lossy else ("121320", "Uncompressed predecessor")
    source.PurposeOfReferenceCodeSequence = [_code(*purpose)]
    dataset.SourceImageSequence = [source, *dataset.get("SourceImageSequence", [])]
    dataset.DerivationCodeSequence = [*dataset.get("DerivationCodeSequence", []), _code("113040", "Lossy Compression")]
    said = "Lossy compression by blindpress" + (f" to a PSNR of at least {psnr:g} dB" if psnr is not None else "")
    if max_error is not None:
        said += f", with no stored value off by more than {max_error}"
    dataset.DerivationDescription = "; ".join([*values_of(dataset, "DerivationDescription"), said])[-1024:]
    dataset.ImageType = ["DERIVED", *(values_of(dataset, "ImageType")[1:] or ["SECONDARY"])]
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for element in (element for item in dataset.get(groups, []) for element in item.iterall()):
            if element.keyword == "FrameType" and element.VM > 1:
                element.value = ["DERIVED", *element.value[1:]]
    for keyword, end in (("SmallestImagePixelValue", np.min), ("LargestImagePixelValue", np.max)):
        if keyword in dataset:
            value = int(end([end(frame.pixels) for frame in frames]))
            dataset.add_new(keyword, "SS" if dataset.PixelRepresentation else "US", value)
    dataset.LossyImageCompression = "01"
    ratios, methods = (values_of(dataset, f"LossyImageCompression{name}") for name in ("Ratio", "Method"))
    if coded_bytes:
        dataset.LossyImageCompressionRatio = [*ratios, f"{len(dataset.PixelData) / coded_bytes:.2f}"]
    if len(methods) == len(ratios):  # Each lossy step has one entry in both.
        dataset.LossyImageCompressionMethod = [*methods, "BLINDPRESS"]
    # The new UID hashes the tags and the shrunk size, not the samples, which may differ by a level between machines.
    digest = hashlib.sha256(frames[0].page.dicom + f"{psnr} {coded_bytes}".encode()).digest()
    uuid = int.from_bytes(digest[:16]) & ~(0xF << 76 | 3 << 62) | 8 << 76 | 2 << 62  # version 8
    dataset.SOPInstanceUID = f"2.25.{uuid}"
    return _saved(dataset)


def values_of(dataset: Any, keyword: str) -> list[Any]:
    element = dataset[keyword] if keyword in dataset else None  # noqa: SIM401 (`get` gives the value, not the element)
    return [] if element is None or element.VM == 0 else [element.value] if element.VM == 1 else list(element.value)


def tags_in(stored: bytes) -> Any:
    """The data set in a page's `dicom`."""
    return pydicom.filereader.read_dataset(io.BytesIO(stored[1:]), stored[0] == 0, stored[0] != 2)


def _dataset(frames: list[ImageFrame]) -> Any:
    """The source's data set, with these frames as its pixels, uncompressed."""
    page = frames[0].page
    if not page.dicom:
        raise Error("only a DICOM file can be decrypted to DICOM", "choose png or tiff")
    number, dataset = page.dicom[0], tags_in(page.dicom)
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = SYNTAXES[number]
    if page.icc:
        dataset.ICCProfile = page.icc
    if page.colour == Colour.RGB:
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
    dtype = frames[0].pixels.dtype.newbyteorder(">" if number == 2 else "<")
    data = b"".join(frame.pixels.astype(dtype, copy=False).tobytes() for frame in frames)
    dataset.add_new("PixelData", "OW" if dtype.itemsize == 2 else "OB", data + bytes(len(data) % 2))
    return dataset


def _saved(dataset: Any) -> bytes:
    out = io.BytesIO()
    dataset.file_meta.ImplementationClassUID = _IMPLEMENTATION
    dataset.file_meta.ImplementationVersionName = "BLINDPRESS"
    pydicom.dcmwrite(out, dataset, enforce_file_format=True)
    return out.getvalue()


def _code(value: str, meaning: str) -> Any:
    item = pydicom.Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = value, "DCM", meaning
    return item
