"""blindpress serve"""

import hashlib
import ipaddress
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from blindpress import system
from blindpress.batch import Place, locate
from blindpress.batch.served import TOKEN_VARIABLE
from blindpress.cli import listening, messages
from blindpress.cli.shared_model import SharedModel, read_shared_model
from blindpress.errors import UsageError
from blindpress.provider.target import parse_size


def run(
    store: str,
    /,
    *,
    users: Path | None = None,
    allow_origin: Annotated[list[str] | None, Parameter(negative=())] = None,
    port: listening.Port = 8000,
    host: str = "127.0.0.1",
    max_upload: str = "1GiB",
    jobs: Annotated[int, Parameter(alias="--threads", validator=validators.Number(gte=1))] = 1,
    model: SharedModel = None,
) -> None:
    """Serve encrypted files over HTTP, with no key.

    Parameters
    ----------
    store
        A folder, or a URL such as s3://bucket/photos. Clients must send the token that is in BLINDPRESS_TOKEN.
    users
        A TOML file that gives each user a token, a folder, rights and a quota. BLINDPRESS_TOKEN is then not used.
    allow_origin
        Let pages from this origin, such as https://photos.example.org, call the service. It may be repeated.
    port
        By default 8000; 0 takes any that is free.
    host
        The address to listen on, by default 127.0.0.1. Beyond loopback, put a proxy with TLS in front.
    max_upload
        The largest body that is taken. By default 1GiB.
    jobs
        How many coding jobs run at once, each in its own process. By default 1.
    """
    from blindpress.service.app import create_app
    from blindpress.service.users import User, read_users

    if users:
        admitted = read_users(users)
    elif token := os.environ.get(TOKEN_VARIABLE, "").strip():
        admitted = [User("owner", token)]
    else:
        raise UsageError("the service needs a token", f"put a long random one in {TOKEN_VARIABLE}, or give --users")
    with ExitStack() as held:
        if any(user.quota is not None for user in admitted):
            _be_the_only_one(locate(store), held)
        app = create_app(
            store,
            admitted,
            max_upload=parse_size(max_upload),
            jobs=jobs,
            model=read_shared_model(model),
            origins=allow_origin or (),
        )
        listener = listening.listen(host, port)
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback:
            messages.notice("beyond loopback the token travels in the clear, unless a proxy in front adds TLS")
        messages.say(f"serving {store} at http://{f'[{address}]' if ':' in address else address}:{port}")
        listening.serve(app, listener)


def _be_the_only_one(store: Place, held: ExitStack) -> None:
    """A service counts what it stores itself, so two could together pass a quota."""
    name = hashlib.sha256(system.encode_name(str(store.resolved()))).hexdigest()[:32]
    try:
        held.enter_context(system.locked(system.state_folder() / f"{name}.quotas", wait=False))
    except TimeoutError:
        raise UsageError(f"another service keeps the quotas of {store}", "stop that one first") from None
    except OSError as error:
        messages.notice(f"can't check that no other service keeps these quotas ({error.strerror}): set XDG_STATE_HOME")
