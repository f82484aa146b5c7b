"""The commands of docs/guide.md, as they stand there."""

import re
import shlex
from pathlib import Path

import pytest
from archives import contents
from libraries import LIBRARY, listed, verdicts

import blindpress

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL))


def follow_the_guide(command, machine, store):
    guide = (DOCS / "guide.md").read_text(encoding="utf-8")
    Path("policy.toml").write_text(blocks(guide, "toml"))
    for section in guide.split("\n## ")[1:]:
        title = section.partition("\n")[0]
        machine(title if title in ("Use a second machine", "Restore") else "desk")
        for line in blocks(section, "sh").splitlines():
            program, *words = (store if word == "store" else word for word in shlex.split(line, comments=True))
            result = command(shlex.join(words[: words.index(">")] if ">" in words else words))
            assert (program, result.status) == ("blindpress", 0), f"{line}\n{result.err}"
            if "uploads nothing" in line:
                assert "encrypted 0 files" in result.err
            if ">" in words:
                Path(words[-1]).write_text(result.out)
    kept = set(LIBRARY) - {"Screenshot bank.png"}
    assert set(listed(command, store=store, key="my.key")) == set(contents(Path("photos-again"))) == kept
    assert verdicts(command, "--require whole", store, "my.key") == {"Anna's birthday/candles.jpg": "shrunk"}
    assert contents(Path("rescued")).items() < LIBRARY.items()
    assert list(contents(Path("to-send"))) == ["Holiday/beach.jpg"]
    assert contents(Path("holiday")) == {name: data for name, data in LIBRARY.items() if name.startswith("Holiday")}


def test_the_guide_s_commands_do_what_it_says(command, photos, machine):
    follow_the_guide(command, machine, "store")


@pytest.mark.slow
def test_they_do_so_on_other_servers(command, photos, machine, remote_store):
    follow_the_guide(command, machine, remote_store)


def test_the_example_in_python_runs(command, photos, key, capsys):
    key.save("my.key")
    exec(blocks((DOCS / "archives.md").read_text(encoding="utf-8"), "python"), names := {})
    assert names["start"] == LIBRARY["Holiday/film.mp4"][:4096] and names["thumbnail"].shape == (96, 128, 3)
    assert blindpress.Archive("store", key).verify(source="photos").ok
