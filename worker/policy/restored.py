"""A request that comes back with a backup may already have been carried out, so its effects need approval."""

from loopline_core.store.backup.unfinished import was_restored
from worker.machine.state import Call
from worker.runs.hooks import Hook
from worker.runs.run import Run

REASON = "This request was restored from a backup, so this may already have been done."


class Restored(Hook):
    async def before_call(self, run: Run, call: Call) -> Call:
        if call.result or call.read_only or not was_restored(run.turn.preferences, run.request):
            return call
        return call.doubted(REASON)
