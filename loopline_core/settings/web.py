"""Search and browsing."""

from loopline_core.settings.fields import Area


class WebSettings(Area):
    pass
