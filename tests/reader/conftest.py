import os
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import pytest
from browsers import browser

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def reader(tmp_path_factory):
    """What `make reader` builds. That takes minutes, so the processes of one run share it."""
    if not shutil.which("npm"):
        pytest.skip("the program npm is not installed")
    top = tmp_path_factory.getbasetemp()
    top = top.parent if "PYTEST_XDIST_WORKER" in os.environ else top
    with filelock.FileLock(top / "reader.lock"):
        if not (top / "reader").exists():
            command = [sys.executable, "-m", "reader", top / "reader"]
            done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    return top / "reader"


@pytest.fixture(scope="module")
def launched():
    with browser() as launched:
        yield launched
