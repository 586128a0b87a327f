"""Choosing the server address for a reviewer's link. A wrong one would send her token to another server."""

from typing import NamedTuple

from stream_app.errors import Failure
from stream_app.topology import Deployment
from stream_app.web.listening import listen, local_url_of
from stream_app.web.local_servers import servers_of


class LinkBase(NamedTuple):
    """A server's address. If it `awaits_server`, it is free now, and the next server to start takes it."""

    url: str
    awaits_server: bool = False
    open_server: str | None = None
    """The local address of a server whose dashboard needs no token, if the link may lead to it."""


async def link_base(
    deployment: Deployment, public_url: str | None, host: str, port: int | None, *, for_dashboard: bool
) -> LinkBase:
    """Choose `public_url`, or else a running server of the deployment, or else where one would start.

    Raises `Failure` if the address that the user named cannot serve the link.
    """
    servers = await servers_of(deployment)
    open_server = next((server.local_url for server in servers if server.is_open), None)
    if public_url:
        servers = [server for server in servers if server.public_url == public_url]
    elif port:
        servers = [server for server in servers if server.port == port]
    able = [server for server in servers if not (for_dashboard and server.review_only)]
    if servers and not able and (public_url or port):
        raise Failure(
            f"The server at {public_url or servers[0].local_url} has --review-only, and so no dashboard. "
            "Give the --public-url or --web-port of one that has."
        )
    if public_url:
        return LinkBase(public_url, open_server=None if servers else open_server)
    if able:  # Prefer a server that was set up for other people, and then one that keeps a reviewer blind.
        best = max(able, key=lambda server: (server.public_url is not None, server.review_only))
        return LinkBase(
            best.public_url or best.local_url, open_server=best.local_url if best.is_open else None
        )
    try:
        with listen(host, port) as listener:
            return LinkBase(local_url_of(listener), awaits_server=True)
    except Failure as failure:
        raise Failure(
            f"No server of this deployment was found, and none could start. {failure} "
            "If one runs in a container or as another user, give its address as --public-url."
        ) from None
