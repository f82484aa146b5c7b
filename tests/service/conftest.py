import shutil

import httpx
import pytest
from servers import TOKEN, service


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    store = tmp_path_factory.mktemp("served") / "store"
    store.mkdir()
    with service(store, "--max-upload", "12MB") as (process, url):
        yield store, process, url


@pytest.fixture
def store(running):
    """The folder that is served, emptied."""
    shutil.rmtree(running[0])
    running[0].mkdir()
    return running[0]


@pytest.fixture
def client(running, store):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=running[2], headers=headers, trust_env=False, timeout=300) as client:
        yield client
