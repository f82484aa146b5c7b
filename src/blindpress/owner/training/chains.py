"""The chains that a scheme can have, and learning a model for one."""

from collections.abc import Sequence
from typing import cast

from blindpress.codec import examples
from blindpress.codec.builtin import builtin_model
from blindpress.codec.chain import stage_named
from blindpress.codec.lesson import Lesson
from blindpress.codec.model import Model
from blindpress.errors import UsageError
from blindpress.format.header import SCHEMES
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
_TRIED = 2  # The others are the papers' coders, which never win, so they are learned only when asked for.


def candidates(scheme: str, stages: str | Sequence[str] | None) -> list[Chain]:
    """The chains to try: the one that `stages` names, which may leave out its end, or else all that suit."""
    if scheme not in SCHEMES:
        raise UsageError(f"there is no scheme called {scheme!r}", f"choose from {', '.join(SCHEMES)}")
    chains = list(_SEALED) if scheme == SCHEMES[0] else [(_scrambled(scheme).stage,)]
    if stages is None:
        return chains[:_TRIED]
    named = tuple(str(name).strip() for name in (stages.split(",") if isinstance(stages, str) else stages))
    if not (matches := [chain for chain in chains if named and chain[: len(named)] == named]):
        hint = f"choose {' or '.join(map(','.join, chains))}"
        raise UsageError(f"{scheme} has no chain of stages {','.join(named)!r}", hint)
    return matches[:1]


def worth_trying(chain: Chain, corpus: Corpus) -> bool:
    """A whole-image stage needs images of one shape."""
    family = corpus.family()
    return chain[0] != WHOLE_IMAGE or (len(family) >= min(len(corpus), 2) and examples.suits(family.shapes[0]))


def learn(scheme: str, chain: Chain, lesson: Lesson) -> Model:
    """A sealed model starts as a copy of the built-in one, so that it needs nothing outside itself."""
    if scheme != SCHEMES[0]:
        return _scrambled(scheme).learn(lesson)
    builtin = builtin_model()
    arrays, settings = ({}, {}) if chain[0] == "planes" else stage_named(chain[0]).learn(lesson)
    return Model(scheme, chain, {**builtin.arrays, **arrays}, {**builtin.settings, **settings})


def _scrambled(scheme: str) -> Scrambled:
    return cast(Scrambled, scheme_named(scheme))
