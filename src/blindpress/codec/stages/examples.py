"""The `examples` stage: a whole image as a weighted sum of a few of the images that the model was trained on.

It is sparse coding with whole images as atoms. They are kept, and compared, as wavelet coefficients that are each
divided by their spread in the family. So a match is one of edges and texture, which cost many bytes to code, rather
than of shading, which costs few.
"""

from dataclasses import astuple, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blindpress import sparse
from blindpress.codec.layering import Coded
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages.options import Learned, TrainingOptions
from blindpress.codec.stages.stage import Job
from blindpress.codec.transform import wavelet
from blindpress.compiled import kernel_with
from blindpress.errors import DamagedError, LimitError, ModelError
from blindpress.format.shape import Shape

MOST_EXAMPLES = 2048  # An index takes 11 bits, a weight 12, and one more says that another term follows.
MOST_TERMS = 8
_MOST_SAMPLES = 1 << 25  # in an image to learn from, which bounds the memory
_TERM_BYTES = 3
_UNIT_WEIGHT = 1024  # gives back the example of most contrast
_STEP_FRACTION = 16
_MODEL_BYTES = 16 << 20
_MOST_PLACES = 1 << 20
_SEARCHED, _SHORTLIST = 2048, 16  # A first search reads this many places, and keeps this many examples.
_TYPICAL_STEP = 1 / 30  # of the peak: how finely the next stage will code what is left
_FAINT = 32  # Variances below this many times the median count alike, since so faint a detail is seldom coded.


@dataclass(frozen=True)
class _Examples:
    places: NDArray[np.int32]  # (M,) the coefficients that are kept, strongest first
    steps: NDArray[np.int64]  # (M,) what a value of 1 with a weight of 1 adds at each
    values: NDArray[np.int8]  # (N, M)
    norms: NDArray[np.float32]  # (N,) over the places searched


def encode(job: Job, samples: Samples, peak: float, limit: int | None) -> Coded:
    if not _applies(job):
        return Coded(b"", [])
    terms = _choose_terms(job.model.derived(_load), samples, peak)
    words = [index << 13 | (weight & 0xFFF) << 1 | (n < len(terms)) for n, (index, weight) in enumerate(terms, 1)]
    return Coded(b"".join(word.to_bytes(_TERM_BYTES) for word in words), [], picture=_predict(job, terms))


def decode(job: Job, stream: memoryview) -> tuple[Samples | None, int]:
    if not _applies(job):
        return None, 0
    terms = []
    for end in range(_TERM_BYTES, min(len(stream), _TERM_BYTES * MOST_TERMS) + 1, _TERM_BYTES):
        word = int.from_bytes(stream[end - _TERM_BYTES : end])
        terms.append((word >> 13, (word >> 1 & 0x7FF) - (word >> 1 & 0x800)))
        if terms[-1][0] >= len(job.model.derived(_load).values):
            break
        if not word & 1:
            return _predict(job, terms), end
    raise DamagedError("the list of examples is malformed")


def suits(shape: Shape) -> bool:
    return shape.pixels * shape.channels <= _MOST_SAMPLES


