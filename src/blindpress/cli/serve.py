"""blindpress serve"""

import ipaddress
import os
from typing import Annotated

from cyclopts import Parameter, validators

from blindpress.batch.served import TOKEN_VARIABLE
from blindpress.cli import listening, messages
from blindpress.cli.shared_model import SharedModel, read_shared_model
from blindpress.errors import UsageError
from blindpress.provider.target import parse_size


def run(
    store: str,
    /,
    *,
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

    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise UsageError("the service needs a token", f"export {TOKEN_VARIABLE}=$(openssl rand -hex 32)")
    app = create_app(store, token, max_upload=parse_size(max_upload), jobs=jobs, model=read_shared_model(model))
    listener = listening.listen(host, port)
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        messages.notice("beyond loopback the token travels in the clear, unless a proxy in front adds TLS")
    messages.say(f"serving {store} at http://{f'[{address}]' if ':' in address else address}:{port}")
    listening.serve(app, listener)
