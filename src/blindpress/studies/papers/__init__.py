"""Both papers' tables, figures and claims, from the product's own code."""

from collections.abc import Collection
from dataclasses import asdict

from blindpress.errors import ImageError
from blindpress.studies import report
from blindpress.studies.grey import SIDE
from blindpress.studies.papers import synthetic
from blindpress.studies.papers.study import Numbers, Setup, Study
from blindpress.studies.report import Block, Heading, Link, Table, Text, Verdict

PAPERS = {
    "omp": "The first paper is Nakachi and Kiya, “Secure OMP Computation Maintaining Sparse Representations and Its "
    "Application to EtC Systems”.",
    "multilayer": "The second paper is Ferdowsi, Voloshynovskiy, Kostadinov, Korytkowski and Scherer, “Secure "
    "Representation of Images Using Multi-layer Compression”.",
}


def reproduce(papers: Collection[str], setup: Setup) -> tuple[Numbers, bytes]:
    """The numbers, and the report. Without `setup.data`, only the synthetic part runs."""
    studies = _on_images(papers, setup)
    if "omp" in papers:
        studies = {"synthetic": synthetic.run(setup), **studies}
    claims = [asdict(claim) for study in studies.values() for claim in study.claims]
    numbers = {"seed": setup.seed, "claims": claims} | {name: study.numbers for name, study in studies.items()}
    blocks: list[Block] = [
        Text(" ".join(PAPERS[paper] for paper in papers)),
        Text(
            f"Every chart and picture here is our own measurement, with seed {setup.seed}. None is copied from a "
            "paper, and a paper's own numbers are labelled as such."
        ),
        Heading("Claims"),
        Text("Each claim links to its evidence."),
        claims_table(numbers),
        *(block for study in studies.values() for block in study.blocks),
    ]
    if setup.data is None:
        blocks.insert(1, Text("Only the synthetic part was run. The rest needs the images: see --data.", warning=True))
    return numbers, report.render("The papers, reproduced", blocks)


def claims_table(numbers: Numbers) -> Table:
    verdicts = {True: Verdict("holds", "good"), False: Verdict("doesn't hold", "bad")}
    rows: list[list[str | Verdict | Link]] = [
        [each["where"], Link(each["claim"], each["evidence"]), verdicts[each["holds"]], each["measured"]]
        for each in numbers["claims"]
    ]
    return Table(["Paper", "Claim", "Result", "Measured"], rows)


def _on_images(papers: Collection[str], setup: Setup) -> dict[str, Study]:
    if setup.data is None:
        return {}
    from blindpress.studies.papers import codebooks, data, faces, layered, natural  # The synthetic part needs none.

    # Every image is read first, so that a missing one is named before minutes are spent.
    names, splits = natural.PAPER if "omp" in papers else (), ("train", "test") if "multilayer" in papers else ()
    originals = {name: data.read_grey(setup.data / "classic" / f"{name}.png", SIDE) for name in names}
    stacks = [data.read_stack(setup.data / "yaleb" / split, layered.LARGE_SIDE) for split in splits]
    studies = {"natural": natural.run(originals, setup)} if originals else {}
    if stacks:
        train, test = stacks
        if train.shape[1:] != test.shape[1:]:
            raise ImageError("the training and the test faces differ in size", data.WHERE)
        coded = {}
        for done, name in enumerate(layered.VARIANTS):
            setup.progress(f"Second paper: learning codebooks ({name})", done / len(layered.VARIANTS))
            coded[name] = layered.Coded.of(name, train, test, setup)
        studies["faces"] = faces.run(coded, train, test, setup)
        studies["codebooks"] = codebooks.run(coded, train, test, setup)
    return studies
