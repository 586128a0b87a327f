"""The server's socket and the host names that it answers to.

This does not import aiohttp, so `run` can bind the port first and report a busy one at once.
"""

import errno
import ipaddress
import re
import socket
from typing import Final

from stream_app.errors import Failure

LOOPBACK: Final = "127.0.0.1"
DEFAULT_PORT: Final = 6066
_FALLBACK_PORTS: Final = 32
BACKLOG: Final = 2048  # Past this, the system makes a new connection wait a second, a health check's too.
_LOOPBACK_OF: Final = {"0.0.0.0": LOOPBACK, "::": "::1"}  # For a socket that is bound to every address.
_HOST_HEADER: Final = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::[0-9]*)?")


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


def url_of(listener: socket.socket) -> str:
    """Return the URL at which other machines can reach this socket, if they can."""
    host, port = listener.getsockname()[:2]
    return _url(socket.gethostname() if host in _LOOPBACK_OF else host, port)


def local_url_of(listener: socket.socket) -> str:
    """Return the URL at which a browser on this machine can reach this socket."""
    host, port = listener.getsockname()[:2]
    return _url(_LOOPBACK_OF.get(host, host), port)


def is_local_host(host: str) -> bool:
    """Whether a host is a loopback address, `localhost`, or a name under `localhost`."""
    if is_address(host):
        return ipaddress.ip_address(host).is_loopback
    return host.removesuffix(".").rpartition(".")[2] == "localhost"


def is_address(host: str) -> bool:
    """Whether a host is an IP address, and not a name."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def host_in(header: str) -> str:
    """Return the name or address in a `Host` header, which is empty if the header is malformed."""
    found = _HOST_HEADER.fullmatch(header.lower())
    return (found[1] or found[2]) if found else ""


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
