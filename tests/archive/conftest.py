import time
from pathlib import Path

import pytest
from archives import fill
from libraries import LIBRARY, succeeds

from blindpress import Key
from blindpress.batch.disk import DiskPlace


@pytest.fixture
def photos(command):
    return fill(Path("photos"), LIBRARY)


@pytest.fixture
def store(command, photos):
    succeeds(command, "encrypt photos -k key -o store")
    return Path("store")


@pytest.fixture
def friend(command):
    """The public key of the file `friend`."""
    (key := Key.generate()).save("friend")
    return key.recipient


class Killed(BaseException):
    """No handler of ours catches it."""


@pytest.fixture
def before_write(monkeypatch):
    """Calls a function just before a disk's nth write or delete of a name with this ending. By default it kills."""
    plans = []

    def kill():
        raise Killed

    def patched(method):
        def call(place, *arguments, **options):
            if plans and place.address.endswith(plans[-1][0]):
                plans[-1][1] -= 1
                if not plans[-1][1]:
                    plans.pop()[2]()
            return method(place, *arguments, **options)

        return call

    def plan(ending, nth=1, action=kill):
        plans.append([ending, nth, action])

    for name in ("create", "delete"):
        monkeypatch.setattr(DiskPlace, name, patched(getattr(DiskPlace, name)))
    plan.Killed, plan.pending = Killed, plans
    return plan


@pytest.fixture
def clock(monkeypatch):
    """Sets this machine's clock some days ahead of the true time, or behind it."""
    true_time = time.time_ns

    def set_ahead(days):
        monkeypatch.setattr(time, "time_ns", lambda: true_time() + int(days * 86400) * 10**9)

    return set_ahead
