"""What a run knows of its scope's memory: read once, and shared by the hooks and the tools."""

from dataclasses import dataclass, field

import structlog

from loopline.features.memory.search import Line
from loopline.features.memory.store import Memory, load
from loopline.plugin.runs import Run
from loopline.plugin.storage import retry_while_store_down

log = structlog.get_logger()


@dataclass
class Known:
    memory: Memory | None = None
    recalled: dict[str, Line | None] = field(default_factory=dict)
    """By the ids that messages store. None for what is gone."""
    said: list[str] = field(default_factory=list)
    said_is_outside: bool = False
    forgot: bool = False
    summarised: bool = False

    def expire(self) -> None:
        self.memory, self.recalled = None, {}


async def memory_of(run: Run) -> Memory:
    known = run.local(Known)
    if known.memory is None:
        try:
            with run.timing("memory_ms"):
                known.memory = await retry_while_store_down(
                    lambda: load(run.runtime.store, run.shared_scope_id)
                )
        except Exception as error:
            log.warning("recall_failed", run_id=run.id, error=type(error).__name__)
            known.memory = Memory()
    return known.memory
