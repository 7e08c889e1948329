"""Memory, persona, time zones and compaction."""

from loopline_core.settings.fields import Area


class MemorySettings(Area):
    timezone: str = "UTC"
