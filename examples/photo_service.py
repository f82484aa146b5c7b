"""An encrypted photo service with two users. No picture touches a disk unencrypted. It needs httpx."""

import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import numpy as np

import blindpress

keys = {name: blindpress.Key.generate() for name in ("ann", "bob")}  # Each user keeps her own.
tokens = {name: secrets.token_hex(32) for name in keys}


def call(user: str, method: str, name: str, **options) -> httpx.Response:
    return httpx.request(method, f"{url}/files/{name}", headers={"Authorization": f"Bearer {tokens[user]}"}, **options)


def upload(user: str, number: int) -> int:
    """A camera's bytes would do as well as this array. The floor says how far the service may shrink it."""
    picture = np.random.default_rng(number).normal(np.arange(256) / 2 + 64, 3, (192, 256)).astype(np.uint8)
    return call(
        user, "PUT", f"{user}/{number}.bp", content=blindpress.encrypt(picture, keys[user], floor=35)
    ).status_code


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "store").mkdir()
    users = Path(folder, "users.toml")
    users.touch(mode=0o600)
    users.write_text(
        f'[ann]\ntoken = "{tokens["ann"]}"\nquota = "60kB"\nshrink = true\n'
        f'[bob]\ntoken = "{tokens["bob"]}"\nquota = "60kB"\n'
    )
    command = [sys.executable, "-m", "blindpress", "serve", f"{folder}/store", "--users", str(users), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            url = next(line for line in service.stderr if line.startswith("serving")).split()[-1]

            # Ann shares a picture, by sealing it for Bob's public key too. He can't read her folder.
            upload("ann", 0)
            stored = call("ann", "GET", "ann/0.bp").content
            shared = blindpress.rekey(stored, keys["ann"], keys["ann"], recipients=[keys["bob"].recipient])
            call("bob", "PUT", "bob/from-ann.bp", content=shared).raise_for_status()
            print("Bob asks for Ann's own file:", call("bob", "GET", "ann/0.bp").status_code)

            # The service cuts a preview with no key.
            preview = call("bob", "GET", "bob/from-ann.bp", params={"fit": 64}).content
            print("Bob's preview:", blindpress.decrypt(preview, keys["bob"], fit=64).shape)

            # Past her quota, Ann's pictures are shrunk to make room. Past his, Bob is refused.
            for user in keys:
                print(f"{user.title()} uploads:", [upload(user, number) for number in range(1, 5)])
            print("Ann's first picture now has", blindpress.info(call("ann", "GET", "ann/0.bp").content)["psnr"], "dB")
        finally:
            service.terminate()
