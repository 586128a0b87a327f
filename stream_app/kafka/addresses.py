"""How a request to a URL travels: whether others could read it, and through which proxy it goes."""

import ipaddress
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    """Whether a host name or an address means this machine. A name under localhost may be sent to DNS."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def exposes_secrets(url: str) -> bool:
    """Whether a request to this URL would leave the machine unencrypted."""
    parts = urlsplit(url)
    return parts.scheme != "https" and not is_loopback(parts.hostname or "")


def proxy_for(url: str) -> str | None:
    """The proxy that the usual variables name for a URL. aiohttp's `trust_env` would also send ~/.netrc."""
    import urllib.request  # It would slow every command's start.

    parts = urlsplit(url)
    if urllib.request.proxy_bypass(parts.netloc):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
