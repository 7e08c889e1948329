"""`search`, `search_news` and `browse`."""

from worker.runtime import Runtime
from worker.tools.web.browsing import browse_tool
from worker.tools.web.converters import Converters
from worker.tools.web.searching import search, search_news


def install(runtime: Runtime) -> None:
    converters = Converters(runtime.settings.web_timeout)
    runtime.exits.push_async_callback(converters.close)
    runtime.toolbox.add(search, search_news, browse_tool(converters))
