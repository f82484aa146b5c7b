"""Taking a JPEG file apart into coefficients and a recipe, and putting it together again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from blindpress.codec.jpeg.frame import Blocks, Layout, require
from blindpress.codec.jpeg.habits import Habits
from blindpress.codec.jpeg.markers import START, Walk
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
    scans: list[tuple[int, Habits]]  # where each one's coded data starts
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
    require(len(recipe.skeleton) + sum(habits.size for habits in recipe.habits) == size, "its size is wrong")
    pieces, habits, done, start = [], recipe.habits[::-1], 0, 0
    for number in range(recipe.images):
        walk = Walk(recipe.skeleton, start)
        scans = [(walk.position, scan) for scan in walk.scans()]
        layout = walk.layout()
        require(len(scans) <= len(habits), "it has too many scans")
        require(layout.frame.pixels <= shown[0].layout.frame.pixels, "an image is larger than the first")
        image = shown[number] if number < len(shown) else Image(layout, appended(layout))
        require(image.layout == layout, "its markers don't match its coefficients")
        for position, scan in scans:
            pieces += [recipe.skeleton[done:position], write_scan(scan, habits.pop(), image.blocks)]
            done = position
        start = recipe.skeleton.find(_NEXT_IMAGE, walk.position)
    require(not habits, "it has too few scans")
    return b"".join([*pieces, recipe.skeleton[done:]])


def _read_image(data: bytes, start: int, pixels: int) -> _Found:
    walk, scans = Walk(data, start), list[tuple[int, Habits]]()
    for scan in walk.scans():
        if not scans:
            require(scan.frame.pixels <= pixels, "it is larger than its picture")
            blocks = np.zeros((scan.frame.starts[-1], 64), np.int16)
        habits = read_scan(scan, data, walk.position, blocks)
        scans.append((walk.position, habits))
        walk.position += habits.size
    return _Found(Image(walk.layout(), blocks), scans, walk.position)


def _checked(data: bytes, found: list[_Found], known: bytes) -> tuple[list[Image], bytes]:
    images, scans = [each.image for each in found], [scan for each in found for scan in each.scans]
    ends = [0, *(start + habits.size for start, habits in scans)]
    skeleton = b"".join(
        data[end:start] for end, start in zip(ends, [*(start for start, _ in scans), None], strict=True)
    )
    walk = Walk(skeleton)
    next(walk.scans())  # The metadata comes before the first scan.
    recipe = Recipe(len(images), skeleton, [habits for _, habits in scans])
    stored = recipe.to_bytes(walk.notes, known, images[0].layout.to_bytes())
    later = iter(images[1:])
    again = put_together(images[:1], stored, known, len(data), lambda _: next(later).blocks)
    require(again == data, "it doesn't come back exactly")
    return images, stored
