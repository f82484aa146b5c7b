"""Turning frames upright, and fitting them to a format. docs/images.md lists these conversions."""

from dataclasses import replace

import numpy as np

from blindpress.errors import Error
from blindpress.imagefiles.formats import Format, Holds
from blindpress.imagefiles.frame import ImageFrame, Pixels, scaled
from blindpress.imagefiles.metadata import chunks, colour_codes, exif, orientations, regions
from blindpress.imagefiles.metadata.pages import Alpha, Colour


def turned(frame: ImageFrame) -> ImageFrame:
    """The pixels upright; the tags are left as they are."""
    return frame.changed(orientations.turned(frame.pixels, frame.page.orientation), orientation=1)


def upright(frame: ImageFrame) -> ImageFrame:
    """The pixels upright, with tags that say so."""
    page = frame.page
    if page.orientation == 1:
        return _with_regions_turned(frame, page.turned_from)
    transposed = page.orientation > 4
    frame = turned(frame).changed(
        exif=exif.upright_exif(exif.without_thumbnail(page.exif), transposed=transposed),
        xmp=exif.upright_xmp(page.xmp),
        chunks=chunks.transposed(page.chunks) if transposed else page.chunks,
        quantisers=_transposed_steps(page.quantisers) if transposed else page.quantisers,
    )
    return _with_regions_turned(frame, page.orientation)


def _with_regions_turned(frame: ImageFrame, orientation: int) -> ImageFrame:
    """Of a frame that has been turned upright from this orientation."""
    if orientation == 1:
        return frame
    page = frame.page
    height, width = (page.width, page.height) if orientation > 4 else (page.height, page.width)
    return frame.changed(
        exif=regions.turned_exif(page.exif, orientation, height, width),
        xmp=regions.turned_xmp(page.xmp, orientation),
        turned_from=1,
    )


def _transposed_steps(quantisers: bytes) -> bytes:
    if len(quantisers) != 129:
        return b""
    subsampling = 2 if quantisers[0] else 0  # Few programs read 4:2:2 turned on its side.
    return bytes([subsampling]) + np.frombuffer(quantisers[1:], np.uint8).reshape(2, 8, 8).swapaxes(1, 2).tobytes()


def needs(frames: list[ImageFrame]) -> Holds:
    """What a format must hold to take `frames` with no loss."""
    needed = Holds.FRAMES if len(frames) > 1 else Holds.NOTHING
    for frame in frames:
        page = frame.page
        for feature, present in {
            Holds.GREY: page.colour.channels == 1,
            Holds.ALPHA: page.alpha,
            Holds.DEPTH: frame.pixels.itemsize > 1,
            Holds.CMYK: page.colour == Colour.CMYK,
            Holds.LAB: page.colour == Colour.LAB,
            Holds.PROFILE: page.icc,
            Holds.COLOUR_CODES: colour_codes.only_in_codes(page),
            Holds.MEASUREMENTS: frame.pixels.dtype.kind == "i" or page.alpha == Alpha.PREMULTIPLIED or _bands(frame),
        }.items():
            needed |= feature if present else Holds.NOTHING
    return needed


def fitted(frames: list[ImageFrame], target: Format) -> list[ImageFrame]:
    """`frames`, within what `target` holds. What has no safe conversion is refused."""
    if not target.holds:
        raise Error(f"blindpress reads {target.name}, but doesn't write it", "choose png, tiff, jpeg, webp or avif")
    lacking = needs(frames) & ~target.holds
    for refused, what, better in (
        (Holds.FRAMES in lacking, f"{len(frames)} frames", "tiff"),
        (Holds.MEASUREMENTS in lacking and _bands(frames[0]), f"{frames[0].page.channels} channels", "tiff"),
        (Holds.COLOUR_CODES in lacking, "HDR or other colours that have no profile", "png"),
        (Holds.PROFILE in lacking, "a colour profile", "png"),
    ):
        if refused:
            raise Error(f"{target.name} can't hold {what}", f"choose {better}")
    return [_fitted(frame, target.holds) for frame in frames]


def _bands(frame: ImageFrame) -> bool:
    """Whether it has channels that are neither colour nor alpha."""
    return frame.page.channels > frame.page.colour.channels + bool(frame.page.alpha)


def _fitted(frame: ImageFrame, holds: Holds) -> ImageFrame:
    to_rgb = needs([frame]) & ~holds & (Holds.GREY | Holds.CMYK | Holds.LAB)
    frame = _rescaled(frame, holds & ~Holds.DEPTH if to_rgb else holds)
    if Holds.MEASUREMENTS not in holds:
        frame = _straight(_positive(frame))
    if to_rgb:
        frame = _in_rgb(frame)
    return _on_white(frame) if frame.page.alpha and Holds.ALPHA not in holds else frame


def _rescaled(frame: ImageFrame, holds: Holds) -> ImageFrame:
    pixels, page = frame.pixels, frame.page
    kind = np.iinfo(pixels.dtype)
    narrowed = pixels.itemsize > 1 and Holds.DEPTH not in holds
    if (kind.min < 0 and Holds.MEASUREMENTS not in holds) or (page.dicom and narrowed):
        low, high = max(page.low, kind.min), min(page.high, kind.max)  # A sensor's values seldom fill the type.
    elif narrowed or page.white:
        low, high = 0, page.white or kind.max
    else:
        return frame
    pixels = scaled(pixels, low, high, np.uint8 if narrowed or pixels.itemsize == 1 else np.uint16)
    return frame.changed(pixels, white=0, low=0, high=np.iinfo(pixels.dtype).max)


def _positive(frame: ImageFrame) -> ImageFrame:
    pixels, page = frame.pixels, frame.page
    if page.colour != Colour.INVERTED_GREY:
        return frame
    top = np.iinfo(pixels.dtype).max
    low, high = (min(max(end, 0), top) for end in (page.low, page.high)) if page.dicom else (0, top)
    grey = high - (np.clip(pixels[..., :1], low, high) - low)
    return frame.changed(np.concatenate([grey, pixels[..., 1:]], axis=2), colour=Colour.GREY)


def _split(frame: ImageFrame) -> tuple[Pixels, Pixels, int]:
    """The colours, wide enough to be multiplied; the alpha; and its opaque value."""
    colours = frame.page.colour.channels
    return frame.pixels[..., :colours].astype(np.uint32), frame.pixels[..., colours:], np.iinfo(frame.pixels.dtype).max


def _straight(frame: ImageFrame) -> ImageFrame:
    if frame.page.alpha != Alpha.PREMULTIPLIED:
        return frame
    colours, alpha, top = _split(frame)
    colours = np.minimum((colours * top + alpha // 2) // np.maximum(alpha, 1), top).astype(alpha.dtype)
    return frame.changed(np.concatenate([colours, alpha], axis=2), alpha=Alpha.STRAIGHT)


def _on_white(frame: ImageFrame) -> ImageFrame:
    colours, alpha, top = _split(frame)
    paper = 0 if frame.page.colour == Colour.CMYK else top
    mixed = (colours * alpha + paper * (top - alpha).astype(np.uint32) + top // 2) // top
    return frame.changed(mixed.astype(alpha.dtype), alpha=Alpha.NONE)


def _in_rgb(frame: ImageFrame) -> ImageFrame:
    from blindpress.imagefiles.formats import pillow

    colours = frame.page.colour.channels
    rgb = pillow.in_srgb(ImageFrame(frame.pixels[..., :colours], replace(frame.page, channels=colours)))
    return frame.changed(np.concatenate([rgb, frame.pixels[..., colours:]], axis=2), colour=Colour.RGB, icc=b"")
