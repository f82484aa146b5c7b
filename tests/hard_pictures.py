"""Pictures whose quality is hard to judge. Each kind is made from a photograph, or only takes its size."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

Random = np.random.Generator


def stars(photograph: np.ndarray, random: Random) -> np.ndarray:
    height, width, _ = photograph.shape
    count = int(height * width / random.uniform(100, 3000))
    light = np.zeros((height, width, 3))
    brightness = random.pareto(1.2, (count, 1)) * random.uniform(30, 150) * random.uniform(0.7, 1, (count, 3))
    light[random.integers(height, size=count), random.integers(width, size=count)] = brightness
    blur = random.uniform(0.4, 1.1)
    sky = random.uniform(2, 25) * random.uniform(0.6, 1.3, 3) * (1 + np.arange(height)[:, None, None] / height)
    return _noisy(sky + gaussian_filter(light, (blur, blur, 0)), random.uniform(0, 4), random)


def night(photograph: np.ndarray, random: Random) -> np.ndarray:
    """Underexposed, with lamps where the photograph is brightest."""
    lamps = photograph.mean(2, keepdims=True) > np.quantile(photograph.mean(2), 0.995)
    glow = gaussian_filter(lamps * np.array([400.0, 300, 150]), (1.5, 1.5, 0))
    return _noisy(photograph * random.uniform(0.05, 0.25) + glow, random.uniform(0, 4), random)


def coloured_light(photograph: np.ndarray, random: Random) -> np.ndarray:
    colours = [(1, 0.08, 0.05), (0.05, 0.1, 1), (0.1, 1, 0.15), (0.9, 0.05, 0.9), (1, 0.5, 0.02)]
    return _noisy(photograph * random.choice(colours) * random.uniform(0.5, 1.1), random.uniform(0, 2), random)


def fog(photograph: np.ndarray, random: Random) -> np.ndarray:
    contrast = random.uniform(0.05, 0.25)
    return _noisy(photograph * contrast + (1 - contrast) * random.uniform(110, 230), random.uniform(0, 1.5), random)


def text(photograph: np.ndarray, random: Random) -> np.ndarray:
    """A page or a terminal, which may be nearly empty."""
    height, width, _ = photograph.shape
    paper, inks = [
        ("white", ["black"]),
        ("#1e1e28", ["#d0d0d0", "#50fa7b", "#ff5555", "#6272a4"]),
        ("#f4ecd8", ["#8a8a8a", "#0645ad", "#c00000"]),
    ][random.integers(3)]
    page = Image.new("RGB", (width, height), paper)
    size = int(random.integers(9, 22))
    for top in range(8, int(height * random.uniform(0.1, 1)), size * 3 // 2):
        line = "".join(random.choice(list("etaoinshrdlucmfwyp0123ETA    "), random.integers(10, 2 * width // size)))
        ImageDraw.Draw(page).text((8, top), line, random.choice(inks), font_size=size)
    return np.asarray(page)


def chart(photograph: np.ndarray, random: Random) -> np.ndarray:
    height, width, _ = photograph.shape
    page = Image.new("RGB", (width, height), random.choice(["white", "white", "#111111"]))
    pen = ImageDraw.Draw(page)
    for y in range(20, height, 40):
        pen.line((36, y, width, y), "#bbbbbb")
        pen.text((4, y - 5), str(height - y), "#777777")
    for x in range(40, width if random.random() < 0.5 else 0, 44):
        pen.rectangle((x, random.integers(height // 2, height - 20), x + 28, height - 20), _any_colour(random))
    for _ in range(random.integers(1, 6)):
        xs = np.arange(36, width, 6)
        ys = height * random.random() + random.normal(0, 8, len(xs)).cumsum()
        pen.line(np.column_stack([xs, ys]).ravel().tolist(), _any_colour(random), int(random.integers(1, 3)))
    return np.asarray(page)


def small_grey(photograph: np.ndarray, random: Random) -> np.ndarray:
    size = random.integers(64, 257, 2).tolist()
    grey = np.asarray(Image.fromarray(photograph).convert("L").resize(size, Image.LANCZOS))
    return _noisy(grey * random.choice([0.1, 0.25, 0.5, 1]), random.uniform(0, 2), random)


KINDS: Sequence[Callable[[np.ndarray, Random], np.ndarray]] = stars, night, coloured_light, fog, text, chart, small_grey


def _noisy(levels: np.ndarray, deviation: float, random: Random) -> np.ndarray:
    return np.rint(levels + random.normal(0, deviation, levels.shape)).clip(0, 255).astype(np.uint8)


def _any_colour(random: Random) -> tuple[int, ...]:
    return tuple(random.integers(256, size=3).tolist())


def as_jpeg(pixels: np.ndarray, random: Random) -> tuple[np.ndarray, bytes]:
    """What the file decodes to, and the file."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(
        file, "JPEG", quality=int(random.integers(80, 97)), subsampling=random.choice([0, 2, 2]).item()
    )
    return np.asarray(Image.open(file)), file.getvalue()
