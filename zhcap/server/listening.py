"""Take an address, decide what it needs by way of a token, and run the application there."""

import re
import secrets
import socket

import uvicorn

from zhcap.errors import UsageError, ZhcapError
from zhcap.server import limits
from zhcap.server.app import create_app
from zhcap.server.guard import is_loopback
from zhcap.server.served import Served


class Listener:
    """It takes the port at once, so that a taken one is reported before a model is loaded."""

    def __init__(self, host: str, port: int, token: str | None = None) -> None:
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise UsageError("a token takes ASCII letters, digits and marks, with no spaces")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server((host, port), family=family)
        except (OSError, TypeError) as error:  # The second is for a name that cannot be encoded.
            reason = str(getattr(error, "strerror", error)).partition(" (")[0]
            raise ZhcapError(
                f"cannot listen on {host}, port {port} ({reason}); change --host or --port"
            ) from error
        # Nagle's algorithm would hold an answer's body some 40 ms behind its headers.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port, *_ = self.socket.getsockname()
        self.loopback = is_loopback(address)
        self.token = token or (None if self.loopback else secrets.token_urlsafe(24))
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.url = f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"

    def server(self, served: Served) -> uvicorn.Server:
        """Start it with `run([self.socket])`."""
        app = create_app(served, self.loopback, self.token)
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_level="warning",
            timeout_keep_alive=limits.MAX_IDLE,
            timeout_graceful_shutdown=30,
        )
        return uvicorn.Server(config)
