"""For RQ's own commands, which cannot read a Sentinel URL: `rq info --config worker.rq_settings`."""

from typing import Any

from redis.asyncio.connection import parse_url

from loopline_core.configuration import load_settings
from loopline_core.settings.redis_url import sentinel_url
from loopline_core.store.connection.connecting import tls_options
from loopline_core.store.connection.embedded import store_url
from loopline_core.store.connection.sentinel import ANSWER_SECONDS

_settings = load_settings()
if _group := sentinel_url(store_url(_settings)):
    _node: dict[str, Any] = tls_options(_settings, _group.node_url) | parse_url(_group.node_url)
    _secure = _node.pop("connection_class", None) is not None
    _tls = {name: value for name, value in _node.items() if name.startswith("ssl_")} | {"ssl": _secure}
    SENTINEL = {
        "INSTANCES": _group.sentinels,
        "MASTER_NAME": _group.name,
        "CONNECTION_KWARGS": _node | _tls,
        "SENTINEL_KWARGS": _group.login | _tls | {"socket_timeout": ANSWER_SECONDS},
    }
else:
    REDIS_URL = store_url(_settings)
