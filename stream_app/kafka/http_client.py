"""HTTP requests that carry a secret: which URLs and proxies are safe, and sending without leaking it."""

import asyncio
import ipaddress
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from aiohttp import ClientSession
    from yarl import URL


class HttpReply(NamedTuple):
    """A server's reply. `body` is None if it was too large."""

    status: int
    headers: Mapping[str, str]
    body: bytes | None


class NoReply(Exception):
    """A request failed. The message completes a sentence whose subject is the server."""


class UntrustedServer(NoReply):
    """The server's certificate is not trusted, so a retry is of no use."""


async def request(
    session: "ClientSession", method: str, url: "str | URL", *, seconds: float, max_bytes: int, **options: Any
) -> HttpReply:
    """Send one request, and follow no redirect. `options` are aiohttp's.

    Raises `NoReply`. Its message never quotes the server or aiohttp, since either could repeat the secret.
    """
    import aiohttp  # It would slow every command's start.

    try:
        async with (
            asyncio.timeout(seconds),
            session.request(method, url, allow_redirects=False, **options) as response,
        ):
            body = bytearray()
            async for chunk in response.content.iter_chunked(2**16):
                body += chunk
                if len(body) > max_bytes:
                    return HttpReply(response.status, response.headers, None)
            return HttpReply(response.status, response.headers, bytes(body))
    except aiohttp.ClientConnectorCertificateError:
        raise UntrustedServer("has a certificate that is not trusted") from None
    except TimeoutError:
        raise NoReply(f"did not answer in {seconds:g} s") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise NoReply(f"cannot be reached ({type(error).__name__})") from None


def is_loopback(host: str) -> bool:
    """Whether a host is this machine. `*.localhost` does not count, since DNS may resolve it."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def exposes_secrets(url: str) -> bool:
    """Whether a request to this URL would leave the machine unencrypted."""
    parts = urlsplit(url)
    return parts.scheme != "https" and not is_loopback(parts.hostname or "")


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for a URL. aiohttp's `trust_env` would also send ~/.netrc."""
    import urllib.request  # It would slow every command's start.

    parts = urlsplit(url)
    if urllib.request.proxy_bypass(parts.netloc):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
