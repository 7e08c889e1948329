"""Reading `REDIS_URL`. Errors are `ValueError`s, in words that quote no part of a password."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

SENTINEL_SCHEMES = ("redis+sentinel://", "rediss+sentinel://")
SENTINEL_PORT = 26379
SENTINEL_FORM = "redis+sentinel://HOST:PORT,HOST:PORT/NAME"
URL_STARTS = ("redis://", "rediss://", "unix://", *SENTINEL_SCHEMES)

Address = tuple[str, int]

_SENTINEL_URL = re.compile(
    r"(?P<scheme>\w+)\+sentinel://(?P<login>[^/?#]*@)?(?P<hosts>[^/?#@]+)"
    r"/(?P<name>[^/?#@]+)(?:/(?P<database>[0-9]*))?(?:\?(?P<options>[^#]*))?",
    re.IGNORECASE,
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?")


@dataclass(frozen=True)
class SentinelUrl:
    sentinels: tuple[Address, ...]
    name: str
    login: dict[str, str | None] = field(repr=False)
    """The `username` and `password` for the Sentinels."""
    node_url: str = field(repr=False)
    """A plain URL with all that concerns the data nodes, but no host."""


def sentinel_url(url: str) -> SentinelUrl | None:
    """None if it names one server."""
    if not url.lower().startswith(SENTINEL_SCHEMES):
        return None
    if not (parts := _SENTINEL_URL.fullmatch(url)):
        raise ValueError(f"write {SENTINEL_FORM}, then any /DATABASE, with any password percent-encoded")
    options = dict(parse_qsl(parts["options"] or ""))
    login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    node_url = f"{parts['scheme']}://{parts['login'] or ''}/{parts['database'] or 0}?{urlencode(options)}"
    sentinels = tuple(dict.fromkeys(map(_address, parts["hosts"].split(","))))
    return SentinelUrl(sentinels, unquote(parts["name"]), login, node_url)


def _address(text: str) -> Address:
    host = _HOST.fullmatch(text)
    if not (host and 0 < (port := int(host["port"] or SENTINEL_PORT)) < 65536):
        raise ValueError("write each Sentinel as HOST, HOST:PORT or [IPV6]:PORT, with commas between")
    return host["ipv6"] or host["name"], port


def check_redis_url(url: str) -> None:
    if sentinel_url(url):
        return
    scheme, _, rest = url.lower().partition("://") if "://" in url else ("", "", url)
    address, _, options = rest.rpartition("@")[2].partition("?")
    kind = " ".join([scheme, *(option.partition("=")[0] for option in options.split("&"))])
    if "sentinel" in kind:
        raise ValueError(f"write a Sentinel address as {SENTINEL_FORM}")
    if "cluster" in kind:
        raise ValueError("that is a cluster's address, and Loopline needs one server with cluster mode off")
    if re.search(r"[,;][^=]*$", address.partition("/")[0]):
        raise ValueError(f"it lists several servers: name one, or write Sentinels as {SENTINEL_FORM}")
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise ValueError("write redis://HOST:6379/0, with any password percent-encoded") from None


def passwords_in(url: str) -> list[str]:
    """Each as it is written, and as it is sent."""
    login = re.match(r"[^/]*//[^:/?#]*:([^/?#]*)@", url)
    written = re.findall(r"[?&](?:sentinel_|ssl_)?password=([^&]*)", url) + ([login[1]] if login else [])
    return [form for each in written for form in (each, unquote(each), unquote(each.replace("+", " ")))]
