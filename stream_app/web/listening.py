"""The server's socket and the host names that it answers to.

This does not import aiohttp, so `run` can bind the port first and report a busy one at once.
"""

import errno
import ipaddress
import re
import socket
from typing import Final

from stream_app.errors import Failure

DEFAULT_PORT: Final = 6066
_FALLBACK_PORTS: Final = 32
BACKLOG: Final = 2048  # Past this, the system makes a new connection wait a second, a health check's too.
# Nobody else can decide where `localhost` or a bare address leads.
_OWN_HOST: Final = re.compile(r"(([\w-]+\.)*localhost\.?|[0-9.]+|\[[0-9a-f:.]+\])(:[0-9]*)?", re.IGNORECASE)


def listen(host: str, port: int | None) -> socket.socket:
    """Bind the port or, if none is named, the first free one from the default on. Raises `Failure`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in [port] if port else range(DEFAULT_PORT, DEFAULT_PORT + _FALLBACK_PORTS):
        try:
            return socket.create_server((host, candidate), family=family, backlog=BACKLOG)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Failure(
                    f"Cannot serve HTTP: {error.strerror}. Check --web-host and --web-port."
                ) from None
    raise Failure(f"Port {port or DEFAULT_PORT} is in use. Choose another with --web-port.")


def url_of(listener: socket.socket, user: str | None = None) -> str:
    """Return the URL at which browsers and other workers can reach this socket."""
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    host = f"[{host}]" if ":" in host else host
    return f"http://{user}@{host}:{port}" if user else f"http://{host}:{port}"


def is_loopback(host: str) -> bool:
    """Whether a host's name or address means this machine, whoever asks."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_own_host(host: str) -> bool:
    """Whether a `Host` header holds `localhost` or an IP address, and not a name that a stranger controls."""
    return bool(_OWN_HOST.fullmatch(host))
