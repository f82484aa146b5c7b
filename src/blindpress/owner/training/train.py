"""From images to the model that codes them best."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.codec.stages.options import TrainingOptions
from blindpress.errors import Error, UsageError
from blindpress.format.header import SEALED
from blindpress.owner.training import chains, trial
from blindpress.owner.training.chains import Chain
from blindpress.owner.training.corpus import Corpus, Image, UnreadImage, gather, sources_of
from blindpress.parallel import thread_count
from blindpress.sparse.arrays import whole_number

Progress = Callable[[str, float], None]  # takes a step's name, and the share of it that is done

FEWEST_TO_SET_ASIDE = 5  # With fewer images, all are needed for learning.
_MARGIN = 1.02
_MOST_SET_ASIDE, _TRIAL_PIXELS, _TRIAL_SIDE = 24, 2_000_000, 768


@dataclass(frozen=True)
class TrainingArguments:
    """The arguments of `train`."""

    scheme: str = SEALED
    stages: str | Sequence[str] | None = None
    patch: int | None = None
    atoms: int | None = None
    codewords: int | Sequence[int] | None = None
    method: str | None = None
    variant: str | None = None
    seed: int = 0
    threads: int | None = None
    sparsity: int | None = None
    iterations: int | None = None


@dataclass(frozen=True)
class Trained:
    model: Model
    learned_from: int
    set_aside: int
    bypassing: int  # of all those images, the files that will be encrypted without the model
    ratios: dict[Chain, float | None]  # of each chain that was tried: its bytes over the built-in model's


def train(
    images: Image | Iterable[Image],
    scheme: str = "sealed",
    *,
    stages: str | Sequence[str] | None = None,
    patch: int | None = None,
    atoms: int | None = None,
    codewords: int | Sequence[int] | None = None,
    method: str | None = None,
    sparsity: int | None = None,
    iterations: int | None = None,
    variant: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn a model from arrays, files or folders; one image is enough. Files are unreadable without their model.

    `stages` names the chain; by default those that suit are tried on images set aside. `patch` (a side, in pixels),
    `method`, and the number of `atoms` or `codewords` (one number, or one for each layer) apply to the stages of those
    names, as do `iterations` of learning and, for K-SVD and its kin, the `sparsity`: atoms for each patch. `variant`
    applies to a scrambled scheme. `seed` fixes all but a scrambled scheme's secret. `progress` is called with a step's
    name and the share of it that is done. What is not a usable image is left out, with a warning.
    """
    choices = TrainingArguments(
        scheme, stages, patch, atoms, codewords, method, variant, seed, threads, sparsity, iterations
    )
    return train_from(sources_of(images), choices, _warn, progress or (lambda _step, _share: None), compare=False).model


def train_from(
    sources: Iterable[UnreadImage],
    choices: TrainingArguments,
    skipped: Callable[[str, Error], None],
    progress: Progress,
    *,
    compare: bool = True,
) -> Trained:
    """Without `compare`, the gain is measured only if there is a choice to make."""
    candidates = chains.candidates(choices.scheme, choices.stages)
    options = _training_options(choices, candidates[0])
    corpus = gather(sources, options.seed, skipped, partial(progress, "reading the images"))
    using = [n for n, source in enumerate(corpus.sources) if not source.repacked or choices.scheme != SEALED]
    if not using:  # The model may be meant for these pictures as arrays, so their samples choose the chain.
        corpus = replace(corpus, sources=[replace(source, data=None) for source in corpus.sources])
    aside, rest = _set_aside(corpus, using or range(len(corpus)))
    candidates = [chain for chain in candidates if chains.worth_trying(chain, rest)] or candidates
    models = []
    for chain in candidates:
        learning = partial(progress, f"learning {','.join(chain)}")
        models.append(chains.learn(choices.scheme, chain, rest, replace(options, progress=learning)))
    ratios: list[float | None] = [None] * len(models)
    if aside and (compare or len(models) > 1):
        ratios = _compare(models, aside, rest, options.threads, partial(progress, "measuring on the images set aside"))
    by_chain = dict(zip(candidates, ratios, strict=True))
    return Trained(models[_best(ratios)], len(rest), len(aside), len(corpus) - len(using), by_chain)


