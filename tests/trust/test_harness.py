import os
import signal
from types import SimpleNamespace

import pytest

from blindpress import Error
from fuzz import running


def spin():
    while True:
        pass


def refuse():
    raise Error("no")


@pytest.mark.parametrize(
    ("act", "fault"),
    [(lambda: [][0], "IndexError"), (lambda: os.kill(os.getpid(), signal.SIGKILL), "a crash"), (spin, "a hang")],
)
def test_the_fuzzer_reports_a_planted_fault_saves_its_input_and_goes_on(act, fault, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(running, "WORK", tmp_path)
    monkeypatch.setattr(running, "HANG_SECONDS", 0.3)
    inputs = [running.case_random(0, number).randbytes(8) for number in range(6)]
    target = SimpleNamespace(
        __name__="planted",
        case=lambda rng: {"part": rng.randbytes(8)},
        check=lambda parts: act() if parts["part"] == inputs[2] else refuse(),
    )
    assert running.fuzz(target, seed=0, seconds=99, cases=6) == 1
    assert (tmp_path / "found/planted-0-2/part").read_bytes() == inputs[2]
    assert f"FAULT: {fault}" in (printed := capsys.readouterr().out) and "6 cases" in printed
