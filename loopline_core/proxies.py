"""The proxy that the environment names for an address."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def proxy_for(url: str) -> str | None:
    """Look it up once for a session, since aiohttp's `trust_env` would use a thread for each request."""
    address, proxies = urlsplit(url), getproxies()
    # ALL_PROXY is often set for other programs, to a SOCKS proxy, which aiohttp cannot use.
    general = proxies.get("all", "")
    proxy = proxies.get(address.scheme) or (None if general.lower().startswith("socks") else general)
    if not proxy or address.hostname in LOOPBACK or proxy_bypass(address.netloc.rpartition("@")[2]):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
