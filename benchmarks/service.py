"""Previews under load from this process, over loopback: python -m benchmarks.service [SECONDS]"""

import asyncio
import io
import itertools
import os
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
import uvloop

import blindpress
from benchmarks.budget import KODAK
from benchmarks.tables import publish
from tests.servers import TOKEN, service

CONNECTIONS = 16
BPP = 0.25
USERS = 1000
LEAST_PREVIEWS = 1000  # a second
LEAST_SHARE_WITH_USERS = 0.9


async def ask(url, previews, until, waits):
    """One connection's requests, one after another. Any answer but the right bytes ends the benchmark."""
    reader, writer = await asyncio.open_connection(url.host, url.port)
    for (name, token), expected in itertools.cycle(previews.items()):
        if (began := time.perf_counter()) > until:
            break
        writer.write(
            f"GET /files/{name}?bpp={BPP} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200") and b"content-length: %d\r" % len(expected) in head, head
        assert await reader.readexactly(len(expected)) == expected
        waits.append(time.perf_counter() - began)
    writer.close()


async def load(url, previews, seconds, server):
    waits, until = [], time.perf_counter() + seconds
    asking = asyncio.gather(*(ask(url, previews, until, waits) for _ in range(CONNECTIONS)))
    await asyncio.sleep(seconds / 10)
    early = server.memory_info().rss
    await asking
    median, slow, slowest = np.percentile(waits, [50, 99, 100]) * 1000
    memory = f"{early / 1e6:.1f}, {server.memory_info().rss / 1e6:.1f}"
    return [f"{seconds:g} s", f"{len(waits) / seconds:,.0f}", f"{median:.1f}, {slow:.1f}, {slowest:.0f}", memory]


def npy(*shape):
    np.save(out := io.BytesIO(), np.random.default_rng(0).standard_normal(shape, np.float32))
    return out.getvalue()


async def measure(url, previews, seconds, server):
    rows = [["Previews alone", *await load(url, previews, seconds, server)]]
    headers, signals = {"Authorization": f"Bearer {TOKEN}"}, npy(40_000, 64)
    async with httpx.AsyncClient(base_url=url, headers=headers, timeout=None, trust_env=False) as client:
        (await client.put("/dictionaries/d", content=npy(2048, 64))).raise_for_status()
        (await client.post("/dictionaries/d/codes?max_atoms=1", content=npy(1, 64))).raise_for_status()
        loading = asyncio.create_task(load(url, previews, seconds / 4, server))
        while not loading.done():
            (await client.post("/dictionaries/d/codes?max_atoms=60", content=signals)).raise_for_status()
        return [*rows, ["While a coding job runs", *loading.result()]]


def with_users(store, previews, seconds):
    """Each user has a quota, and one of the pictures."""
    theirs, tables = {}, []
    with tempfile.TemporaryDirectory() as top:
        for number, ((name, _), expected) in zip(range(USERS), itertools.cycle(previews.items())):
            token = os.urandom(32).hex()
            Path(top, "store", f"user{number}").mkdir(parents=True)
            os.link(Path(store, name), Path(top, "store", f"user{number}", name))
            theirs[f"user{number}/{name}", token] = expected
            tables.append(f'[user{number}]\ntoken = "{token}"\nquota = "5GB"\n')
        users = Path(top, "users.toml")
        users.touch(0o600)
        users.write_text("".join(tables))
        with service(Path(top, "store"), "--users", str(users)) as (process, url):
            row = uvloop.run(load(httpx.URL(url), theirs, seconds, psutil.Process(process.pid)))
    return [f"With {USERS:,} users", *row]


def main(seconds=60):
    key, previews = blindpress.Key.generate(), {}
    with tempfile.TemporaryDirectory() as store:
        for path in sorted(KODAK.glob("*.png")):
            Path(store, name := f"{path.name}.bp").write_bytes(blob := blindpress.encrypt(path, key))
            previews[name, TOKEN] = blindpress.compress(blob, bpp=BPP)
        with service(store) as (process, url):
            rows = uvloop.run(measure(httpx.URL(url), previews, float(seconds), psutil.Process(process.pid)))
        rows.append(with_users(store, previews, float(seconds)))
    alone, _, among_users = (float(row[2].replace(",", "")) for row in rows)
    print(f"{alone:,.0f} previews a second (target: {LEAST_PREVIEWS:,})")
    print(f"{among_users / alone:.0%} of that with users (target: {LEAST_SHARE_WITH_USERS:.0%})")
    header = [
        "Load",
        "For",
        "Previews a second",
        "Wait in ms: median, 99%, longest",
        "MB: early, at the end",
    ]
    publish("service-load", header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
