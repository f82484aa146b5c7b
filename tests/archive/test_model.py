"""Random histories against a plain dictionary. `pytest -m long` runs many more."""

import contextlib
import random
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest
from archives import fill
from libraries import files_in, listed, picture, restored, succeeds

import blindpress
from blindpress import imagefiles

PATHS = [f"{folder}{name}.jpg" for folder in ("", "a/", "b/c/") for name in "xyz"]
CONTENTS = [picture(40 * n) for n in range(3)] + [b"%d" % n * 50 for n in range(8)]


class History:
    """Two machines back up their own halves of the paths, and each prunes. `model` is what the archive must hold."""

    def __init__(self, seed, naming, command, machine, before_write, key, monkeypatch):
        self.rng, self.naming = random.Random(seed), naming
        self.command, self.machine, self.before_write, self.monkeypatch = command, machine, before_write, monkeypatch
        self.model, self.listings, self.sources = {}, [], {"one": {}, "two": {}}
        self.unsure = {}  # for the paths of a run that was killed, the other content that each may have
        self.horizon = 0  # the time up to which listings may have been pruned
        blobs = (blindpress.encrypt(fill(Path("seeds"), {"a": data}) / "a", key) for data in CONTENTS[:3])
        shrunk = (blindpress.decrypt_file(blindpress.compress(blob, psnr=27), key) for blob in blobs)
        self.originals = dict(zip(shrunk, CONTENTS, strict=False))

    def change(self, who):
        """Add, edit, duplicate, rename, delete or touch."""
        rng, sources = self.rng, self.sources[who]
        for _ in range(rng.randint(1, 4)):
            path, old = f"{who} {rng.choice(PATHS)}", rng.choice([*sources] or [None])
            match rng.choice(["write", "write", "rename", "delete"]) if old else "write":
                case "write":
                    sources[path] = rng.choice(CONTENTS)
                case "rename":
                    sources[path] = sources.pop(old)
                case "delete":
                    del sources[old]
        shutil.rmtree(who, ignore_errors=True)
        fill(Path(who), sources).mkdir(exist_ok=True)

    def back_up(self, who, interruption=None):
        self.change(who)
        sources, mirror = self.sources[who], self.rng.random() < 0.6
        others = "--exclude 'two *'" if who == "one" else "--exclude 'one *'"
        line = f"encrypt {who} -k key -o store --threads 1 {self.naming} " + (
            f"--mirror --force {others}" if mirror else "--update"
        )
        leaving = {path: None for path in (*self.model, *self.unsure) if path.startswith(who) and mirror} | sources
        for path, data in leaving.items():
            self.unsure.setdefault(path, {self.model.get(path)}).add(data)
        if self.attempt(who, line, interruption):
            self.model = {path: data for path, data in (self.model | leaving).items() if data is not None}
            self.unsure = {path: maybe for path, maybe in self.unsure.items() if path not in leaving}

    def prune(self, who, interruption=None):
        if Path("store/_catalogue").exists():
            age = self.rng.choice([0, 2])
            self.attempt(who, f"prune store -k key --threads 1 --older-than {age}d", interruption)
            self.horizon = max(self.horizon, time.time_ns() - age * 86400 * 10**9)

    def attempt(self, who, line, interruption):
        """Whether it ran to its end. At one of its writes it may be killed, or wait for the other machine."""

        def meanwhile():
            interruption()
            self.machine(who)

        self.machine(who)
        depth = len(self.before_write.pending)
        step = self.rng.choice([".bp", ".bprecord"]), self.rng.randint(1, 3)
        self.before_write(*step, meanwhile) if callable(interruption) else self.before_write(
            *step if interruption else ["-"]
        )
        try:
            with contextlib.suppress(self.before_write.Killed):
                return succeeds(self.command, line) or True
            return False
        finally:
            del self.before_write.pending[depth:]

    def step(self):
        who, other = self.rng.sample(["one", "two"], 2)
        beside = self.rng.choice([self.back_up, self.back_up, self.prune])
        interruption = self.rng.choice([None, "kill", lambda: beside(other), lambda: beside(other, "kill")])
        match self.rng.choice(["back up"] * 5 + ["prune", "prune", "shrink", "wait"]):
            case "back up":
                self.back_up(who, interruption)
            case "prune":
                self.prune(who, interruption)
            case "shrink" if files_in():
                succeeds(self.command, "compress store --in-place --psnr 27")
            case "wait":
                self.monkeypatch.setattr(time, "time_ns", lambda before=time.time_ns: before() + 90_000 * 10**9)

    def check(self):
        """Every listing restores: the current one, and those that no prune may have touched."""
        if not Path("store/_catalogue").exists():
            return
        now = self.restore("")
        assert now.keys() == listed(self.command).keys()
        now = {path: data for path, data in now.items() if ".conflict-" not in path or not self.unsure}
        for path in now.keys() | self.model.keys():
            assert now.get(path) in self.unsure.get(path, [self.model.get(path)]), path
        if not self.unsure:
            self.listings.append((time.time_ns(), dict(self.model)))
        if kept := [each for each in self.listings if each[0] > self.horizon]:
            when, model = self.rng.choice(kept)
            assert self.restore(f"--as-of {datetime.fromtimestamp(when / 1e9).isoformat()}") == model

    def restore(self, options):
        """With each shrunk picture standing for its original."""
        found = {}
        for name, data in restored(self.command, options).items():
            unmarked = imagefiles.without_marker(data)
            found[name.removesuffix(".png")] = self.originals[unmarked[0]] if unmarked else data
        return found


SEEDS = [*range(2), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 100))]


@pytest.mark.parametrize("naming", ["", "--plain-names"])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_listing_of_a_random_history_restores(seed, naming, command, machine, before_write, key, monkeypatch):
    monkeypatch.setattr("blindpress.archive.catalogue.RECORDS_PER_SNAPSHOT", 7)
    history = History(seed, naming, command, machine, before_write, key, monkeypatch)
    for _ in range(25):
        history.step()
        history.check()
    for who in ("one", "two"):
        while any(path.startswith(who) for path in history.unsure):
            history.back_up(who)
    history.prune("one")
    history.check()
    succeeds(command, "verify store -k key")
