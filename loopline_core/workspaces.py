"""Where a scope's files live."""

from pathlib import Path
from urllib.parse import quote

from loopline_core.settings import Settings


def workspace_of(settings: Settings, scope_id: str) -> Path:
    """The scope's own folder, which may not exist yet. Distinct scopes never share one."""
    return settings.home / "workspaces" / quote(scope_id, safe="")
