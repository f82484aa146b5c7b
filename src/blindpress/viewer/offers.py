"""The files that a page saves: one as `decrypt` would write it, or a small copy for sending."""

import io
import posixpath
from collections.abc import Iterator

from blindpress import imagefiles
from blindpress.archive.identity import pin_of
from blindpress.jobs.owner import restored as restoration
from blindpress.viewer.facts import readable
from blindpress.viewer.health import Reading
from blindpress.viewer.pictures import Painter

SMALL_SIDE = 1600
_QUALITIES = (85, 75, 60, 45, 30, 15)


def restored(reading: Reading) -> tuple[str, bytes]:
    item = reading.item
    subject = restoration.MarkerSubject(
        key=item.archive.id or reading.opener.key.secret,
        file=item.file.id if item.file else pin_of(reading.index.header),
    )
    result = restoration.restored(reading.opener.open(reading.file), subject)
    return restoration.name_for(readable(item.name), result.format), b"".join(result.pieces)


def small_copy(reading: Reading, painter: Painter, frame: int) -> tuple[str, bytes]:
    """It is drawn as for the screen, so it has no tags: no place, no date and no camera."""
    data = painter.preview(reading, SMALL_SIDE, frame)
    most = reading.item.file.size if reading.item.file else len(data)
    if len(data) > most and painter.quick:
        for smaller in _smaller_forms(painter.exact(reading, None, frame, SMALL_SIDE)):
            data = min(data, smaller, key=len)
            if len(data) <= most:
                break
    stem = posixpath.splitext(reading.item.name)[0]
    return readable(f"{stem} (small){imagefiles.extension(imagefiles.format_of(data) or '')}"), data


def _smaller_forms(drawn: bytes) -> Iterator[bytes]:
    """The most faithful first."""
    from PIL import Image

    image = Image.open(io.BytesIO(drawn))
    profile = image.info.get("icc_profile")

    def saved(form: Image.Image, format: str, **options: int) -> bytes:
        form.save(file := io.BytesIO(), format, optimize=True, icc_profile=profile, **options)
        return file.getvalue()

    yield saved(image, "png")
    is_graphic = image.getcolors(256) is not None
    if is_graphic or image.mode == "RGBA":
        yield saved(image.quantize(len(image.getcolors(256) or range(256))), "png")
    if image.mode == "RGB":
        yield from (saved(image, "jpeg", quality=quality) for quality in _QUALITIES)