def learn(options: TrainingOptions) -> Learned:
    """From images of one shape. The first example is their mean."""
    count, first = len(options.images), options.images[0]
    if not suits(shape_of(first)):
        raise LimitError(f"examples can't be learned from images of over {_MOST_SAMPLES:,} samples", "use other stages")
    mean, energy = np.zeros((2, first.size), np.float32)
    for n, samples in enumerate(options.images):
        coefficients = wavelet.analyse(samples).ravel().astype(np.float32)
        mean += coefficients / count
        energy += coefficients**2 / count
        options.progress(n / count / 2)
    places = np.argsort(-energy)[: min(first.size // 3 + 1, _MOST_PLACES)]
    mean, energy = mean[places].astype(float), energy[places].astype(float)
    spread = np.sqrt(np.maximum(energy - mean**2, 0) + _FAINT * np.median(energy) + 1)
    values = np.empty((min(count + 1, MOST_EXAMPLES, _MODEL_BYTES // len(places)), len(places)), np.int8)
    largest = 0.0
    for n in range(len(values)):
        example = (wavelet.analyse(options.images[n - 1]).ravel()[places] if n else mean) / spread
        scale = max(np.abs(example).max(), 1e-3) / 127
        values[n], largest = np.rint(example / scale), max(largest, scale)
        options.progress((1 + n / len(values)) / 2)
    steps = np.ceil(spread * largest / _UNIT_WEIGHT * 2**_STEP_FRACTION).astype(np.int64)
    arrays = {"shape": np.array(astuple(shape_of(first)), np.int32), "places": places.astype(np.int32)}
    return {f"examples.{name}": array for name, array in (arrays | {"steps": steps, "values": values}).items()}, {}


def forgetting(model: Model, count: int) -> Model:
    """Without the first `count` images that it learned from, so that it predicts them as it would new ones."""
    values = model.arrays["examples.values"].copy()
    values[1 : count + 1] = 0
    return replace(model, arrays={**model.arrays, "examples.values": values})


def _applies(job: Job) -> bool:
    """An image of another shape takes no bytes here, and is left to the next stage."""
    if job.base is not None:
        raise ModelError("examples must be the first stage", "train with --stages examples")
    return job.shape == _family_shape(job.model)


def _family_shape(model: Model) -> Shape:
    return Shape(*model.array("examples.shape", np.int32, 6).tolist())


def _load(model: Model) -> _Examples:
    shape, places = _family_shape(model), model.array("examples.places", np.int32, None)
    steps = model.array("examples.steps", np.int64, len(places))
    values = model.array("examples.values", np.int8, None, len(places))[:MOST_EXAMPLES]
    apart = np.diff(np.sort(places).astype(np.int64), prepend=-1, append=shape.pixels * shape.channels).min() > 0
    if not apart or not 0 < steps.min() <= steps.max() < 1 << 40:
        raise ModelError("the model's examples are malformed", "use a model that blindpress train wrote")
    searched = values[:, :_SEARCHED]
    return _Examples(places, steps, values, np.sqrt(np.einsum("nm,nm->n", searched, searched, dtype=np.float32) + 1))


def _choose_terms(examples: _Examples, samples: Samples, peak: float) -> list[tuple[int, int]]:
    """Indices and weights: of the examples most alike, as many as save more bits than they take."""
    steps = examples.steps.astype(np.float32) / 2**_STEP_FRACTION
    signal = wavelet.analyse(samples).ravel()[examples.places].astype(np.float32) / steps
    likeness = np.abs(_correlate(examples.values, signal[:_SEARCHED])) / examples.norms
    shortlist = np.argsort(-likeness)[:_SHORTLIST]
    atoms = examples.values[shortlist]
    order, weights = _fits(atoms, signal)
    weights = np.clip(np.rint(np.pad(weights, [(1, 0), (0, 0)])), -2047, 2047).astype(np.float32)  # Row 0 takes none.
    fitted = np.einsum("kn,nm->km", weights, atoms[order].astype(np.float32))
    left = (signal - fitted) * (steps / np.float32(_TYPICAL_STEP * peak * 2**wavelet.FRACTION))
    count = np.argmin(np.log2(1 + left * left).sum(1) / 2 + 8 * _TERM_BYTES * np.arange(len(weights)).clip(1))
    return [(int(shortlist[order[n]]), int(weights[count, n])) for n in range(count)] or [(0, 0)]


def _fits(atoms: NDArray[np.int8], signal: NDArray[np.float32]) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The order in which OLS takes the atoms, and in each row the weights of one more of them."""
    # In a basis of the atoms' span the problem is the same, and hundreds of times smaller.
    energies, axes = np.linalg.eigh(np.array([_correlate(atoms, atom) for atom in atoms.astype(np.float32)], float))
    lengths = np.sqrt(np.maximum(energies, 1e-6 * energies[-1] + 1))
    within = _correlate(atoms, signal) @ axes / lengths
    path = sparse.omp_path(within[None], axes * lengths, min(MOST_TERMS, len(atoms)), rule="ols", threads=1)
    order = path.atoms[0]
    starts = np.where(np.tri(len(order), dtype=bool), order, -1)
    return order, sparse.path_coefficients(path.dictionary, starts, path.z.repeat(len(order), 0))


def _predict(job: Job, terms: list[tuple[int, int]]) -> Samples | None:
    if not any(weight for _, weight in terms):
        return None
    examples = job.model.derived(_load)
    total = sum(weight * examples.values[index].astype(np.int32) for index, weight in terms)
    frames, height, width, channels = job.shape.dimensions
    planes = np.zeros((frames * channels, height, width), np.int32)
    planes.reshape(-1)[examples.places] = total * examples.steps + (1 << _STEP_FRACTION - 1) >> _STEP_FRACTION
    return wavelet.synthesise(planes, job.shape)


@kernel_with(fastmath={"reassoc", "contract"})
def _correlate(values: NDArray[np.int8], signal: NDArray[np.float32]) -> NDArray[np.float32]:
    """The start of each row of `values` times `signal`, without a copy in floats."""
    # Not BLAS, whose threads take many times longer to start than a product this small takes.
    result = np.empty(len(values), np.float32)
    for n in range(len(values)):
        total = np.float32(0)
        for m in range(len(signal)):
            total += np.float32(values[n, m]) * signal[m]
        result[n] = total
    return result
