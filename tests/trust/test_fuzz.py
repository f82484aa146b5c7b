import re
import subprocess
import sys
from pathlib import Path

import pytest

from fuzz import TARGETS


@pytest.mark.recompiles
def test_a_short_seeded_run_of_every_target_finds_no_fault():
    command = [sys.executable, "-m", "fuzz", "--cases", "500", "--seed", "0"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    accepted = re.findall(r"(\d+) accepted; 0 faults", done.stdout)
    assert len(accepted) == len(TARGETS) and min(map(int, accepted)) > 20, "the inputs must reach the decoders"
