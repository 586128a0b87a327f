"""Ports that stay free for the seconds that a worker or a broker takes to bind them."""

import contextlib
import socket
from collections import deque

_NEVER_EPHEMERAL = range(20_000, 30_000)  # The kernel hands none of these to anyone else.
_claims = deque()


def free_port():
    """Return a free TCP port. The UDP port of the same number is held, to keep other test processes off."""
    for port in _NEVER_EPHEMERAL:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with contextlib.suppress(OSError):
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            _claims.append(claim)
            if len(_claims) > 200:
                _claims.popleft().close()
            return port
        claim.close()
    raise AssertionError("no port is free")
