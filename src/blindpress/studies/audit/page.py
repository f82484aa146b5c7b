"""The audit's report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from blindpress.jobs.wording import count
from blindpress.provider.target import format_size
from blindpress.studies.audit.examining import LONGEST_SIDE, Audit, Result
from blindpress.studies.audit.forms import FILES
from blindpress.studies.audit.measures import ALONE, IMAGE, MEASURES, MODEL
from blindpress.studies.audit.scores import DEVIATIONS, RECOVERED
from blindpress.studies.report import Block, Figure, Gallery, Heading, Link, Table, Text, Verdict, render

_VERDICTS = {  # from best to worst
    "chance": Verdict("at chance", "good"),
    "leaks": Verdict("leaks", "mixed"),
    "recovered": Verdict("recovered", "bad"),
}
_CONCLUSIONS = {
    "chance": "With {}, no estimate did better than chance.",
    "leaks": "With {}, a provider can learn something of your images.",
    "recovered": "With {}, a provider can recover much of your images: don't rely on that for privacy.",
}
_VARIANTS = {"image": "whole image", "shared": "one B for all blocks", "each": "a B for each block"}
_GIVEN = (ALONE, MODEL, IMAGE)
_WARNING = (
    "This page shows your images, unencrypted. It was written readable by you only: keep it as private as the images."
)
_INTRODUCTION = (
    "Each image was encrypted under throwaway keys, and then examined as a provider could examine it. “As published” "
    "is a paper's own method; “in files” is what blindpress encrypt writes. A leak that is found here is real. A score "
    "at chance shows only that these simple estimates failed. The default scheme is sealed, which is real encryption. "
    "The others are used only if you train a model for one."
)
_SCORES = (
    "A score is a correlation with the truth, from 0 to 1, or a share of the patches. Its chance level is measured: "
    "the same estimate is scored against the picture moved far aside, or with its patches placed at random. A score "
    f"“leaks” if it is past a limit of {DEVIATIONS} standard deviations, and is “recovered” from a correlation of "
    f"{RECOVERED['correlation']} or a share of {RECOVERED['share']:.0%}."
)
_LIMITS = (
    f"Images are measured in 8 bits, on their first frame, and reduced to at most {LONGEST_SIDE} pixels a side. The "
    "published forms are for grey, and take colour as two more channels. The known image is a photograph that ships "
    "with blindpress. For sealed, the encrypted bytes stand in for patches, and the model is the built-in one, which "
    "is public."
)
_PLACED = (
    "The provider holds the patches shuffled. Where an estimate beats chance, the key has put them in their places, to "
    "show what they give away. Neighbours and Jigsaw are the provider's first steps towards that order."
)


def page_of(audits: Sequence[Audit], left_out: Mapping[str, str]) -> bytes:
    """`left_out` says why each of the other inputs was not audited."""
    methods = [[measure.title, measure.given, measure.method] for measure in MEASURES]
    blocks: list[Block] = [
        Text(_WARNING, warning=True),
        *_conclusion(audits, left_out),
        Text(_INTRODUCTION),
        *(block for audit in audits for block in _blocks(audit)),
        Heading("How it is measured"),
        Table(["Measure", "The provider has", "Method"], methods),
        Text(_SCORES),
        Text(_LIMITS),
    ]
    return render("What a provider can see", blocks)


def name_of(scheme: str, variant: str | None, used: str) -> str:
    return f"{scheme} ({_VARIANTS.get(variant, variant)}), {used}" if variant else f"{scheme}, {used}"


def number(value: float, unit: str) -> str:
    return f"{value:.3f}" if unit == "correlation" else f"{value:.{1 if value >= 0.01 else 2}%}"


def _worst(results: Sequence[Result]) -> Result:
    return max(results, key=lambda result: list(_VERDICTS).index(result.score.verdict))


def _gain(result: Result) -> Verdict:
    """What the provider gets."""
    verdict = result.score.verdict
    words = "nothing above chance" if verdict == "chance" else result.measure.gains[verdict != "recovered"]
    return Verdict(words, _VERDICTS[verdict].tone)


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _summary(results: Sequence[Result]) -> str:
    """The verdict, in plain words."""
    parts = []
    for given in _GIVEN:
        found = [result for result in results if result.measure.given == given and result.score.verdict != "chance"]
        if found:
            parts.append(f"With {given}, the provider gets {_listed([_gain(each).words for each in found])}.")
    return " ".join(parts) or "No estimate did better than chance."


def _conclusion(audits: Sequence[Audit], left_out: Mapping[str, str]) -> Iterator[Block]:
    """From the worst of the images, in the files that blindpress writes."""
    by_scheme: dict[str, list[Result]] = {}
    for form, results in (each for audit in audits for each in audit.results if each[0].used == FILES):
        by_scheme.setdefault(form.scheme, []).extend(results)
    verdicts = {scheme: _worst(results).score.verdict for scheme, results in by_scheme.items()}
    sentences = [
        words.format(_listed(schemes))
        for verdict, words in _CONCLUSIONS.items()
        if (schemes := [scheme for scheme in verdicts if verdicts[scheme] == verdict])
    ]
    yield Heading("Conclusion")
    yield Text(" ".join([f"{count(len(audits), 'image')} of {len(audits) + len(left_out)} audited.", *sentences]))
    yield _gains(by_scheme, "The most that the provider gets from the files, for any of these images")
    if left_out:
        yield Table(["Input", "Why"], [*left_out.items()], "Not audited, and so no part of this conclusion")


def _gains(by_name: Mapping[str, Sequence[Result]], caption: str) -> Table:
    rows: list[list[str | Verdict | Link]] = [
        [name, *(_gain(_worst([each for each in results if each.measure.given == given])) for given in _GIVEN)]
        for name, results in by_name.items()
    ]
    return Table(["Scheme", f"With {ALONE}", *(f"Added by {given}" for given in (MODEL, IMAGE))], rows, caption)


def _blocks(audit: Audit) -> Iterator[Block]:
    yield Heading(audit.path)
    named = [(name_of(form.scheme, form.variant, form.used), form, results) for form, results in audit.results]
    caption = "The most that the provider gets, measured at {}×{}".format(*audit.size)
    yield _gains({name: results for name, _, results in named}, caption)
    for name, form, results in named:
        sealed = form.scheme == audit.public["scheme"]
        yield Heading(name, 3, _VERDICTS[_worst(results).score.verdict])
        yield Text(_summary(results))
        if form.hides_order and not sealed:
            yield Text(_PLACED)
        yield Gallery([Figure(audit.original, "Original"), *map(_figure, results)], 5)
        if sealed:
            yield _public(audit.public)


def _figure(result: Result) -> Figure:
    score = result.score
    value, chance, limit = (number(each, score.unit) for each in (score.value, score.chance, score.chance_limit))
    note = f"Score {value}\nChance {chance}, limit {limit}"
    if result.rms_error is not None and score.verdict == "recovered":
        note += f"\nOff by {result.rms_error:.2f} grey levels"
    return Figure(result.picture, result.measure.title, note, _VERDICTS[score.verdict])


def _public(facts: dict[str, Any]) -> Table:
    marks = ", ".join("whole" if mark is None else f"{mark:g}" for mark in facts["layer_psnr"])
    first, last = (format_size(facts["layer_bytes"][end]) for end in (0, -1))
    rows = [
        ["The file's name and times", "With --plain-names, the name is the image's"],
        ["The image's shape", "{width}×{height}; channels: {channels}; frames: {frames}; {samples}".format(**facts)],
        ["The file's size", f"{format_size(facts['bytes'])}, which hints at the kind of image"],
        ["Each layer's quality, in dB", f"{marks}. Whoever has a candidate image can code it, and confirm the guess"],
        ["The first and last layer's size", f"{first} and {last}. The first shows how much metadata there is"],
        ["The settings", f"Model {facts['model']}; floor: {facts['floor'] or 'none'}; keys: {len(facts['slots'])}"],
    ]
    return Table(["Public", "For this image"], rows, "What sealed does make public")
