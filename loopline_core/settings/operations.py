"""Spend limits and tracing."""

from loopline_core.settings.fields import Area


class OperationsSettings(Area):
    pass
