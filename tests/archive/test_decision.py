"""The table in docs/archives.md is the function that decides."""

import itertools
import re
from pathlib import Path

import pytest

from blindpress.jobs.owner.backup.decision import Here, InArchive, Options, decide

PAGE = (Path(__file__).resolve().parents[2] / "docs/archives.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("<!-- decisions -->")[2].partition("<!-- /decisions -->")[0]
ROWS = [[cell.strip() for cell in line.split("|")[1:-1]] for line in TABLE.strip().splitlines()[2:]]


@pytest.mark.parametrize(("here", "archive", "default", "otherwise"), ROWS)
def test_each_row_says_what_each_option_does(here, archive, default, otherwise):
    said = {}
    for exception in filter(None, otherwise.split("; ")):
        options, action = exception.split(": ")
        said |= dict.fromkeys(re.findall(r"--(\w+)", options), action)
    assert decide(Here(here), InArchive(archive), Options()) == default
    for option in ("update", "mirror", "force", "unshrink"):
        assert decide(Here(here), InArchive(archive), Options(**{option: True})) == said.get(option, default), option


def test_the_function_has_no_other_row():
    for here, archive in set(itertools.product(Here, InArchive)) - {(row[0], row[1]) for row in ROWS}:
        with pytest.raises(ValueError, match="no file is"):
            decide(here, archive, Options())
