"""The chains that a scheme can have, and learning a model for one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages import examples, learn_planes
from blindpress.codec.stages.chain import stage_named
from blindpress.codec.stages.options import Learned, Learner, TrainingOptions
from blindpress.codec.stages.stage import Job
from blindpress.errors import UsageError
from blindpress.format.header import SCHEMES, SEALED
from blindpress.owner.schemes import scheme_named
from blindpress.owner.schemes.scrambled import Scrambled
from blindpress.owner.training.corpus import Corpus

Chain = tuple[str, ...]

WHOLE_IMAGE = "examples"  # the stage that needs images of one shape
_SEALED = (
    ("planes", "exact"),
    (WHOLE_IMAGE, "planes", "exact"),
    ("atoms", "exact"),
    ("codewords", "exact"),
    ("atoms", "planes", "exact"),
    ("codewords", "planes", "exact"),
)
_MOST_FORGOTTEN = 256
_TRIED = 2  # The others are the papers' coders, which never win, so they are learned only when asked for.


def candidates(scheme: str, stages: str | Sequence[str] | None) -> list[Chain]:
    """The chains to try: the one that `stages` names, which may leave out its end, or else all that suit."""
    if scheme not in SCHEMES:
        raise UsageError(f"there is no scheme called {scheme!r}", f"choose from {', '.join(SCHEMES)}")
    chains: list[Chain] = list(_SEALED) if scheme == SEALED else [(_scrambled(scheme).stage,)]
    if stages is None:
        return chains[:_TRIED]
    listed = stages if isinstance(stages, Sequence) and not isinstance(stages, str) else str(stages).split(",")
    named = tuple(str(name).strip() for name in listed)
    if not (matches := [chain for chain in chains if named and chain[: len(named)] == named]):
        hint = f"choose {' or '.join(map(','.join, chains))}"
        raise UsageError(f"{scheme} has no chain of stages {','.join(named)!r}", hint)
    return matches[:1]


def worth_trying(chain: Chain, corpus: Corpus) -> bool:
    """A whole-image stage needs images of one shape."""
    family = corpus.family()
    return chain[0] != WHOLE_IMAGE or (len(family) >= min(len(corpus), 2) and examples.suits(family.shapes[0]))


def learn(scheme: str, chain: Chain, corpus: Corpus, options: TrainingOptions) -> Model:
    """A sealed model starts with the built-in one's contexts for PSNR."""
    options = replace(options, images=corpus.family() if chain[0] == WHOLE_IMAGE else corpus)
    if scheme != SEALED:
        return _scrambled(scheme).learn(options)
    model = Model(
        scheme,
        chain,
        {name: a for name, a in builtin_model().arrays.items() if name.count(".") == 1 and name.startswith("planes.")},
    )
    if chain[0] == "planes":
        return _with(model, learn_planes.learn(model, options, lambda _: None))
    model = _with(model, cast(Learner, stage_named(chain[0])).learn(options))
    return _with(model, _planes_after_examples(model, options)) if chain[0] == WHOLE_IMAGE else model


def _planes_after_examples(model: Model, options: TrainingOptions) -> Learned:
    """`planes` must learn what `examples` leaves of images that it has not seen."""
    count = min(len(options.images) // 2, _MOST_FORGOTTEN)
    forgetful = examples.forgetting(model, count)

    def base_of(samples: Samples) -> Samples | None:
        peak = max(int(samples.max()) - int(samples.min()), 255)
        return examples.encode(Job(forgetful, shape_of(samples), []), samples, peak, None).picture

    return learn_planes.learn(model, replace(options, images=options.images[:count], progress=lambda _: None), base_of)


def _with(model: Model, learned: Learned) -> Model:
    return replace(model, arrays={**model.arrays, **learned[0]}, settings={**model.settings, **learned[1]})


def _scrambled(scheme: str) -> Scrambled:
    return cast(Scrambled, scheme_named(scheme))
