"""Learns the post filters: one for PSNR, and one for the eye on each path.

The networks run and learn through kernels of our own, which are some three times as fast on their sparse taps as
PyTorch. That only gives the gradient of SSIMULACRA2.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from blindpress.codec.bitplane import scan
from blindpress.codec.bitplane.contexts import Contexts
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture import canvas, finishing
from blindpress.codec.picture.postfilter import Floats, Hints, Network, PostFilter, doubled, halved
from training import networks
from training.corpus import Corpus, Random
from training.networks import Learner
from training.ssimulacra import Original, as_tensor

SETS = ("visual", "jpeg_visual", "planes")
_SIDE, _CROP = 384, 256
_POOL = 600  # shrunk pictures that crops are taken from; one is replaced at every few steps
# Steps on a cheap loss, and then on the true one. The JPEG path's filter starts from the pixel path's.
_STEPS = {"visual": (12000, 22000), "jpeg_visual": (3000, 12000), "planes": (30000, 0)}
_SQUARED_ERROR = 0.25  # its share of the loss for the eye
# The cheap loss for the eye: the weight of each component's squared error, at full size and after each halving.
_OCTAVES = np.float32([[0.03, 0.02, 0.2, 0.9, 0.1], [0.008, 0.01, 0.015, 0.05, 0.3], [0.008, 0.01, 0.015, 0.05, 0.2]]).T


@dataclass(frozen=True)
class Pair:
    """A shrunk picture, and its source."""

    planes: np.ndarray  # (components, side, side)
    hints: Hints
    source: np.ndarray  # (side, side, channels)
    matrix: Floats  # from components to channels
    offsets: Floats

    def cropped(self, random: Random) -> "Pair":
        top, left = 32 * random.integers((len(self.source) - _CROP) // 32 + 1, size=2)
        part, cells = (np.s_[top // n : (top + _CROP) // n, left // n : (left + _CROP) // n] for n in (1, 8))
        sizes, counts, step, masking = self.hints
        hints = Hints(sizes[cells].copy(), counts[:, *cells].copy(), step, masking[cells].copy())
        return replace(self, planes=self.planes[:, *part].copy(), hints=hints, source=self.source[part])

    def pixels(self, planes: Floats) -> Floats:
        return np.tensordot(self.matrix, planes, 1) + self.offsets[:, None, None]


def pair_of(corpus: Corpus, name: str, random: Random) -> Pair:
    visual, share = name.endswith("visual"), random.random()
    if name == "jpeg_visual" or (name == "planes" and share > 0.95):
        case = corpus.jpeg(random, _SIDE)
    elif share < 0.05:
        case = corpus.synthetic(random, _SIDE)
    else:
        case = corpus.pixels(random, _SIDE, *((0.55, 0.03) if visual else (0.12, 0.15)))
    example, synthesis = case.prepared(visual)
    contexts = builtin_model().derived(Contexts.of, "jpeg" if case.jpeg and not visual else name)
    step = 2 ** (random.uniform(1.8, 5.4) if visual else random.uniform(2, 6.6) - 0.8 * bool(case.jpeg))
    stop, coder = scan.Stop(last_plane=np.log2(step * synthesis.unit)), rc.encoder(3 * example.values.size)
    coded = scan.encode(coder, example.field, contexts, example.values, example.block_sizes, stop)
    hints = finishing.hints_of(synthesis, coded)
    if hints.step < step / 3 or rc.tell(coder) < 150:  # nearly whole, or nearly nothing
        return pair_of(corpus, name, random)
    planes = finishing.filtered_part(canvas.draw(synthesis, coded).upsampled()).copy()
    return Pair(planes, hints, case.pixels, *synthesis.colours[:2])


def learn(corpus: Corpus, name: str) -> dict[str, np.ndarray]:
    random, (cheap, true) = np.random.default_rng(0), _STEPS[name]
    learners = [Learner(network, _CROP >> n, *gains) for n, (network, *gains) in enumerate(_start(name, random))]
    pool = [pair_of(corpus, name, random) for _ in range(_POOL)]
    losses = []
    for step in range(cheap + true):
        if step % 6 == 0:
            pool[random.integers(_POOL)] = pair_of(corpus, name, random)
        pair = pool[random.integers(_POOL)].cropped(random)
        loss = _squared_error if name == "planes" else _by_octave if step < cheap else _for_the_eye
        value, slopes = loss(pair, _forward(learners, pair))
        for learner in learners:
            learner.backward(slopes)
            slopes = _undoubled(slopes)
        for learner in learners:
            learner.step(0.003 * min((step + 1) / 200, 1, 1.4 - 1.4 * step / (cheap + true)))
        losses.append(value)
        if step % 1000 == 999:
            print(step + 1, f"{np.mean(losses[-1000:]):.4f}", flush=True)
    return PostFilter([learner.network for learner in learners]).arrays(name)


def _start(name: str, random: Random) -> list[tuple[Network, float]]:
    """For each scale, a network, and the size of its quantiser's step against the one that it is told."""
    if name == "planes":  # Model 1's filter has had long training.
        finest = networks.deepened(Network.of(builtin_model(1), "filter"))
        return [(finest, 1), *((networks.untrained(2, depth, 1, random), 1) for depth in (4, 4, 3))]
    sizes = (5, 4, 2, 1.5)
    if name == "jpeg_visual":
        return list(zip(PostFilter.of(builtin_model(), "visual").networks, sizes, strict=True))
    shapes = ((2, 3), (3, 4), (3, 5), (3, 5))
    return [(networks.untrained(*shape, size, random), size) for shape, size in zip(shapes, sizes, strict=True)]


