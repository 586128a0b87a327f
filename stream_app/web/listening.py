"""Binding the port, which comes first so that a busy one is reported at once."""

import errno
import socket
from typing import Final

from stream_app.errors import Failure

DEFAULT_PORT: Final = 6066
_FALLBACK_PORTS: Final = 32


def listen(host: str, port: int | None) -> socket.socket:
    """With no port named, a second worker on the same machine takes the next one that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in [port] if port else range(DEFAULT_PORT, DEFAULT_PORT + _FALLBACK_PORTS):
        try:
            return socket.create_server((host, candidate), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Failure(
                    f"Cannot serve HTTP: {error.strerror}. Check --web-host and --web-port."
                ) from None
    raise Failure(f"Port {port or DEFAULT_PORT} is in use. Choose another with --web-port, or 0 for no HTTP.")


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
