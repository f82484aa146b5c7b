import io
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np
import psutil
import pytest
import scipy.sparse
from archives import container, contents, fill
from sklearn.linear_model import orthogonal_mp

DRAW = np.random.default_rng(0)
ATOMS = DRAW.standard_normal((40, 16))
ATOMS /= np.linalg.norm(ATOMS, axis=1, keepdims=True)
SIGNALS = DRAW.standard_normal((30, 16))
CODES = "/dictionaries/d/codes?max_atoms=4"


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


def test_scrambled_signals_get_the_codes_of_the_plain_ones(client):
    secret = np.linalg.qr(DRAW.standard_normal((16, 16)))[0]
    assert client.put("/dictionaries/d", content=npy(ATOMS @ secret.T)).json() == {"atoms": 40, "length": 16}
    answer = client.post(CODES, content=npy(np.asfortranarray(SIGNALS @ secret.T)))
    codes = scipy.sparse.load_npz(io.BytesIO(answer.content)).toarray()
    np.testing.assert_allclose(codes, orthogonal_mp(ATOMS.T, SIGNALS.T, n_nonzero_coefs=4).T, atol=1e-9)
    assert client.put("/dictionaries/d", content=npy(ATOMS)).status_code == 409
    assert client.delete("/dictionaries/d").status_code == 204
    assert client.post(CODES, content=npy(SIGNALS)).status_code == 404


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"text",
        npy(ATOMS)[:-1],
        npy(ATOMS).replace(b"(40, 16), }         ", b"(40000000000, 16), }"),
        npy(np.array([[None]])),
        npy(ATOMS[0]),
        npy(ATOMS * np.nan),
        npy(np.ones((5000, 1))),
    ],
    ids=len,
)
def test_a_malformed_array_is_refused(client, store, body):
    assert client.put("/dictionaries/d", content=body).status_code in (400, 422)
    assert contents(store) == {}
    client.put("/dictionaries/d", content=npy(ATOMS))
    assert client.post(CODES, content=body).status_code in (400, 422)


def test_a_misspelt_parameter_is_named_and_not_ignored(client):
    for answer in (client.post(f"{CODES}&max_eror=1", content=npy(SIGNALS)), client.get("/files?max_eror=1")):
        assert answer.status_code == 400 and "max_eror" in answer.json()["error"]


def test_stalled_jobs_are_limited_and_stall_no_preview_and_a_dead_worker_is_replaced(client, store, running):
    fill(store, {"a": container()})
    client.put("/dictionaries/d", content=npy(ATOMS))
    (worker,) = [child for child in psutil.Process(running[1].pid).children() if "spawn_main" in str(child.cmdline())]
    worker.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(5) as pool:
        try:
            jobs = [pool.submit(client.post, CODES, content=npy(SIGNALS)) for _ in range(5)]
            assert next(as_completed(jobs)).result().status_code == 429
            assert client.get("/files/a?bpp=1").status_code == 200
        finally:
            worker.kill()
    statuses = [job.result().status_code for job in jobs]  # A job whose body came after the kill gets a new worker.
    assert statuses.count(429) == 1 and {429, 503} <= set(statuses) <= {200, 429, 503}
    assert client.put("/dictionaries/e", content=npy(ATOMS)).status_code == 201