def _forward(learners: list[Learner], pair: Pair) -> Floats:
    """As `PostFilter.correction`. A finer network's input counts as given: no gradient passes through it."""
    pyramid = [pair.planes]
    while len(pyramid) < len(learners):
        pyramid.append(halved(pyramid[-1]))
    correction = np.zeros_like(pyramid[-1])
    for halvings, picture in reversed(list(enumerate(pyramid))):
        if correction.shape != picture.shape:
            correction = doubled(correction, *picture.shape[1:])
        learners[halvings].forward(picture + correction, pair.hints, halvings, correction)
    return correction


def _undoubled(slopes: Floats) -> Floats:
    """The transpose of `doubled`."""
    for _ in range(2):
        padded = np.concatenate([slopes[:, :1], slopes, slopes[:, -1:]], 1)
        near, far = padded[:, 1:-1:2] + padded[:, 2::2], padded[:, :-2:2] + padded[:, 3::2]
        slopes = (0.75 * near + 0.25 * far).swapaxes(1, 2)
    return slopes


# Each loss gives its value over the unfiltered picture's, and the gradient of that by the correction.


def _squared_error(pair: Pair, correction: Floats) -> tuple[float, Floats]:
    source, plain = pair.source.transpose(2, 0, 1), pair.pixels(pair.planes)
    filtered = plain + np.tensordot(pair.matrix, correction, 1)
    before, errors = np.square(plain.clip(0, 255) - source).sum() + 0.3 * source.size, filtered.clip(0, 255) - source
    value = (np.square(errors).sum() + 0.3 * source.size) / before
    return value, np.tensordot(pair.matrix.T * np.float32(2 / before), errors, 1)


def _by_octave(pair: Pair, correction: Floats) -> tuple[float, Floats]:
    errors = np.tensordot(np.linalg.inv(pair.matrix), pair.pixels(pair.planes) - pair.source.transpose(2, 0, 1), 1)
    both, terms = np.concatenate([errors, errors + correction]), []
    before = after = 0.02 * errors[0].size
    for n, weights in enumerate(_OCTAVES[:, : len(errors), None, None]):
        plain, filtered = np.split(both, 2)
        before, after = before + 4**n * (weights * plain**2).sum(), after + 4**n * (weights * filtered**2).sum()
        terms.append(weights * filtered)
        both = halved(both)
    slopes = terms.pop()
    while terms:
        slopes = terms.pop() + slopes.repeat(2, 1).repeat(2, 2)
    return after / before, slopes * np.float32(2 / before)


def _for_the_eye(pair: Pair, correction: Floats) -> tuple[float, Floats]:
    original = Original(as_tensor(pair.source))
    plain, filtered = (
        as_tensor(pair.pixels(each).transpose(1, 2, 0)) for each in (pair.planes, pair.planes + correction)
    )
    filtered = filtered.clone().requires_grad_()
    with torch.no_grad():
        before = original.distance(plain) + 0.5
    ratio = ((original.distance(filtered) + 0.5) / before).sum()
    ratio.backward()
    seen = filtered.grad[0].numpy().swapaxes(1, 2)
    seen = np.tensordot(pair.matrix.T, seen if len(correction) == 3 else seen.sum(0)[None], 1)
    value, slopes = _squared_error(pair, correction)
    share = _SQUARED_ERROR
    return (1 - share) * ratio.item() + share * value, (1 - share) * seen + share * slopes
