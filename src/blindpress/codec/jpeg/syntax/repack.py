"""Taking a JPEG file apart into coefficients and reconstruction data, and putting it together again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from blindpress.codec.jpeg.syntax.choices import ScanChoices
from blindpress.codec.jpeg.syntax.edits import Edit, edited, growth, undoing
from blindpress.codec.jpeg.syntax.frame import Blocks, Layout, require
from blindpress.codec.jpeg.syntax.markers import START, Walk
from blindpress.codec.jpeg.syntax.outline import outline_of
from blindpress.codec.jpeg.syntax.reconstruction import MOST_BYTES, MOST_IMAGES, Reconstruction
from blindpress.codec.jpeg.syntax.scan_reader import read_scan
from blindpress.codec.jpeg.syntax.scan_writer import write_scan
from blindpress.errors import ImageError
from blindpress.format.wire import Buffer

_NEXT_IMAGE = START + b"\xff"


@dataclass(frozen=True)
class Image:
    layout: Layout
    blocks: Blocks = field(repr=False)


@dataclass(frozen=True)
class _Found:
    image: Image
    choices: list[ScanChoices]
    repairs: list[Edit]  # make the image a regular one
    to_skeleton: list[Edit]  # do that, and take its scans' coded data out
    end: int


def is_usual(data: bytes) -> bool:
    """Whether its first scan is of a kind that can be repacked: not arithmetic-coded, lossless or deep."""
    with suppress(ImageError):
        return any(Walk(outline_of(data, 0).repaired(data)).scans())
    return False


def take_apart(data: bytes, pixels: int, known: bytes) -> tuple[list[Image], bytes]:
    """The images in a file, none of more than `pixels`, and its reconstruction data. A reader will have `known`.

    Raises ImageError unless `put_together` gives `data` back from them.
    """
    require(len(data) <= MOST_BYTES, "it is too large")
    found = [_read_image(data, 0, pixels)]
    with suppress(ImageError):  # What is appended and can't be repacked is kept as bytes.
        while len(found) < MOST_IMAGES and (start := data.find(_NEXT_IMAGE, found[-1].end)) >= 0:
            found.append(_read_image(data, start, pixels))
    if len(found) > 1:
        with suppress(ImageError):
            return _checked(data, found, known)
    return _checked(data, found[:1], known)


def put_together(
    shown: list[Image], stored: Buffer, known: bytes, size: int, appended: Callable[[Layout], Blocks]
) -> bytes:
    """The file, of `size` bytes. `appended` gives the coefficients of each image after those `shown`."""
    reconstruction = Reconstruction.from_bytes(stored, known, shown[0].layout.to_bytes(), size)
    require(len(shown) <= reconstruction.images, "it has too few images")
    regular = len(reconstruction.skeleton) + sum(choices.size for choices in reconstruction.choices)
    require(regular + growth(reconstruction.edits) == size and regular <= MOST_BYTES, "its size is wrong")
    coded, choices, start = list[Edit](), reconstruction.choices[::-1], 0
    for number in range(reconstruction.images):
        walk = Walk(reconstruction.skeleton, start)
        scans = list(walk.scans())
        layout = walk.layout()
        require(len(scans) <= len(choices), "it has too many scans")
        require(layout.frame.pixels <= shown[0].layout.frame.pixels, "an image is larger than the first")
        image = shown[number] if number < len(shown) else Image(layout, appended(layout))
        require(image.layout == layout, "its markers don't match its coefficients")
        coded += [Edit(scan.start, scan.start, write_scan(scan, choices.pop(), image.blocks)) for scan in scans]
        start = reconstruction.skeleton.find(_NEXT_IMAGE, walk.end)
    require(not choices, "it has too few scans")
    return edited(edited(reconstruction.skeleton, coded), reconstruction.edits)


def _read_image(data: bytes, start: int, pixels: int) -> _Found:
    outline = outline_of(data, start)
    repaired = outline.repaired(data)
    walk, all_choices, all_strays, cuts = Walk(repaired, start), list[ScanChoices](), list[Edit](), list[Edit]()
    for scan in walk.scans():
        if not cuts:
            require(scan.frame.pixels <= pixels, "it is larger than its picture")
            blocks = np.zeros((scan.frame.starts[-1], 64), np.int16)
        choices, strays = read_scan(scan, repaired, blocks)
        all_choices.append(choices)
        all_strays += strays
        cuts.append(Edit(scan.start, scan.start + choices.size - growth(strays)))
    image = Image(walk.layout(), blocks)
    return _Found(image, all_choices, sorted(outline.repairs + all_strays), sorted(outline.repairs + cuts), outline.end)


def _checked(data: bytes, found: list[_Found], known: bytes) -> tuple[list[Image], bytes]:
    images = [each.image for each in found]
    skeleton = edited(data, (edit for each in found for edit in each.to_skeleton))
    edits = undoing(data, (edit for each in found for edit in each.repairs))
    walk = Walk(skeleton)
    next(walk.scans())  # The metadata comes before the first scan.
    reconstruction = Reconstruction(
        len(images), skeleton, [choices for each in found for choices in each.choices], edits
    )
    stored = reconstruction.to_bytes(walk.notes, known, images[0].layout.to_bytes())
    later = iter(images[1:])
    again = put_together(images[:1], stored, known, len(data), lambda _: next(later).blocks)
    require(again == data, "it doesn't come back exactly")
    return images, stored
