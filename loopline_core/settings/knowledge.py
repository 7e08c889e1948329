"""The knowledge base."""

from loopline_core.settings.fields import Area


class KnowledgeSettings(Area):
    pass
