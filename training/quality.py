"""Fits the estimate of quality to true SSIMULACRA2 scores, of shrunk pictures and of their previews."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import numpy as np
import torch
from PIL import Image

from blindpress.codec.jpeg import stream
from blindpress.codec.layering import Request
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture import estimating
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import chain, thumbnail
from blindpress.codec.stages.stage import Job
from blindpress.codec.view import View
from blindpress.format.header import VERSION
from blindpress.format.marks import HEADROOM
from training.corpus import Corpus, Random
from training.ssimulacra import Judge

SETS = ("quality",)
_UNITS = 32
_DECAY = 2e-4
_NEAR_PREVIEWS = 69  # the score around which previews are sampled most


def pictures(corpus: Corpus, random: Random) -> Iterator[tuple[np.ndarray, bytes | None]]:
    """Pixels, and the JPEG file that they come from if they take that path."""

    def sometimes_saved(pixels: np.ndarray, share: float) -> tuple[np.ndarray, bytes | None]:
        if random.random() > share:
            return pixels, None
        options = {"quality": int(random.integers(78, 97)), "subsampling": int(random.choice([0, 1, 2, 2, 2]))}
        Image.fromarray(pixels.squeeze()).save(file := io.BytesIO(), "JPEG", **options)
        return np.atleast_3d(np.asarray(Image.open(file))), file.getvalue()

    for n in range(5 * len(corpus.clean) // 2):
        side = int(random.choice([160, 256, 384, 512, 512, 512]))
        case = corpus.synthetic(random, 512) if n % 16 == 0 else corpus.pixels(random, side, 0.2, grey=0.15)
        yield sometimes_saved(case.pixels[: len(case.pixels) * random.choice([3, 4]) // 4], 0.2)
    yield from ((case.pixels, data) for case, data in zip(corpus.cameras, corpus.files, strict=True))
    yield from ((np.ascontiguousarray(pixels), None) for pixels in corpus.phones)
    for _ in range(5 * len(corpus.cameras) // 2):
        yield sometimes_saved(_sometimes_faint(_mosaic(corpus, random), random), 0.5)


def _mosaic(corpus: Corpus, random: Random) -> np.ndarray:
    """It stands for a whole photograph, which has a thumbnail."""
    family, side = (corpus.phones, 896) if random.random() < 0.7 else ([c.pixels for c in corpus.cameras], 1280)
    few = [family[n][:side, :side] for n in random.integers(len(family), size=random.integers(1, 4))]
    rows = [[np.rot90(few[random.integers(len(few))], random.integers(4)) for _ in range(3)] for _ in range(2)]
    return np.vstack([np.hstack(row) for row in rows])


def _sometimes_faint(pixels: np.ndarray, random: Random) -> np.ndarray:
    """As at night, or in haze: the training photographs were chosen for their detail."""
    if random.random() < 0.7:
        return pixels
    contrast = random.uniform(0.15, 0.6)
    return (
        pixels * np.float32(contrast) + np.float32(random.choice([0, 255 * (1 - contrast) * random.random()]))
    ).astype(np.uint8)


def samples_of(pixels: np.ndarray, data: bytes | None, random: Random) -> Iterator[np.ndarray]:
    """Rows of the estimator's inputs, each with its true score."""
    samples, request = (
        np.ascontiguousarray(pixels)[None],
        Request(255, random.random() < (0.75, 0.2)[pixels.shape[2] < 3]),
    )
    with mock.patch.object(estimating, "estimate", wraps=estimating.estimate) as spy:
        limited = Request(255, request.visual, limit=samples.size // samples.shape[3] // 2)
        coded = stream.encode(data, samples, b"", request) if data else chain.encode(samples, builtin_model(), limited)
    statistics, lengths, shape, traits = spy.call_args.args  # The last call is the picture's, after any thumbnail's.
    features, longer = estimating.features_at(statistics, lengths, 1)[0], max(pixels.shape)
    points = np.array(coded.points[: len(features)])

    def decoded(number: int, side: int) -> np.ndarray:
        content = coded.head + coded.stream[: points[number]]
        view = View(side=side, leeway=coded.assessments[number].error * (10 ** (HEADROOM / 40) - 1) ** 2)
        if data:
            return stream.decode(content, shape, VERSION, view, 1)[0]
        return chain.decode(Job(builtin_model(), shape_of(samples), [], view=view), content, whole=False)[0]

    sides = [longer] * (longer < 2560 or random.random() < 0.4)
    sides += [int(200 * (longer / 200) ** random.random()) for _ in range(1 + 3 * (longer >= 2560)) if longer > 256]
    for side in sides:
        inputs = estimating.inputs_for(features, shape, traits, np.array([longer / side]))[: len(points), 0]
        yield from _scored(pixels, side, inputs, partial(decoded, side=side), random)


def thumbnail_samples(corpus: Corpus, random: Random) -> Iterator[np.ndarray]:
    """The same, for thumbnails. A photograph that was scaled down stands for the means of a large one."""
    for n in range(5 * len(corpus.clean)):
        view = corpus.pixels(random, random.choice([384, 416, 512, 512]), 0, grey=0.08).pixels if n % 4 else None
        if view is None:
            pixels = large = _sometimes_faint(_mosaic(corpus, random), random)
        else:
            pixels = _sometimes_faint(
                view[: round(len(view) * random.choice([9 / 16, 2 / 3, 3 / 4, 3 / 4, 1]))], random
            )
            large = pixels.repeat(8, 0).repeat(8, 1)
        yield from _thumbnail_rows(pixels, large[None], random.random() < 0.8, random)


def _thumbnail_rows(pixels: np.ndarray, samples: np.ndarray, visual: bool, random: Random) -> Iterator[np.ndarray]:
    shape, (coded, statistics) = shape_of(samples), thumbnail.coded_to(0.7, samples, 255, visual, 1)
    points = np.ceil(np.geomspace(0.02, 1, 40) * len(coded.stream)).astype(int).tolist()
    features = estimating.features_at(statistics, coded.shares(points).T, 1)[0]
    traits, reduction = estimating.Traits(False, visual, thumbnail=True), shape.width / 8 / thumbnail.SIDE
    inputs = estimating.inputs_for(features, shape.reduced(8), traits, np.array([reduction]))[:, 0]

    def decoded(number: int) -> np.ndarray:
        return thumbnail.as_samples(thumbnail.decode(coded.stream[: points[number]], shape, 1), shape)[0]

    return _scored(pixels, thumbnail.SIDE, inputs, decoded, random)


def _scored(
    pixels: np.ndarray, side: int, inputs: np.ndarray, decoded: Callable[[int], np.ndarray], random: Random
) -> Iterator[np.ndarray]:
    """Some rows of `inputs`, with scores all over the range: an estimate is also asked for where they are poor."""
    longer, known = max(pixels.shape), dict[int, float]()
    size = [round(length * side / longer) for length in pixels.shape[1::-1]]
    judge = Judge(_resized(pixels, size, pixels.shape))
    near_target = [] if side == longer else [*random.normal(_NEAR_PREVIEWS, 4, 2)]
    for score in [*random.uniform(10, 92, 5 - len(near_target)), *near_target]:
        tried = sorted(known)  # Each try aims at its score by what the earlier ones gave.
        scores = [-30, *np.maximum.accumulate([known[n] for n in tried]), 100]
        if (number := round(np.interp(score, scores, [0, *tried, len(inputs) - 1]))) not in known:
            known[number] = judge(_resized(decoded(number), size, pixels.shape))
            yield np.append(inputs[number], known[number])


def _resized(pixels: np.ndarray, size: list[int], full: tuple[int, ...]) -> np.ndarray:
    scale = round(full[1] / pixels.shape[1])
    box = 0, 0, full[1] / scale, full[0] / scale
    return np.asarray(Image.fromarray(pixels.squeeze()).resize(size, Image.LANCZOS, box))


def gather(corpus: Corpus) -> np.ndarray:
    random = np.random.default_rng(0)
    rows = [row for picture in pictures(corpus, random) for row in samples_of(*picture, random)]
    return np.array([*rows, *thumbnail_samples(corpus, random)], np.float32)


def fit(rows: np.ndarray) -> estimating.Estimator:
    """By L-BFGS. A score that is too high does more harm than one that is too low."""
    rows = rows[(rows[:, -1] > -40) & (rows[:, -1] < 97)]
    centre, spread = rows[:, :-1].mean(0), rows[:, :-1].std(0).clip(0.5)
    inputs, scores = torch.from_numpy((rows[:, :-1] - centre) / spread), torch.from_numpy(rows[:, -1])
    torch.manual_seed(0)
    hidden, output = torch.nn.Linear(inputs.shape[1], _UNITS), torch.nn.Linear(_UNITS, 1)
    optimiser = torch.optim.LBFGS(
        [*hidden.parameters(), *output.parameters()], max_iter=1500, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        misses = (100 - (output(hidden(inputs).tanh())[:, 0] + 3.5).exp() - scores) / (105 - scores)
        total = (misses.square() * (1 + 0.5 * (misses > 0))).mean()
        total = total + _DECAY * (hidden.weight.square().sum() + output.weight.square().sum())
        total.backward()
        return total

    optimiser.step(loss)
    weights, biases = hidden.weight.detach().numpy().T / spread[:, None], hidden.bias.detach().numpy()
    last = np.append(output.weight.detach().numpy(), output.bias.item() + 3.5)
    return estimating.Estimator(np.vstack([weights, biases - centre @ weights]), last.astype(np.float32))


def learn(corpus: Corpus, name: str) -> dict[str, np.ndarray]:
    return {f"{name}.{part}": array for part, array in fit(gather(corpus))._asdict().items()}
