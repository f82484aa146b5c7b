"""From samples and their metadata to an image file, in the format that suits them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from blindpress.codec.samples import Samples
from blindpress.errors import Error, UsageError
from blindpress.format.attachments import Attachment
from blindpress.imagefiles import convert, formats
from blindpress.imagefiles.attachments.parts import Part
from blindpress.imagefiles.formats import Format, Holds
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.metadata import chunks, colour_codes, tiff_tags, xmp
from blindpress.imagefiles.metadata.pages import Coding, Colour, Page
from blindpress.imagefiles.picture import take_apart
from blindpress.imagefiles.rendition import Region, Rendition, rendition_of

_PNG, _JPEG, _TIFF, _DICOM = (formats.BY_NAME[name] for name in ("png", "jpeg", "tiff", "dicom"))
_LONGEST_PNG_SIDE = 1_000_000  # libpng's limit
_ROOM_FOR_JPEG = 3  # times the coded bytes, where the source's coder was better than JPEG's
_MOST_VIEWS = 16  # of a camera's picture, in one JPEG file
_BYTES_FOR_A_VIEW = 200  # in that file's indices


def write(
    samples: Samples,
    metadata: bytes,
    *,
    whole: bool,
    format: str | None = None,
    psnr: float | None = None,
    coded_bytes: int | None = None,
    source_bytes: int | None = None,
    rendition: Rendition | None = None,
    attachments: Sequence[Attachment] = (),
    max_error: int | None = None,
) -> tuple[bytes, str]:
    """An image file, and its format's name. With no `format`, one that holds everything.

    That is a lossless one, unless `source_bytes` is given and a lossy source was shrunk or is resized. Then it is a
    JPEG where one can hold it: no larger than the source if that was a JPEG, and else than it or thrice `coded_bytes`.
    Only a JPEG holds the `attachments`. A TIFF's lossy tiles are JPEGs again, unless a `max_error` is to hold.

    A whole, rebuildable picture is rebuilt. A shrunk DICOM records `psnr`, `max_error` and `coded_bytes`'s ratio.
    A `rendition` may have a `fit`, but no frames or region; the samples may then be reduced.
    """
    rendition = (rendition or rendition_of(metadata, samples.shape)).for_samples(samples)
    described = rendition.described
    source, target = formats.BY_NUMBER.get(described.source), formats.BY_NAME[known_format(format)] if format else None
    if whole and not rendition.fit and described.rebuildable and source in (_PNG, _TIFF) and target in (None, source):
        with _writing(source):
            return source.module.rebuild(take_apart(samples, described.pages)), source.name
    if rendition.fit and target is _DICOM:
        raise Error("a DICOM file can't be resized, since its tags measure it in pixels", "choose png or tiff")
    frames = _upright_frames(rendition, samples, whole)
    is_lossy = source is not None and (rendition.fit or not whole) and _has_lost_detail(frames[0].page, source)
    are_views = len(frames) == 1 or (source is not None and source.is_lossy and len(frames) <= _MOST_VIEWS)
    if not target and source_bytes and is_lossy and are_views and _suit_jpeg(frames, bool(attachments)):
        from blindpress.imagefiles import restoring

        is_alike = source is _JPEG and frames[0].page.colour != Colour.CMYK  # Pillow writes inks less compactly.
        picture_bytes = source_bytes - sum(len(each.data) for each in attachments)
        nearly_whole = is_alike and not rendition.fit and (coded_bytes or 0) > picture_bytes / 2
        least_room = 0 if is_alike else _ROOM_FOR_JPEG * (coded_bytes or 0)

        def restored(frame: ImageFrame, added_bytes: int) -> bytes:
            share = frame.pixels.size / sum(each.pixels.size for each in frames)
            return restoring.jpeg_of(frame, int(share * max(source_bytes - added_bytes, least_room)), nearly_whole)

        return _jpeg(frames, described.pages[0], attachments, restored), _JPEG.name
    if target is _JPEG and are_views:
        return _jpeg(frames, described.pages[0], attachments, lambda frame, _: _JPEG.module.write([frame])), _JPEG.name
    may_lose_more = not target and max_error is None and (rendition.fit or not whole)
    target = target or _lossless_format(frames, None if rendition.fit and source is _DICOM else source)
    with _writing(target):
        frames = convert.fitted(frames, target)
        if target is _DICOM and not whole:
            return target.module.write_shrunk(frames, psnr, coded_bytes, max_error), target.name
        if target is _TIFF:
            most_bytes = source_bytes if may_lose_more else None
            return target.module.write(frames, most_bytes, is_resized=bool(rendition.fit)), target.name
        return target.module.write(frames), target.name


def for_screen(
    samples: Samples,
    metadata: bytes,
    *,
    whole: bool,
    side: int | None = None,
    dimensions: tuple[int, ...] | None = None,
    frame: int = 0,
    region: Region | None = None,
    quick: bool = False,
    levels: tuple[int, int] | None = None,
) -> bytes:
    """One frame as an 8-bit PNG, upright and at most `side` pixels each way. For looking, not for keeping.

    The samples may be reduced from a block of these `dimensions`, and may be those of that frame alone.
    With no `side`, they keep their size. If it is to be `quick`, an opaque picture is a JPEG: `format_of` tells which.
    A `region` of the upright picture is drawn at full size. A grey one shows its `levels` as black and white.
    """
    from blindpress.imagefiles import screen

    rendition = rendition_of(metadata, dimensions or samples.shape, frames=frame, region=region)
    rendition = rendition if region else rendition.of_one_page(side)
    (drawn,) = _upright_frames(rendition.for_samples(samples, enlarge=False), samples, whole)
    with _writing(_PNG):
        return screen.saved(screen.shown(drawn, levels), quick=quick)


def format_named(name: str) -> str | None:
    """A format's name, from that or an extension: "JPG" and ".jpeg" give "jpeg"."""
    found = formats.BY_NAME.get(name.lower().lstrip("."))
    return found.name if found else None


