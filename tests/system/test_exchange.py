"""An archive that is written on Linux restores on Windows, and the other way round. Windows is Wine."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, succeeds

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("wine"), reason="Wine is not installed")]

WINE = Path(__file__).parents[2] / ".ci/wine"
KEPT_AS_THEY_ARE = {name: data for name, data in LIBRARY.items() if not name.endswith(".png")}  # A PNG is rebuilt.
FORBIDDEN = {"what?.txt": "what？.txt", "aux/12:30.": "aux_/12：30．", "..\\up": "..＼up", "caf\udce9": "café"}
ODD = {name: os.fsencode(name) for name in (*FORBIDDEN, "case.txt", "CASE.txt", "Łódź 東京.txt")}


@pytest.fixture
def on_windows(command, tmp_path):
    """Runs a command that must succeed, on a machine of its own. Gives what it printed."""

    def run(line):
        state = {"XDG_STATE_HOME": f"Z:{tmp_path}/windows"}
        done = subprocess.run([WINE, "-m", "blindpress", *line.split()], env=os.environ | state, capture_output=True)
        assert done.returncode == 0, done.stdout.decode(errors="replace")
        return done.stdout.decode(errors="replace")

    return run


def test_windows_restores_every_file_of_linuxs_archive_and_its_next_backup_knows_them(command, on_windows):
    fill(Path("photos"), files := KEPT_AS_THEY_ARE | ODD)
    succeeds(command, "encrypt photos -k key -o store")
    said = on_windows("decrypt store -k key -o out\\back")
    restored = contents(Path("out"))
    assert sorted(restored.values()) == sorted(files.values())
    assert all(restored[f"back/{safe}"] == ODD[name] for name, safe in FORBIDDEN.items())
    assert len({name.casefold() for name in restored}) == len(files) and "what？.txt" in said
    before = files_in()
    on_windows("encrypt out\\back -k key -o store --mirror")
    assert files_in() == before and listed(command).keys() == files.keys()


def test_linux_restores_windowss_archive(command, on_windows):
    fill(Path("photos"), files := KEPT_AS_THEY_ARE | {"Łódź 東京.txt": b"words"})
    on_windows("keygen -o theirs")
    on_windows("encrypt .\\photos\\ -k theirs -o store")
    succeeds(command, "verify store -k theirs --source photos", "decrypt store -k theirs -o back")
    assert contents(Path("back")) == files
