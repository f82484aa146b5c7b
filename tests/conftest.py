import shlex
from collections import namedtuple
from pathlib import Path

import pytest

import blindpress
from blindpress.cli import main

pytest_plugins = ["store_fixtures"]
SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
Result = namedtuple("Result", "status out err")


@pytest.fixture(scope="session")
def data():
    """The folder of outside test images."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the outside test images (../shared/data) are missing")
    return SHARED_DATA


@pytest.fixture(scope="session")
def key():
    return blindpress.Key.generate()


@pytest.fixture
def encrypt_bytes(key, tmp_path):
    """Encrypts a file that has this content."""

    def encrypt(data, **options):
        (tmp_path / "source").write_bytes(data)
        return blindpress.encrypt(tmp_path / "source", key, **options)

    return encrypt


@pytest.fixture(scope="session", autouse=True)
def _own_state(tmp_path_factory):
    """What a machine remembers of its stores stays out of the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_flushing():
    """Only a power cut would show it, and it takes half the time of a test that writes many files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda descriptor: None)
        yield


@pytest.fixture
def machine(tmp_path_factory, monkeypatch):
    """Goes over to the machine of this name, which at first remembers nothing."""
    homes = tmp_path_factory.mktemp("machines")
    return lambda name: monkeypatch.setenv("XDG_STATE_HOME", str(homes / name))


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, key):
    """Runs a command line in an empty folder that holds the file `key`. Gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    key.save("key")

    def run(line):
        status = main(shlex.split(line))
        return Result(status, *capsys.readouterr())

    return run


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
