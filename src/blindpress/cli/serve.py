"""blindpress serve"""

import ipaddress
import os
import socket
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter, validators

from blindpress import extras
from blindpress.batch.served import TOKEN_VARIABLE
from blindpress.cli import messages
from blindpress.errors import Error, UsageError
from blindpress.provider.target import parse_size


def run(
    store: str,
    /,
    *,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8000,
    host: str = "127.0.0.1",
    max_upload: str = "1GiB",
    jobs: Annotated[int, Parameter(alias="--threads", validator=validators.Number(gte=1))] = 1,
) -> None:
    """Serve encrypted files over HTTP, with no key. Clients must send the token that is in BLINDPRESS_TOKEN.

    Parameters
    ----------
    store
        A folder, or a URL such as s3://bucket/photos.
    port
        0 takes any that is free.
    host
        The address to listen on. Beyond loopback, put a proxy with TLS in front.
    max_upload
        The largest body that is taken.
    jobs
        How many coding jobs run at once, each in its own process.
    """
    extras.require("fastapi", "service")
    uvicorn = extras.require("uvicorn", "service")
    from blindpress.service.app import create_app

    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise UsageError("the service needs a token", f"export {TOKEN_VARIABLE}=$(openssl rand -hex 32)")
    app = create_app(store, token, max_upload=parse_size(max_upload), jobs=jobs)
    listener = _listen(host, port)
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        messages.notice("beyond loopback the token travels in the clear, unless a proxy in front adds TLS")
    messages.say(f"serving {store} at http://{f'[{address}]' if ':' in address else address}:{port}")
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=10)
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Error(f"can't listen on {host} port {port}: {error.strerror}", "give another --port or --host") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
