"""Files, mounts and the shell."""

from loopline_core.settings.fields import Area


class WorkspaceSettings(Area):
    pass
