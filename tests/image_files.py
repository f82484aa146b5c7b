"""Image files that tests build with other libraries than the ones that read them, and readers to check results."""

import base64
import io
import struct
import zlib

import numpy as np
import pydicom
import pyvips
import tifffile
from PIL import Image, ImageCms

from blindpress import imagefiles

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><dc:title>Harbour</dc:title></x:xmpmeta>'
CT_IMAGE = "1.2.840.10008.5.1.4.1.1.2"
# By heif-enc.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAa1tZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAAA5waXRtAAAA"
    "AAACAAAAEGlkYXQAAAAAACAAEAAAADhpbG9jAQAAAERAAAIAAQAAAAAAAAHRAAEAAAAAAAAA+AACAAEAAAAAAAAAAQAAAAAAAAAIAAAAOGlpbmYA"
    "AAAAAAIAAAAVaW5mZQIAAAEAAQAAaHZjMQAAAAAVaW5mZQIAAAAAAgAAZ3JpZAAAAADYaXBycAAAALZpcGNvAAAAdmh2Y0MBA3AAAAAAAAAAAAAe"
    "8AD8/fj4AAAPAyAAAQAYQAEMAf//A3AAAAMAkAAAAwAAAwAeugJAIQABACpCAQEDcAAAAwCQAAADAAADAB6gIIEFluqumubgQEDAgAAAAwCAAAAD"
    "AIQiAAEABkQBwXPBiQAAABRpc3BlAAAAAAAAAEAAAABAAAAAFGlzcGUAAAAAAAAAIAAAABAAAAAQcGl4aQAAAAADCAgIAAAAGmlwbWEAAAAAAAAA"
    "AgABAoECAAICA4QAAAAaaXJlZgAAAAAAAAAOZGltZwACAAEAAQAAAQBtZGF0AAAA9CgBrwYyHMS4cIm9P6b/TIW42+/vE4///sAd7L7lrxvIz308"
    "7/ZpQfUzVrfTGPwevq/u/+1TJqMI9G3EAAhU/s0oAiNrcsgRry9HQ16Y1HdYuksRMiH1iuuARYKN/okxp9L6FnLwFjPm/Qswi/qYObTNypJ5zzCQ"
    "lqqRjHonJYp20bpYBUBu9B9sZwECh2nJ9XVCl+3rjEn7F/ousUP9Ba8ba5BENlXKdQvBFNCoiKJPVI4BwMa8hWM2kPqqKpXJE9o08zJ+wDO1f4sO"
    "A/YxU/o4/5gtVk+hGllFKxxVc6zM/ZMC5XJ6hSykPrgDhKyKflNYaUA="
)


def noise(*shape, dtype=np.uint8, seed=0):
    kind = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(kind.min, kind.max, shape, dtype, endpoint=True)


def builtin_profile(name):
    """One of libvips's: "p3" or "cmyk"."""
    return bytes(pyvips.Image.profile_load(name))


def saved(image, format, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(out := io.BytesIO(), format, **options)
    return out.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def by_vips(data):
    return pyvips.Image.new_from_buffer(data, "").numpy()


def camera_tags(orientation=1):
    tags = Image.Exif()
    tags[271], tags[274] = "Maker", orientation
    tags.get_ifd(0x8769)[36867] = "2019:06:01 12:00:00"
    tags.get_ifd(0x8825)[1] = "N"
    return tags


def tiff(*pages, byteorder="<", bigtiff=False, **options):
    with tifffile.TiffWriter(out := io.BytesIO(), byteorder=byteorder, bigtiff=bigtiff) as writer:
        for page in pages:
            writer.write(page, **options)
    return out.getvalue()


def with_thumbnail(*pages, below=False, **options):
    """Each page is followed by a thumbnail, or has two `below` it as SubIFDs."""
    thumbnail = noise(4, 5, 3)
    with tifffile.TiffWriter(out := io.BytesIO()) as writer:
        for page in pages:
            writer.write(page, subifds=2 * below or None, metadata=None, **options)
            writer.write(thumbnail, subfiletype=1, metadata=None, description="small")
            if below:
                writer.write(thumbnail, subfiletype=1, metadata=None, tile=(16, 16), compression="jpeg")
    return out.getvalue()


def tiff_pages(data):
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        return [page.asarray() for page in file.pages]


def tiff_tags(data):
    """All but the offsets and lengths of its parts."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        return file.byteorder, [
            {tag.code: (tag.dtype, repr(tag.value)) for tag in each.tags if tag.code not in (273, 279, 324, 325, 330)}
            for page in file.pages
            for each in (page, *(page.pages or ()))
        ]


def chunk(name, content=b""):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


def png(pixels, before=b"", after=b""):
    """8 or 16 bits, with these chunks around the pixels."""
    height, width, channels = np.atleast_3d(pixels).shape
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, (0, 4, 2, 6)[channels - 1])
    rows = b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for row in pixels)
    body = chunk(b"IHDR", header) + before + chunk(b"IDAT", zlib.compress(rows)) + after + chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + body


def png_chunks(data):
    """Every chunk, with one empty IDAT for all the pixels."""
    found, position = [], 8
    while position < len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        if found[-1:] != [(b"IDAT", b"")] or name != b"IDAT":
            found.append((name, b"" if name == b"IDAT" else data[position + 8 : position + 8 + length]))
        position += length + 12
    return found


def dicom(pixels, photometric="MONOCHROME2", bits=None, syntax=None, streams=None, **tags):
    """With `streams`, the pixels are given compressed too, one for each frame."""
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.Modality = CT_IMAGE, "1.2.3.4", "CT"
    dataset.PatientName, dataset.ImageType = "Doe^Jo", ["ORIGINAL", "PRIMARY", "AXIAL"]
    dataset.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize, generate_instance_uid=False)
    dataset.update(tags)
    if streams:
        dataset.PixelData = pydicom.encaps.encapsulate(streams)
        dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax or dataset.file_meta.TransferSyntaxUID
    pydicom.dcmwrite(out := io.BytesIO(), dataset, enforce_file_format=True)
    return out.getvalue()


def dataset_of(data):
    return pydicom.dcmread(io.BytesIO(data))


def pixels_of(data):
    """What blindpress reads in a file."""
    picture = imagefiles.read(data)
    return imagefiles.to_array(picture.samples, picture.metadata, whole=True)


def converted(data, format=None, *, whole=False, **options):
    """The file that blindpress writes, if the coder gave the samples back unchanged."""
    picture = imagefiles.read(data)
    return imagefiles.write(picture.samples, picture.metadata, whole=whole, format=format, **options)[0]


def roughened(samples, error=6):
    """Stands in for a lossy decode."""
    kind, errors = np.iinfo(samples.dtype), np.random.default_rng(1).integers(-error, error + 1, samples.shape)
    return np.clip(samples + errors, kind.min, kind.max).astype(samples.dtype)
