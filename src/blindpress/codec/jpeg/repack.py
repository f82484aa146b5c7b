"""Taking a JPEG file apart into coefficients and a recipe, and putting it together again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from blindpress.codec.jpeg.edits import Edit, edited, growth, undoing
from blindpress.codec.jpeg.frame import Blocks, Layout, require
from blindpress.codec.jpeg.habits import Habits
from blindpress.codec.jpeg.markers import START, Walk
from blindpress.codec.jpeg.outline import outline_of
from blindpress.codec.jpeg.recipe import MOST_BYTES, MOST_IMAGES, Recipe
from blindpress.codec.jpeg.scan_reader import read_scan
from blindpress.codec.jpeg.scan_writer import write_scan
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
    habits: list[Habits]
    repairs: list[Edit]  # make the image a regular one
    to_skeleton: list[Edit]  # do that, and take its scans' coded data out
    end: int


def take_apart(data: bytes, pixels: int, known: bytes) -> tuple[list[Image], bytes]:
    """The images in a file, none of more than `pixels`, and the stored recipe. `known` is what the reader will have.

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
    recipe = Recipe.from_bytes(stored, known, shown[0].layout.to_bytes(), size)
    require(len(shown) <= recipe.images, "it has too few images")
    regular = len(recipe.skeleton) + sum(habits.size for habits in recipe.habits)
    require(regular + growth(recipe.edits) == size and regular <= MOST_BYTES, "its size is wrong")
    coded, habits, start = list[Edit](), recipe.habits[::-1], 0
    for number in range(recipe.images):
        walk = Walk(recipe.skeleton, start)
        scans = list(walk.scans())
        layout = walk.layout()
        require(len(scans) <= len(habits), "it has too many scans")
        require(layout.frame.pixels <= shown[0].layout.frame.pixels, "an image is larger than the first")
        image = shown[number] if number < len(shown) else Image(layout, appended(layout))
        require(image.layout == layout, "its markers don't match its coefficients")
        coded += [Edit(scan.start, scan.start, write_scan(scan, habits.pop(), image.blocks)) for scan in scans]
        start = recipe.skeleton.find(_NEXT_IMAGE, walk.end)
    require(not habits, "it has too few scans")
    return edited(edited(recipe.skeleton, coded), recipe.edits)


def _read_image(data: bytes, start: int, pixels: int) -> _Found:
    outline = outline_of(data, start)
    repaired = outline.repaired(data)
    walk, all_habits, all_strays, cuts = Walk(repaired, start), list[Habits](), list[Edit](), list[Edit]()
    for scan in walk.scans():
        if not cuts:
            require(scan.frame.pixels <= pixels, "it is larger than its picture")
            blocks = np.zeros((scan.frame.starts[-1], 64), np.int16)
        habits, strays = read_scan(scan, repaired, blocks)
        all_habits.append(habits)
        all_strays += strays
        cuts.append(Edit(scan.start, scan.start + habits.size - growth(strays)))
    image = Image(walk.layout(), blocks)
    return _Found(image, all_habits, sorted(outline.repairs + all_strays), sorted(outline.repairs + cuts), outline.end)


def _checked(data: bytes, found: list[_Found], known: bytes) -> tuple[list[Image], bytes]:
    images = [each.image for each in found]
    skeleton = edited(data, (edit for each in found for edit in each.to_skeleton))
    edits = undoing(data, (edit for each in found for edit in each.repairs))
    walk = Walk(skeleton)
    next(walk.scans())  # The metadata comes before the first scan.
    recipe = Recipe(len(images), skeleton, [habits for each in found for habits in each.habits], edits)
    stored = recipe.to_bytes(walk.notes, known, images[0].layout.to_bytes())
    later = iter(images[1:])
    again = put_together(images[:1], stored, known, len(data), lambda _: next(later).blocks)
    require(again == data, "it doesn't come back exactly")
    return images, stored
