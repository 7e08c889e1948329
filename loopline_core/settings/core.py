"""The store, the queue, the machine's guards, access and approvals."""

from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator

from loopline_core.settings.fields import Area, CommaList, Names, People, unprefixed
from loopline_core.settings.redis_url import check_redis_url

NON_RETRIABLE = (
    "approval required",
    "allowlist miss",
    "permission denied",
    "forbidden",
    "not authorized",
    "not in foreground",
    "权限缺失",
    "权限不足",
    "节点不在前台",
)


class CoreSettings(Area):
    redis_url: SecretStr | None = unprefixed("redis_url")
    """Redis or Valkey: `redis://`, `rediss://`, `unix://`, `redis+sentinel://`. Unset, Loopline runs one."""
    redis_replicas: int | None = Field(None, ge=0)
    """The fewest replicas that must hold a write before it counts. Unset, 1 with Sentinel and else 0."""
    redis_ca_file: Path | None = None
    """A PEM file to trust for Redis besides the system's: your CA, or the self-signed certificate."""
    redis_verify_tls: bool = True
    """Whether to check Redis's certificate. Without the check, someone could pose as the server."""
    home: Path = Field(default_factory=lambda: user_data_path("loopline"))
    """The folder for the embedded store, workspaces and indexes. On Linux, `~/.local/share/loopline`."""
    retention_days: float = Field(90, ge=2)
    """Days that stored data is kept after its last write."""
    audit_days: float = Field(400, ge=1, le=36_500)
    """Days that each entry of the audit trail is kept, whatever the retention."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """How much is logged. Logs go to standard error, as JSON unless that is a terminal."""

    concurrency: int = Field(256, ge=1)
    """How many jobs one worker runs at once."""
    lease_seconds: float = Field(5, ge=0.5)
    """Seconds until a silent process's work is taken over. Too few mistake a stall for a crash."""
    shutdown_grace: float = Field(25, ge=0)
    """Seconds that a stopping process waits for sends, and for calls with effects."""

    run_timeout: float = Field(300, ge=0)
    """Seconds that a run may work, not counting waits for a person. 0 means no limit."""
    max_rounds: int = Field(25, ge=1)
    """The most model requests in one run."""
    stall_rounds: int = Field(8, ge=1)
    """A run ends after this many rounds in a row with no new call or result."""
    same_failure_limit: int = Field(3, ge=1)
    """A run ends when one call fails this many times with the same arguments."""
    non_retriable: CommaList = NON_RETRIABLE
    """A run ends when a failed call's result contains one of these phrases."""

    owners: People = ()
    """People who may let others in, and decide or cancel any run. Unset, whoever sends the pairing code."""
    allowed_users: People = ()
    """Who else may talk to the bot, such as `telegram:123`, `slack:U123`, `slack:*` or `*`."""
    approval_ttl: float = Field(24 * 3600, gt=0)
    """Seconds until an undecided approval expires, which counts as a denial."""

    plugins: CommaList = ()
    """Files or modules that hold your own plugins."""
    disabled_plugins: Names = ()
    """The plugins to switch off. Their stored data and timers are kept."""

    tools: CommaList = ()
    """Files or modules that hold your own tools."""
    tool_timeout: float = Field(120, gt=0)
    """Seconds that a call may take, if its tool sets no limit."""

    max_message_chars: int = Field(100_000, ge=1)
    """The longest message, in characters. The sender of a longer one is asked to send a file."""
    max_inbox_depth: int = Field(100, ge=1)
    """The most messages that may wait in one session. Further ones are refused, with a notice."""
    max_messages_per_minute: int = Field(60, ge=0)
    """Messages a minute for each person but owners. Further ones are refused. 0 means no limit."""
    max_result_chars: int = Field(20_000, ge=200)
    """Characters of a tool's result that the model gets. A longer one keeps its head and tail."""
    max_calls_per_round: int = Field(32, ge=1)
    """The most calls that run in one round. The model is told to make the rest in the next."""
    max_file_bytes: int = Field(20_000_000, ge=1)
    """The largest file that is received, sent or edited, in bytes."""
    pending_seconds: float = Field(60, gt=0)
    """Seconds that a message waits for its downloads. It then goes on, with a note."""

    @field_validator("redis_url")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url:
            check_redis_url(url.get_secret_value())
        return url
