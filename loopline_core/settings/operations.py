"""Spend limits and tracing."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from loopline_core.settings.fields import Area, unprefixed


def _check_collector(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write the collector's OTLP/HTTP address, such as http://localhost:4318")
    return url.rstrip("/").removesuffix("/v1/traces")


class OperationsSettings(Area):
    daily_tokens: int = Field(0, ge=0)
    daily_tokens_per_user: int = Field(0, ge=0)
    daily_cost: float = Field(0, ge=0)
    daily_cost_per_user: float = Field(0, ge=0)
    """Each cap is off at 0. Costs are in the currency of the models' prices."""

    otel_exporter_otlp_endpoint: Annotated[str, AfterValidator(_check_collector)] | None = unprefixed(
        "otel_exporter_otlp_endpoint"
    )
    otel_exporter_otlp_headers: SecretStr | None = unprefixed("otel_exporter_otlp_headers")

    @property
    def has_caps(self) -> bool:
        return any((self.daily_tokens, self.daily_tokens_per_user, self.daily_cost, self.daily_cost_per_user))