def known_format(name: str) -> str:
    """As `format_named`, for a name that a user gave."""
    if (known := format_named(str(name))) is None:
        written = ", ".join(sorted(entry.name for entry in formats.FORMATS if entry.holds))
        raise UsageError(f"{name!r} is not an image format", f"choose one of {written}")
    return known


def _upright_frames(rendition: Rendition, samples: Samples, whole: bool) -> list[ImageFrame]:
    source, drawn = (
        formats.BY_NUMBER.get(rendition.described.source),
        zip(rendition.draw(samples, whole=whole), rendition.order, strict=True),
    )
    return [
        convert.upright(rendition.with_true_sizes(_lifted(frame, source), number)) for frame, number in drawn if frame
    ]


def _lifted(frame: ImageFrame, source: Format | None) -> ImageFrame:
    """`frame`, with tags that suit any format. The metadata holds a PNG's and a TIFF's as their files did."""
    page = tiff_tags.lifted(frame.page) if source is _TIFF else chunks.lifted(frame.page)
    if source in (_JPEG, _TIFF):  # In other formats, the container names the colours and EXIF's word is ignored.
        page = colour_codes.with_profile_from_exif(page)
    return ImageFrame(frame.pixels, replace(page, xmp=xmp.without_pointers(page.xmp)) if page.xmp else page)


def _lossless_format(frames: list[ImageFrame], source: Format | None) -> Format:
    if source in (_TIFF, _DICOM):
        return source
    return _PNG if fits_png(frames) else _TIFF


def _has_lost_detail(page: Page, source: Format) -> bool:
    return source.is_lossy if page.coding == Coding.USUAL else page.coding == Coding.LOSSY


def _suit_jpeg(frames: list[ImageFrame], has_attachments: bool) -> bool:
    """Several must be views of one scene: of one size, or a spatial photo. Attachments count for more than depth."""
    if len({frame.pixels.shape for frame in frames}) > 1 and not frames[0].page.parts & Part.SPATIAL:
        return False
    holds = _JPEG.holds | Holds.DEPTH if has_attachments else _JPEG.holds
    return all(convert.needs([frame]) in holds and _JPEG.module.has_room_for(frame.page) for frame in frames)


def _jpeg(
    frames: list[ImageFrame], page: Page, attachments: Sequence[Attachment], coded: Callable[[ImageFrame, int], bytes]
) -> bytes:
    """One file. `page` is the first frame's as it is stored, and `coded` is told how many bytes the rest will add."""
    from blindpress.imagefiles.attachments.bundle import Bundle

    with _writing(_JPEG):
        bundle = Bundle.of(attachments, page)
        added_bytes = bundle.size + _BYTES_FOR_A_VIEW * (len(frames) - 1)
        picture, *views = (coded(convert.fitted([frame], _JPEG)[0], added_bytes) for frame in frames)
        return bundle.joined(picture, views)


def fits_png(frames: list[ImageFrame]) -> bool:
    return convert.needs(frames) in _PNG.holds and max(frames[0].pixels.shape) <= _LONGEST_PNG_SIDE


@contextmanager
def _writing(target: Format) -> Iterator[None]:
    try:
        yield
    except (Error, ImportError, MemoryError):
        raise
    except Exception as error:  # a format's own limits, or forged metadata that a library refuses
        raise Error(f"this can't be written as {target.name} ({one_line(error)})", "choose another format") from error


def one_line(error: Exception) -> str:
    """A library's message may quote the file, so it is cut short and made printable."""
    return "".join(c if c.isprintable() else " " for c in str(error).partition("\n")[0][:200]) or type(error).__name__
