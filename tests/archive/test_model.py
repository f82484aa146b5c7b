"""Random histories against an oracle that knows nothing of the catalogue. `pytest -m long` runs 500.

Its promise: no content that was backed up is lost until `rm`, or a machine that held it, has changed or removed it,
and the age that was given to `prune` has truly passed. Under a policy, also: no protected picture is shrunk, none goes
below the floor, and no reader is dropped, whatever a provider does with `compress`.
"""

import contextlib
import functools
import io
import random
import shutil
import time
from collections import defaultdict
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import rated
from oracle import Oracle, original
from pictures import photograph
from PIL import Image

import blindpress
import blindpress.system
from blindpress import Archive, Key, cli
from blindpress.archive.clock import ClockError

DAY = 86400 * 10**9
YEAR = 365 * DAY
MACHINES = ("desk", "laptop", "nas")
PATHS = [f"{folder}{name}.jpg" for folder in ("", "a/") for name in "xyz"]
FLOOR = 70
STARRED = ("picture 0", "picture 3")
FRIEND = Key.generate()
AUNT = Key.generate()
OPTIONS = [
    *[{"update": True}] * 3,
    *[{"mirror": True}] * 5,
    {},
    {"mirror": True, "force": True},
    {"force": True},
    {"update": True, "unshrink": True},
    {"force": True, "quality": 40},
    {"mirror": True, "quality": 60},
    {"update": True, "floor": "quality=80"},
    {"mirror": True, "floor": "none", "tune": "psnr"},
    {"mirror": True, "keep_bytes": True},
    {"update": True, "keep_pixels": True, "embed_model": False},
    {"mirror": True, "recipients": [AUNT.recipient]},
    {"mirror": True, "exclude": "a"},
    {"mirror": True, "new": True},
    {"mirror": True, "force": True, "dry_run": True},
]


@functools.cache
def pictures():
    """Each says which it is in a tag, which shrinking keeps. Pairs have one date, as a picture and its edit do."""
    made = []
    for number in range(6):
        exif = Image.Exif()
        exif[0x010E] = name = f"picture {number}"
        exif.get_ifd(0x8769)[0x9003] = f"{2010 + number // 2}:01:01 12:00:00"
        options = {"xmp": rated(5)} if name in STARRED else {}
        Image.fromarray(photograph(48, 64, left=70 * number)).save(file := io.BytesIO(), "jpeg", exif=exif, **options)
        made.append(file.getvalue())
    return made


def content_of(data):
    return Image.open(io.BytesIO(data)).getexif()[0x010E] if data.startswith(b"\xff\xd8") else data.decode()


