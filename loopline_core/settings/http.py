"""The HTTP channel and the panel."""

from pydantic import SecretStr

from loopline_core.settings.fields import Area


class HttpSettings(Area):
    http_port: int | None = None
    api_token: SecretStr | None = None