def _training_options(choices: TrainingArguments, chain: Chain) -> TrainingOptions:
    """Refuses a choice that the chain would ignore."""
    sizes = {"atoms": choices.atoms, "codewords": choices.codewords}
    needs = {"patch": set(sizes), "method": set(sizes), "iterations": set(sizes), "sparsity": {"atoms"}}
    needs |= {stage: {stage} for stage in sizes}
    for name, stages in needs.items():
        if getattr(choices, name) is not None and chain[0] not in stages:
            hint = f"leave it out, or choose a scheme or stages with {' or '.join(sorted(stages))}"
            raise UsageError(f"{name} doesn't apply to the stages {','.join(chain)}", hint)
    if choices.variant is not None and choices.scheme == SEALED:
        raise UsageError(f"{choices.scheme} has no variants", "leave it out, or choose the scheme dct-sign")
    size = sizes.get(chain[0])
    return TrainingOptions(
        images=(),
        patch=None if choices.patch is None else whole_number(choices.patch, "patch", 1),
        sizes=None if size is None else tuple(size) if isinstance(size, Iterable) else (size,),
        method=choices.method,
        sparsity=None if choices.sparsity is None else whole_number(choices.sparsity, "sparsity", 1),
        iterations=None if choices.iterations is None else whole_number(choices.iterations, "iterations", 1),
        variant=choices.variant,
        seed=whole_number(choices.seed, "seed", 0),
        threads=thread_count(choices.threads),
    )


def _set_aside(corpus: Corpus, among: Sequence[int]) -> tuple[Corpus, Corpus]:
    """A tenth at most of the images with these numbers, and few enough to code in seconds; and all the rest."""
    pixels = sum(min(corpus.shapes[n].pixels, _TRIAL_SIDE**2) for n in among) // len(among)
    count = min(max(len(among) // 10, len(among) >= FEWEST_TO_SET_ASIDE), _MOST_SET_ASIDE, _TRIAL_PIXELS // pixels)
    aside = among[:count]
    return corpus.only(aside), corpus.only([n for n in range(len(corpus)) if n not in aside])


def _compare(
    models: list[Model], aside: Corpus, rest: Corpus, threads: int, progress: Callable[[float], None]
) -> list[float | None]:
    family = rest.family().shapes[0] if any(model.stages[0] == chains.WHOLE_IMAGE for model in models) else None
    curves = []
    for number, (source, shape) in enumerate(zip(aside.sources, aside.shapes, strict=True)):
        progress(number / len(aside))
        picture = source.read()
        samples = picture.samples if shape == family else _middle(picture.samples)
        data = source.data() if source.data and samples.shape == picture.samples.shape else None
        curves.append([trial.curve_of(samples, picture.peak, data, model, threads) for model in (None, *models)])
    builtin, *trained = zip(*curves, strict=True)
    return [trial.size_ratio(its, builtin) for its in trained]


def _best(ratios: list[float | None]) -> int:
    """A later chain makes a larger model, so it must clearly win. With nothing to go by, it is trusted to."""
    scores = [(ratio * _MARGIN**n if ratio else math.inf, -n) for n, ratio in enumerate(ratios)]
    return scores.index(min(scores))


def _middle(samples: Samples) -> Samples:
    top, left = (max(length - _TRIAL_SIDE, 0) // 2 for length in samples.shape[1:3])
    return samples[None, len(samples) // 2, top : top + _TRIAL_SIDE, left : left + _TRIAL_SIDE].copy()


def _warn(name: str, reason: Error) -> None:
    warnings.warn(f"{name} is left out of training: {reason}", stacklevel=5)
