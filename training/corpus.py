"""The pictures that the built-in model learns from, and random views of them as the coder would see them."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from blindpress.codec.bitplane.learning import Example
from blindpress.codec.jpeg.syntax import repack
from blindpress.codec.jpeg.transform import Order, Transform
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture.canvas import Synthesis
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import planes, thumbnail
from blindpress.codec.stages.stage import Job
from blindpress.format.header import VERSION

Random = np.random.Generator

DEMO_PHOTOGRAPH = "skimage_coffee.png"  # The demo and the tests measure on it.
_HELD_OUT = 6  # One photograph in this many is never trained on, but used to choose settings.
_THUMBNAIL_STEP = 4  # at which the thumbnail of a 12-megapixel photograph typically ends


@dataclass(frozen=True)
class Case:
    """A picture of one tile."""

    pixels: np.ndarray  # (height, width, channels)
    jpeg: repack.Image | None = None  # if it takes the JPEG path
    large: bool = False  # whether it stands for a part of a picture that has a thumbnail

    def thumbnail(self, visual: bool) -> np.ndarray | None:
        if not self.large:
            return None
        interleaved, _ = thumbnail.coded_to(_THUMBNAIL_STEP, self.pixels[None], 255, visual, 1)
        return thumbnail.decode(interleaved.stream, shape_of(self.pixels[None]), 1)

    def prepared(self, visual: bool) -> tuple[Example, Synthesis]:
        """The coefficients, for files of any size, and what draws them."""
        height, width, _ = self.pixels.shape
        tile, means = (0, slice(0, height), slice(0, width)), self.thumbnail(visual)
        if self.jpeg:
            order = Order.best(VERSION, visual, self.jpeg.layout)
            transform = Transform(self.jpeg.layout, order, *tile[1:], None if means is None else means[0])
            field, values = transform.field, transform.values(self.jpeg.blocks)
            return Example(field, values, field.block_sizes, 2 * np.count_nonzero(values)), transform.synthesis()
        job = Job(builtin_model(), shape_of(self.pixels[None]), [], thumbnail=means, visual=visual)
        analysis = planes.analyse(job, self.pixels[None], tile, planes.weighting_for(job, visual))
        example = Example(planes.field_of(job, tile), analysis.values, analysis.block_sizes, height * width / 3)
        return example, planes.synthesis_of(job, tile, analysis.header, analysis.block_sizes)


class Corpus:
    """`train` holds clean photographs that were scaled down, and `camera/train` parts of cameras' own JPEGs."""

    def __init__(self, data: Path, held_out: bool = False) -> None:
        def part(paths: list[Path]) -> list[Path]:
            names = sorted({path.stem.removesuffix("_a").removesuffix("_b") for path in paths})[::_HELD_OUT]
            return [p for p in paths if (p.stem.removesuffix("_a").removesuffix("_b") in names) == held_out]

        clean = [path for path in sorted((data / "train").glob("*.png")) if path.name != DEMO_PHOTOGRAPH]
        self.clean = [np.asarray(Image.open(path).convert("RGB")) for path in part(clean)]
        self.files = [path.read_bytes() for path in part(sorted((data / "camera" / "train").glob("*.jpg")))]
        self.cameras = [jpeg_case(data) for data in self.files]

    @cached_property
    def phones(self) -> list[np.ndarray]:
        """The cameras' pictures as a phone would store them: reduced, to hide their blocks, and through HEVC."""
        pictures = []
        for n, case in enumerate(self.cameras):
            reduced, file = (
                Image.fromarray(case.pixels).resize([(1024, 896, 1152)[n % 3]] * 2, Image.LANCZOS),
                io.BytesIO(),
            )
            pillow_heif.from_pillow(reduced).save(file, quality=(42, 48, 54, 60)[n % 4], enc_params={"preset": "fast"})
            pictures.append(np.array(pillow_heif.open_heif(file)))
        return pictures

    def pixels(self, random: Random, side: int, from_cameras: float, grey: float = 0.05) -> Case:
        """A view for the pixel path. These shares are from cameras, and are grey."""
        large = random.random() < from_cameras
        if large:
            n = random.integers(len(self.cameras))
            view = _view(self.phones[n] if random.random() < 0.7 else self.cameras[n].pixels, side, random)
        else:
            view = _with_flaws(_view(self.clean[random.integers(len(self.clean))], side, random), random)
        if random.random() < grey:
            view = np.asarray(Image.fromarray(view).convert("L"))[..., None]
        return Case(np.ascontiguousarray(view), large=large and random.random() < 0.8)

    def jpeg(self, random: Random, side: int) -> Case:
        """A view for the JPEG path: of a camera's own file, or of a picture that a program has saved."""
        if random.random() < 0.4:
            case, file = self.pixels(random, side, from_cameras=0.5), io.BytesIO()
            options = {"quality": int(random.integers(75, 98)), "subsampling": int(random.choice([0, 1, 2, 2, 2]))}
            Image.fromarray(case.pixels.squeeze()).save(file, "JPEG", **options)
            return jpeg_case(file.getvalue(), case.large)
        whole = self.cameras[random.integers(len(self.cameras))]
        top, left = 32 * random.integers((np.array(whole.pixels.shape[:2]) - side) // 32 + 1)
        rows, columns, order = slice(top, top + side), slice(left, left + side), Order(VERSION)
        cropped = Transform(whole.jpeg.layout, order, rows, columns)
        part = repack.Image(cropped.layout, np.empty((cropped.layout.frame.starts[-1], 64), np.int16))
        Transform(part.layout, order, slice(0, side), slice(0, side)).restore(
            cropped.values(whole.jpeg.blocks), part.blocks
        )
        return Case(np.ascontiguousarray(whole.pixels[rows, columns]), part, random.random() < 0.85)

    def synthetic(self, random: Random, side: int) -> Case:
        """Text, shapes and patterns, on a photograph or a plain ground."""
        picture = Image.fromarray(self.pixels(random, side, 0, 0).pixels)
        pen = ImageDraw.Draw(picture)
        for n in range(random.integers(4, 40)):
            (x, y), (width, height) = random.integers(side, size=2), random.integers(4, side // 2, size=2)
            ink = tuple(random.integers(256, size=3) if random.random() < 0.5 else [random.integers(256)] * 3)
            shape = random.integers(5) if n or random.random() < 0.4 else -1
            if shape <= 0:
                pen.rectangle((0, 0, side, side) if shape else (x, y, x + width, y + height), ink)
            elif shape == 1:
                pen.ellipse((x, y, x + width, y + height), None, ink, int(random.integers(1, 4)))
            elif shape == 2:
                pitch = random.integers(1, 5)
                mask = (np.arange(height // 3 + 1)[:, None] // pitch + np.arange(width) // pitch) % 2 == 0
                pen.bitmap((x, y), Image.fromarray(mask), ink)
            else:
                lines = ["".join(map(chr, random.integers(32, 123, 40))) for _ in range(random.integers(1, 9))]
                pen.text((x - side // 4, y), "\n".join(lines), ink, font_size=int(random.integers(9, 30)))
        return Case(np.asarray(picture))


def jpeg_case(data: bytes, large: bool = True) -> Case:
    pixels = np.atleast_3d(np.asarray(Image.open(io.BytesIO(data))))
    return Case(pixels, repack.take_apart(data, pixels.size, b"")[0][0], large)


def _view(pixels: np.ndarray, side: int, random: Random) -> np.ndarray:
    """A random crop, turned and mirrored."""
    side = min(side, *pixels.shape[:2]) // 32 * 32
    top, left = random.integers(np.array(pixels.shape[:2]) - side + 1)
    view = np.rot90(pixels[top : top + side, left : left + side][:: random.choice([1, -1])], random.integers(4))
    return np.ascontiguousarray(view)


def _with_flaws(view: np.ndarray, random: Random) -> np.ndarray:
    """Scaling down has hidden the cameras' flaws, so some views get them back."""
    view = view[..., :: random.choice([1, 1, 1, -1])].astype(np.float32)
    luma = view @ np.float32([[0.25], [0.5], [0.25]])
    if random.random() < 0.35:  # colour at half the resolution
        view = luma + gaussian_filter(view - luma, (0.9, 0.9, 0))
    if random.random() < 0.25:
        view += random.normal(0, random.uniform(1, 4), luma.shape)
    return np.rint(view).clip(0, 255).astype(np.uint8)
