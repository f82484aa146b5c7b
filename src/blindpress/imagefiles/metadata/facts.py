"""What a gallery says of a picture, from its sealed metadata. The texts are the file's own, and are not escaped."""

import re
from contextlib import suppress
from dataclasses import dataclass
from xml.parsers import expat

from blindpress.imagefiles.metadata import chunks, exif, ifd, iptc, tiff_tags
from blindpress.imagefiles.metadata.pages import decode

_MAKE, _MODEL, _LENS = 271, 272, 42036
_SECONDS, _F_NUMBER, _ISO, _FOCAL_LENGTH = 33434, 33437, 34855, 37386
_DESCRIPTION, _TITLE = (f"http://purl.org/dc/elements/1.1/ {name}" for name in ("description", "title"))
_IPTC_CAPTION = (2, 120)
_LONGEST_TEXT = 2000  # characters, as in IPTC
# What cameras and programs put where a description belongs.
_NO_CAPTION = re.compile(r"[A-Z ]*DIGITAL CAMERA|SONY DSC|default|Untitled|\{\"shape\".*|shape=.*|ImageJ=.*|<.*")


@dataclass(frozen=True)
class PictureFacts:
    width: int  # of the first frame, upright
    height: int
    frames: int
    camera: str = ""  # "Canon EOS 450D"
    lens: str = ""
    exposure: str = ""  # "1/125 s, f/2.8, ISO 100, 35 mm"
    caption: str = ""


def facts_of(metadata: bytes, dimensions: tuple[int, ...]) -> PictureFacts:
    """`dimensions` are those of the stored block."""
    page = chunks.lifted(decode(metadata, dimensions).pages[0])
    first = exif.parsed(page.exif)[0]
    tags = first | ifd.children(first, ifd.EXIF)
    make, model, lens, description = (
        _text(_bytes(tags, code)) for code in (_MAKE, _MODEL, _LENS, tiff_tags.DESCRIPTION)
    )
    names_maker = model.lower().startswith(make.lower().partition(" ")[0])
    packet, records = (getattr(page, name) or _bytes(tags, tiff_tags.FIELDS[name][0]) for name in ("xmp", "iptc"))
    in_xmp = _xmp_texts(packet)
    captions = [in_xmp.get(_DESCRIPTION, b""), next((v for k, v in iptc.datasets(records) if k == _IPTC_CAPTION), b"")]
    captions += [
        description.encode(),
        chunks.text(page, b"Description"),
        in_xmp.get(_TITLE, b""),
        chunks.text(page, b"Title"),
    ]
    caption = next((text for text in map(_text, captions) if text and not _NO_CAPTION.fullmatch(text)), "")
    height, width = page.upright_size
    camera = model if names_maker else f"{make} {model}".strip()
    return PictureFacts(width, height, dimensions[0], camera, lens, _exposure(tags), caption)


def _exposure(tags: ifd.Directory) -> str:
    seconds, aperture, length = (_ratio(tags, code) for code in (_SECONDS, _F_NUMBER, _FOCAL_LENGTH))
    parts = [
        seconds and (f"1/{1 / seconds:.0f} s" if seconds < 0.3 else f"{round(seconds, 1):g} s"),
        aperture and f"f/{round(aperture, 1):g}",
        (speed := ifd.number(tags, _ISO)) and f"ISO {speed}",
        length and f"{round(length, 1):g} mm",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def _ratio(tags: ifd.Directory, code: int) -> float:
    tag = tags.get(code)
    is_sound = tag and tag.kind in (ifd.RATIONAL, ifd.SIGNED_RATIONAL) and tag.values.size and tag.values[:2].min() > 0
    return float(tag.values[0] / tag.values[1]) if tag and is_sound else 0


def _bytes(tags: ifd.Directory, code: int) -> bytes:
    return tags[code].values.tobytes() if code in tags else b""


def _text(data: bytes | memoryview) -> str:
    """One printable line. Files hold UTF-8 or Latin-1, and seldom say which."""
    stored = bytes(data).partition(b"\0")[0]
    try:
        text = stored.decode()
    except UnicodeDecodeError:
        text = stored.decode("latin-1")
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text[:_LONGEST_TEXT]).split())


def _xmp_texts(packet: bytes) -> dict[str, bytes]:
    """The description and the title, in the first language that they are given in."""
    found: dict[str, bytes] = {}
    inside: list[str] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        inside.append(name)
        found.update({key: attributes[key].encode() for key in (_DESCRIPTION, _TITLE) if key in attributes})

    def text(data: str) -> None:
        for name in {_DESCRIPTION, _TITLE}.intersection(inside[-3:]) if data.strip() else ():
            found.setdefault(name, data.encode())

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = (
        start,
        lambda _: inside.pop(),
        text,
    )
    with suppress(expat.ExpatError, LookupError, ValueError):  # Other bytes often follow a packet.
        parser.Parse(packet, True)
    return found
