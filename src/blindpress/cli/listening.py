"""Running an HTTP application until Ctrl-C."""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from cyclopts import Parameter, validators

from blindpress.errors import Error

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))]

_IDLE_SECONDS = 75  # Longer than a proxy or client keeps a connection, or its next request could cross our closing it.


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Error(f"can't listen on {host} port {port}: {error.strerror}", "give another --port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: Callable[..., Any], listener: socket.socket) -> None:
    import uvicorn

    timeouts: dict[str, Any] = {"timeout_keep_alive": _IDLE_SECONDS, "timeout_graceful_shutdown": 10}
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", **timeouts)
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