class History:
    def __init__(self, seed, key, machine, before_write, monkeypatch):
        self.rng = random.Random(seed)
        self.key = key
        self.machine = machine
        self.before_write = before_write
        self.plain = seed % 3 == 2
        self.oracle = Oracle()
        self.log = []
        self.texts = 0
        self.elapsed = 0  # that has been added to the true time
        self.skew = 0  # of the clock of the machine that is running
        self.rotten = set()  # the contents of the files that were damaged
        self.verified = defaultdict(set)  # those of them that each machine has been told of
        self.sent = set()  # the copies that the camera has sent
        self.unaccepted = set()  # those of them that wait
        self.has_policy = False
        self.least = {}  # the quality that the policy has promised each content
        self.is_shared = False  # whether the policy's reader has been given every file
        self.opened = {}
        self.true_time = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: self.now() + self.skew)
        for name in (*MACHINES, "camera"):
            Path(name).mkdir()

    def now(self):
        return self.true_time() + self.elapsed

    def here(self, who):
        return {path: content_of(data) for path, data in contents(Path(who)).items()}

    @contextlib.contextmanager
    def on(self, who, *, key=True, wrong_clock=0.1):
        """A command may refuse, or be killed. Neither may lose anything."""
        skew, self.skew = self.skew, 0
        if self.rng.random() < wrong_clock:
            self.skew = self.rng.choice([-27 * YEAR, -27 * YEAR, 10 * YEAR, -DAY // 5, DAY // 5])
        self.machine(who)
        self.log.append(f"  on {who}, clock off by {self.skew / DAY:g} days")
        try:
            yield Archive("store", self.key if key else None, threads=1)
        except (blindpress.Error, self.before_write.Killed) as error:
            self.log.append(f"  {error!r}")
        finally:
            self.skew = skew

    @contextlib.contextmanager
    def interrupted(self, who, may_overlap=True):
        """At one of its writes, a run may be killed, or wait while another machine runs."""
        depth = len(self.before_write.pending)
        where = self.rng.choice([".bp", ".bprecord"]), self.rng.randint(1, 3)
        other = self.rng.choice([each for each in MACHINES if each != who])

        def meanwhile():
            self.log.append("meanwhile:")
            self.rng.choice([self.back_up, self.back_up, self.prune])(other, may_overlap=False)
            self.log.append("going on")
            self.machine(who)

        how = self.rng.choice(["not", "not", "not", "killed", "overlapped" if may_overlap else "not"])
        self.before_write(*{"not": ["-"], "killed": where, "overlapped": (*where, meanwhile)}[how])
        try:
            yield how
        finally:
            del self.before_write.pending[depth:]

    # What people do at home.

    def edit(self, who):
        rng = self.rng
        for _ in range(rng.randint(0, 3)):
            files = sorted(contents(Path(who)))
            old = Path(who, rng.choice(files)) if files else None
            new = rng.choice(PATHS)
            match rng.choice(["text", "picture", "rename", "copy", "delete"] if old else ["text", "picture"]):
                case "text":
                    self.texts += 1
                    fill(Path(who), {new: b"text %03d" % self.texts})
                case "picture":
                    fill(Path(who), {new: rng.choice(pictures())})
                case "copy":
                    fill(Path(who), {new: old.read_bytes()})
                case "rename":
                    Path(who, new).parent.mkdir(exist_ok=True)
                    old.replace(Path(who, new))
                case "delete":
                    old.unlink()

    def take_stale_copy(self, who):
        """Of another machine's folder, as that is now."""
        shutil.copytree(self.rng.choice([each for each in MACHINES if each != who]), who, dirs_exist_ok=True)

    def lose_journal(self, who):
        self.machine(who)
        for path in blindpress.system.state_folder().glob(self.rng.choice(["*", "*.journal"])):
            path.unlink()
        self.verified[who].clear()

    def unmount(self, who):
        Path(who).rename("away")
        Path(who).mkdir()
        self.back_up(who, options={"mirror": True}, edit=False)
        Path(who).rmdir()
        Path("away").rename(who)

    def wait(self, who):
        self.elapsed += self.rng.choice([2, 20, 45]) * DAY

    # The owner's commands.

    def back_up(self, who, *, options=None, edit=True, may_overlap=True):
        if edit:
            self.edit(who)
        options = options or self.rng.choice(OPTIONS)
        here = self.here(who)
        self.log.append(f"back up {who} {options}: {here}")
        if options.get("dry_run"):
            before = contents(Path("store"))
            with self.on(who) as archive:
                archive.backup(who, plain_names=self.plain, **options)
            assert contents(Path("store")) == before
            return
        self.oracle.before_backup(who, here, options, self.now())
        steps = len(self.log)
        held = set(self.oracle.held[who])
        with self.on(who) as archive, self.interrupted(who, may_overlap):
            report = archive.backup(who, plain_names=self.plain, **options)
            was_overlapped = "meanwhile:" in self.log[steps:]
            self.log.append(f"  {[(each.path, each.value, each.error) for each in report]}")
            self.no_bugs(report)
            if was_overlapped:  # Only what it has stored is sure to be newer than the other run's changes.
                sure = [each for each in report if each.value in ("add", "add beside", "replace") and each.bytes_out]
                self.oracle.held[who] |= set(here.items())
                self.oracle.ever |= set(here.items())
            else:
                sure = list(report)
            self.oracle.after_backup(who, here, sure)
            kept = {here[each.path] for each in sure if each.path in here and not each.error and each.value != "stale"}
            self.rotten -= kept & self.verified[who]
            if report.ok and not was_overlapped:
                self.note_enforcement()
        if "meanwhile:" in self.log[steps:]:  # Its changes may have come after the other run's.
            self.oracle.release_changed(held, here, options, self.now())
        self.oracle.held[who] |= set(here.items())  # A run that was killed may have stored any of them.
        self.oracle.ever |= {(original(path), content) for path, content in here.items()}

    def send(self, who):
        self.edit("camera")
        here = self.here("camera")
        options = {"update": self.rng.random() < 0.8}
        self.log.append(f"send {options}: {here}")
        self.oracle.before_backup("camera", here, options, self.now())
        with self.on("camera", key=False) as archive:
            report = archive.backup("camera", recipients=[self.key.recipient], plain_names=self.plain, **options)
            self.log.append(f"  {[(each.path, each.value, each.error) for each in report]}")
            self.no_bugs(report)
            sent = [each for each in report if each.bytes_out]
            self.oracle.after_backup("camera", here, sent)
            self.unaccepted |= {(each.path, here[each.path]) for each in sent}
            self.sent |= self.unaccepted
            self.is_shared = self.is_shared and not sent

    def restore(self, who):
        """Into an empty folder, from which the machine then carries on."""
        as_of = None if self.rng.random() < 0.7 else time.strftime("%FT%T", time.localtime(self.now() / 1e9 - 864000))
        self.log.append(f"restore to {who} as of {as_of}")
        shutil.rmtree(who)
        Path(who).mkdir()
        with self.on(who) as archive:
            self.no_bugs(archive.restore(who, as_of=as_of))
        here = self.here(who)
        self.oracle.held[who] |= set(here.items())
        if as_of:  # Going back is a change to what the archive has now.
            self.oracle.held[who] |= {copy for copy in self.oracle.owed if copy[0] in map(original, here)}
            self.oracle.held[who] |= {
                (name, c) for name in here for path, c in self.oracle.owed if path == original(name)
            }

    def remove(self, who):
        path = self.rng.choice(PATHS)
        self.log.append(f"rm {path}")
        for copy in [copy for copy in self.oracle.ever if copy[0] == path]:
            self.oracle.release(copy, self.now())
        self.nameless_go(path)
        with self.on(who) as archive:
            archive.remove(include=f"/{path.removesuffix('.jpg')}.*")

    def nameless_go(self, path):
        """A content that came back under another of its names goes with that name."""
        for _, content in [copy for copy in self.oracle.ever if copy[0] == path and copy[1] in self.oracle.nameless]:
            self.oracle.release((path, content), self.now())

    def prune(self, who, may_overlap=True):
        days = self.rng.choice([0, 30])
        self.log.append(f"prune {days}d")
        with self.on(who) as archive, self.interrupted(who, may_overlap):
            try:
                self.no_bugs(archive.prune(f"{days}d"))
            finally:
                self.expire(days)

    def expire(self, days):
        """Clocks that are a few hours off can't be told from the truth."""
        slack = DAY // 2 if days else 0
        self.oracle.expire(self.now() - days * DAY + slack, sound=self.stored().keys() | self.unsure_heirs())

    def unsure_heirs(self):
        """An heir that was never stored, or waits for accept, has replaced nothing."""
        return set(self.oracle.heirs.values()) - self.rotten

    def verify(self, who):
        self.log.append(f"verify on {who}")
        with self.on(who) as archive:
            self.no_bugs(archive.verify())
            self.verified[who] = set(self.rotten)

    def accept(self, who):
        self.log.append("accept")
        with self.on(who, wrong_clock=0) as archive:
            try:
                self.no_bugs(archive.accept())
            except ClockError:  # The archive began under a wrong clock, and the error says what to do.
                self.no_bugs(archive.accept(force=True))
            self.unaccepted.clear()

    def set_policy(self, who):
        size = sum(map(len, contents(Path("store")).values()))
        text = f"""
            floor = "quality={FLOOR}"
            recipients = ["{FRIEND.recipient}"]
            budget = {max(int(size * self.rng.uniform(0.9, 1.5)), 1)}
            history = "30d"
            [[protect]]
            min-rating = 4
        """
        self.log.append("policy")
        if Path("store/_catalogue").exists():
            with self.on(who) as archive:
                archive.set_policy(text)
                self.has_policy = True

    def tidy(self, who):
        options = self.rng.choice([{}, {}, {"quality": 20}])
        self.log.append(f"tidy {options}")
        with self.on(who) as archive, self.interrupted(who, may_overlap=False):
            try:
                report = archive.tidy(**options)
            finally:
                if self.has_policy:
                    self.expire(30)
            self.no_bugs(report)
            if all("budget" in str(each.error) for each in report.failures):
                self.note_enforcement()

    def note_enforcement(self):
        """From now on, what is listed must keep what the policy asks for, or what it has."""
        if self.has_policy and not self.rotten and not self.unaccepted:
            for content, quality in self.listed().items():
                wanted = 100 if content in STARRED else FLOOR
                self.least[content] = max(self.least.get(content, 0), min(wanted, quality))
            self.is_shared = True

    # The provider.

    def compress(self, who):
        target = self.rng.choice(["--quality 1", "--bytes 300", "--total 2kB --min-quality 0", "--psnr 22", "--fit 16"])
        self.log.append(f"compress {target}")
        with contextlib.redirect_stderr(io.StringIO()):
            cli.main(["compress", "store", "--in-place", "--threads", "1", *target.split()])

    def damage_file(self, who):
        files = sorted(Path("store").rglob("*.bp"), key=lambda path: (self.open(path.read_bytes()) or ("",))[0])
        if not files or self.unaccepted:
            return
        path = self.rng.choice(files)
        data = path.read_bytes()
        if not self.open(data):
            return
        content = self.open(data)[0]
        how = self.rng.choice(["flip", "cut", "delete"])
        self.log.append(f"{how} a file of {content}")
        self.rotten.add(content)
        self.least.pop(content, None)
        for known in self.verified.values():
            known.discard(content)
        at = self.rng.randrange(len(data))
        if how == "delete":
            path.unlink()
        else:
            path.write_bytes(data[:at] + (bytes([data[at] ^ 1]) + data[at + 1 :] if how == "flip" else b""))

    def damage_record(self, who):
        """The owner finds out, and accepts what is left."""
        records = sorted(Path("store").glob("_catalogue/*.bprecord"))
        if len(records) < 3 or self.has_policy:  # The policy may be in it.
            return
        path = self.rng.choice(records)
        self.log.append(f"damage record {path.name}")
        path.write_bytes(path.read_bytes()[:-1] + b"?")
        self.oracle.nameless |= {content for _, content in self.oracle.ever}
        self.unaccepted |= self.sent  # It may be the record that accepted them.
        self.check()
        self.accept(who)

    # What must hold.

    def no_bugs(self, report):
        assert not [each.error for each in report if "unexpected" in str(each.error)]

    def open(self, blob):
        """A stored file's content and quality, from that file alone. None if it is damaged."""
        if blob not in self.opened:
            try:
                content = content_of(blindpress.decrypt_file(blob, self.key, threads=1))
                self.opened[blob] = content, blindpress.info(blob)["quality"] or 100
            except blindpress.Error:
                self.opened[blob] = None
        return self.opened[blob]

    def stored(self, names=None):
        """The best quality of each content."""
        best = {}
        for name, blob in contents(Path("store")).items():
            if name.endswith(".bp") and (names is None or name in names) and self.open(blob):
                content, quality = self.open(blob)
                best[content] = max(best.get(content, 0), quality)
        return best

    def listed(self, **options):
        self.machine("checker")
        shutil.rmtree(blindpress.system.state_folder(), ignore_errors=True)
        return self.stored({entry.file.stored for entry in Archive("store", self.key).listing(**options)})

    def check(self):
        if not Path("store").exists():
            return
        owed = {copy: since for copy, since in self.oracle.owed.items() if copy[1] not in self.rotten}
        stored = self.stored()
        in_history = self.listed(history=True)
        listed = self.listed()
        for copy, since in owed.items():
            content = copy[1]
            assert content in stored, f"{copy} is lost"
            if copy not in self.unaccepted:
                assert content in in_history, f"{copy} is in no history"
                assert since is not None or content in listed, f"{copy} has left the listing"
        self.least = {content: least for content, least in self.least.items() if content in listed}
        for content, least in self.least.items():
            assert stored[content] >= least, f"{content} was shrunk to {stored[content]}"

    def check_restores(self):
        """At the end, with every command's own word for it."""
        self.accept("desk")
        if not Path("store/_catalogue").exists():
            return
        for key in [self.key, FRIEND] if self.is_shared and not self.rotten else [self.key]:
            shutil.rmtree("back", ignore_errors=True)
            self.machine(f"new {key.recipient}")
            Archive("store", key, threads=1).restore("back", salvage=bool(self.rotten))
            back = {(original(path), content) for path, content in self.here("back").items()}
            for (path, content), since in self.oracle.owed.items():
                if since is None and content not in self.rotten:
                    is_there = (path, content) in back
                    assert is_there or (content in self.oracle.nameless and content in {c for _, c in back})

    def step(self):
        weights = {
            self.back_up: 16,
            self.prune: 4,
            self.wait: 3,
            self.take_stale_copy: 2,
            self.restore: 2,
            self.accept: 2,
            self.compress: 2,
            self.tidy: 2,
            self.verify: 2,
            self.lose_journal: 1,
            self.unmount: 1,
            self.send: 1,
            self.remove: 1,
            self.set_policy: 1,
            self.damage_file: 1,
            self.damage_record: 1,
        }
        (action,) = self.rng.choices(list(weights), list(weights.values()))
        who = self.rng.choice(MACHINES)
        self.log.append(f"{action.__name__} ({who})")
        action(who)


def marks_for(seed):
    return [] if seed < 4 else [pytest.mark.slow] if seed < 40 else [pytest.mark.long]


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=marks_for(seed)) for seed in range(500)])
def test_a_random_history_loses_nothing_that_its_owner_kept(seed, key, tmp_path, machine, before_write, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("blindpress.archive.catalogue.RECORDS_PER_SNAPSHOT", 9)
    monkeypatch.setattr("random._urandom", random.Random(seed).randbytes)  # It gives ids, and so conflicts' names.
    history = History(seed, key, machine, before_write, monkeypatch)
    try:
        for _ in range(40):
            history.step()
            history.check()
        history.check_restores()
    finally:
        print("\n".join(history.log))
