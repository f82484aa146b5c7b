"""The images that a training run uses: a random sample of bounded size, read again whenever one is needed."""

import hashlib
import heapq
import os
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, overload

import numpy as np
from numpy.typing import NDArray

from blindpress import imagefiles
from blindpress.codec.samples import Samples, shape_of
from blindpress.errors import Error, ImageError, StoreError
from blindpress.format.shape import Shape
from blindpress.owner import sources
from blindpress.owner.encrypt import read_image_file
from blindpress.owner.preamble import Preamble

Image = NDArray[Any] | str | os.PathLike[str]

MOST_IMAGES = 2048
MOST_SAMPLES = 1 << 29  # in all the images together, unless that leaves fewer than FEWEST_IMAGES
FEWEST_IMAGES = 8
_MOST_CANDIDATES = 16 * MOST_IMAGES  # since some files are not images


@dataclass(frozen=True)
class UnreadImage:
    """An image that has not been read yet."""

    name: str
    read: Callable[[], imagefiles.Picture]
    held: int = 0  # the samples that it keeps in memory
    data: Callable[[], bytes] | None = None  # reads its file, if it has one
    repacked: bool = False  # a JPEG whose own coefficients `sealed` keeps, with no use for a model. `gather` sets it.


@dataclass(frozen=True)
class Corpus(Sequence[Samples]):
    sources: Sequence[UnreadImage]
    shapes: Sequence[Shape]

    def __len__(self) -> int:
        return len(self.sources)

    @overload
    def __getitem__(self, which: int) -> Samples: ...
    @overload
    def __getitem__(self, which: slice) -> "Corpus": ...
    def __getitem__(self, which: int | slice) -> "Samples | Corpus":
        if isinstance(which, slice):
            return Corpus(self.sources[which], self.shapes[which])
        source = self.sources[which]
        samples = source.read().samples
        if shape_of(samples) != self.shapes[which]:
            raise StoreError(f"{source.name} changed during training", "train again")
        return samples

    def family(self) -> "Corpus":
        """The images of the commonest shape."""
        [(shape, _)] = Counter(self.shapes).most_common(1)
        return self.only([n for n, its in enumerate(self.shapes) if its == shape])

    def only(self, numbers: Sequence[int]) -> "Corpus":
        return Corpus([self.sources[n] for n in numbers], [self.shapes[n] for n in numbers])


def file_source(name: str, open_file: Callable[[], BinaryIO]) -> UnreadImage:
    def data() -> bytes:
        try:
            with open_file() as file:
                return read_image_file(file)
        except OSError as error:
            raise StoreError(f"can't read {name}: {error.strerror}", "check the path") from None

    return UnreadImage(name, lambda: imagefiles.read(data()), data=data)


def _open(path: Path) -> BinaryIO:
    return path.open("rb")


def sources_of(given: Image | Iterable[Image]) -> Iterator[UnreadImage]:
    """An array of three dimensions is one image if the last is at most 4, and otherwise a stack of grey ones."""
    is_image = isinstance(given, np.ndarray) and (given.ndim < 3 or (given.ndim == 3 and given.shape[2] <= 4))
    alone = is_image or isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    for number, image in enumerate([given] if alone else given):  # type: ignore[arg-type]
        if not isinstance(image, str | os.PathLike):
            array = np.asarray(image)
            yield UnreadImage(f"image {number}", partial(imagefiles.from_array, array), array.size)
        elif not (root := Path(image)).exists():
            raise StoreError(f"{root} doesn't exist", "check the path")
        else:
            paths = sorted(filter(Path.is_file, root.rglob("*"))) if root.is_dir() else [root]
            yield from (file_source(str(path), partial(_open, path)) for path in paths)


def gather(
    sources: Iterable[UnreadImage], seed: int, skipped: Callable[[str, Error], None], progress: Callable[[float], None]
) -> Corpus:
    """Read sources in random order until there are enough. `skipped` is told of each that is no usable image.

    Copies count once: one that was learned from would make the gain on one that was set aside look far too large.
    """
    candidates = _shuffled_sample(sources, seed)
    kept, shapes, samples, reason = list[UnreadImage](), [], 0, "none was given"
    seen: set[tuple[Shape, bytes]] = set()
    for number, source in enumerate(candidates):
        progress(max(number / len(candidates), len(kept) / MOST_IMAGES))
        try:
            picture = source.read()
            image, repacked = picture.samples, not _uses_model(source, picture)
        except (ImageError, StoreError) as error:
            skipped(source.name, error)
            reason = f"{source.name}: {error}"
            continue
        shape, digest = shape_of(image), hashlib.sha256(np.ascontiguousarray(image).data).digest()
        if (shape, digest) not in seen:
            seen.add((shape, digest))
            kept.append(replace(source, repacked=repacked))
            shapes.append(shape)
        samples += image.size
        del image, picture  # before the next is read
        if len(kept) == MOST_IMAGES or (samples > MOST_SAMPLES and len(kept) >= FEWEST_IMAGES):
            break
    if not kept:
        raise ImageError(f"there is no image to train on ({reason})", "give image files, or arrays of integers")
    return Corpus(kept, shapes)


def _uses_model(source: UnreadImage, picture: imagefiles.Picture) -> bool:
    return sources.uses_model(sources.Source(picture, Preamble(), source.data and source.data()))


def _shuffled_sample(sources: Iterable[UnreadImage], seed: int) -> list[UnreadImage]:
    """Each source draws a lot, and the highest lots are kept, so a stream of any length takes bounded memory."""
    lots, held = random.Random(seed), 0
    heap: list[tuple[float, int, UnreadImage]] = []
    for number, source in enumerate(sources):
        heapq.heappush(heap, (lots.random(), number, source))
        held += source.held
        most = MOST_IMAGES if held else _MOST_CANDIDATES
        while len(heap) > most or (held > MOST_SAMPLES and len(heap) > FEWEST_IMAGES):
            held -= heapq.heappop(heap)[2].held
    return [source for *_, source in sorted(heap, reverse=True)]
