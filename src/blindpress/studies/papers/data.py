"""The papers' images, which the user supplies."""

from pathlib import Path

import numpy as np

from blindpress import imagefiles
from blindpress.errors import Error, ImageError, MissingError
from blindpress.sparse.arrays import Array

WHERE = "docs/papers.md says where to get the images, and how to lay them out"


def read_grey(path: Path, side: int) -> Array:
    """An image that is a whole number of patches of this `side`."""
    try:
        samples = imagefiles.read(path.read_bytes()).samples
    except OSError as error:
        raise MissingError(f"can't read {path}: {error.strerror}", WHERE) from None
    except Error as error:
        raise ImageError(f"{path}: {error}", WHERE) from None
    frames, height, width, channels = samples.shape
    if samples.dtype != np.uint8 or frames * channels != 1 or height % side or width % side:
        raise ImageError(f"{path} is not an 8-bit grey image with sides that {side} divides", WHERE)
    return samples[0, ..., 0]


def read_stack(folder: Path, side: int) -> Array:
    """All the PNG or PGM files in a folder, in order of name."""
    pictures = [read_grey(path, side) for path in sorted(folder.glob("*")) if path.suffix in (".png", ".pgm")]
    if not pictures:
        raise MissingError(f"there is no PNG or PGM image in {folder}", WHERE)
    if len({picture.shape for picture in pictures}) > 1:
        raise ImageError(f"the images in {folder} differ in size", WHERE)
    return np.stack(pictures)
