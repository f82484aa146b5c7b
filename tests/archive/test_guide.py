"""The commands of docs/guide.md, as they stand there."""

import re
import shlex
from pathlib import Path

from archives import contents
from libraries import LIBRARY, files_in, verdicts

GUIDE = Path(__file__).resolve().parents[2] / "docs/guide.md"


def test_the_guide_s_commands_do_what_it_says(command, photos, machine):
    for section in GUIDE.read_text().split("\n## ")[1:]:
        if section.startswith("Restore"):
            machine("new")
            before = files_in()
        for line in "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)).splitlines():
            program, *words = shlex.split(line, comments=True)
            result = command(shlex.join(words[: words.index(">")] if ">" in words else words))
            assert (program, result.status) == ("blindpress", 0), f"{line}\n{result.err}"
            if ">" in words:
                Path(words[-1]).write_text(result.out)
    assert files_in() == before
    assert verdicts(command, "--require whole", key="my.key") == {"Anna's birthday/candles.jpg": "shrunk"}
    assert contents(Path("rescued")).items() < LIBRARY.items() and len(contents(Path("photos-again"))) == len(LIBRARY)
    assert list(contents(Path("to-send"))) == ["Holiday/beach.jpg"]
    assert contents(Path("holiday")) == {name: data for name, data in LIBRARY.items() if name.startswith("Holiday")}
