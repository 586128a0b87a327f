"""The settings of one HTTP server, and what follows from them about who may look.

This does not import aiohttp, so a command can describe a server that a child process runs.
"""

import socket
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from stream_app.web.listening import is_local_host, local_url_of, url_of


@dataclass(frozen=True)
class Site:
    """Where a server listens, where it keeps its catalog if it has one, and how people reach it."""

    listener: socket.socket
    catalog_in: Path | None
    public_url: str | None = None
    no_auth: bool = False
    defers_catalog: bool = False
    """Whether the catalog is left as it is until a request needs it."""

    @property
    def is_on_loopback(self) -> bool:
        """Whether only this machine can connect."""
        return is_local_host(self.listener.getsockname()[0])

    @property
    def needs_viewer(self) -> bool:
        """Whether the dashboard needs a viewer's token. A public address implies a proxy."""
        return not self.no_auth and (self.public_url is not None or not self.is_on_loopback)

    @property
    def public_host(self) -> str | None:
        """The host of the public address, as a `Host` header spells it."""
        return URL(self.public_url or "").raw_host

    @property
    def url(self) -> str:
        """The address to show. With `no_auth` it is local, since the machine's name would be refused."""
        return self.public_url or (local_url_of if self.no_auth else url_of)(self.listener)

    @property
    def is_unencrypted(self) -> bool:
        """Whether people on other machines would come over plain HTTP."""
        url = URL(self.public_url or url_of(self.listener))
        return url.scheme != "https" and not (self.is_on_loopback and is_local_host(url.host or ""))
