"""What a run leaves in memory: people's words for the background job to learn from, and its episode."""

from base64 import b64encode
from collections.abc import Sequence

import structlog

from loopline.features.memory import MemorySettings
from loopline.features.memory import store as memory
from loopline.features.memory.extraction import extract
from loopline.features.memory.known import Known, memory_of
from loopline.features.memory.records import Episode, Saying, one_line
from loopline.plugin import Runtime, Write
from loopline.plugin.core import Entry, RuntimeMessage, now_ms
from loopline.plugin.index import EmbeddingError, index_of
from loopline.plugin.runs import CapReached, Hook, Reply, Run, Stage, excerpt, marks_of, run_of

log = structlog.get_logger()

SAYING_CHARS = 4000
REQUEST_CHARS = 300
REPLY_CHARS = 500
# Learn from a chat that is never quiet too, well before its oldest messages are dropped.
LEARN_AT_SAYINGS = memory.MAX_SAYINGS // 2


class Learning(Hook):
    # After the hooks that add to a person's words, as by transcribing them.
    stage = Stage.FINISH

    def __init__(self, runtime: Runtime) -> None:
        self._settings = runtime.settings.of(MemorySettings)
        self._in_background = self._settings.learn_facts or bool(index_of(runtime).embedder)

    async def before_message(self, run: Run, message: RuntimeMessage) -> None:
        # `after_run` needs it even if the run ends before its next round, and cannot wait for it.
        await memory_of(run)

    async def on_message(self, run: Run, message: RuntimeMessage, entry: Entry) -> Entry:
        text = run.runtime.redact(entry.text)
        run.local(Known).said.append(text)
        if message.outside:
            # Its marks may be for its text as well as its context.
            run.local(Known).said_is_outside = True
        elif self._settings.learn_facts and run.profile.kind == "chat" and not run.is_child and text:
            saying = Saying(
                user_id=message.sender.id, speaker=entry.speaker, text=excerpt(text, SAYING_CHARS)
            )
            run.stage(*memory.add_saying(run.shared_scope_id, saying))
        return entry

    def on_rewrite(self, run: Run, earlier: Sequence[Entry]) -> None:
        if set(map(run_of, earlier)) - set(map(run_of, run.transcript)):
            run.local(Known).summarised = True
            run.stage(*memory.revise(run.shared_scope_id))

    def after_run(self, run: Run, reply: Reply) -> list[Write]:
        # A watch that keeps finding nothing would push every other episode out.
        if run.is_child or run.withholds(reply):
            return []
        local, writes = run.local(Known), []
        known = local.memory or memory.Memory(conversation="unknown")
        # Keep no episode of a run that forgot a fact, since it would repeat that fact.
        if run.profile.kind != "compact" and not local.forgot:
            writes += memory.add_episode(run.runtime.store, run.shared_scope_id, _episode(run, reply), known)
        if self._in_background:
            is_backlog = known.sayings_waiting >= LEARN_AT_SAYINGS
            now = is_backlog or local.summarised or reply.outcome == "cancelled"
            writes += memory.learn_in(run.shared_scope_id, 0 if now else self._settings.learn_after)
        return writes


def _episode(run: Run, reply: Reply) -> Episode:
    redact = run.runtime.redact
    said = run.local(Known).said
    if run.turn.record.admitted or not said:
        # The run began in an earlier turn, or ended before its request was read.
        said = [redact(run.request.text), *said]
    speaker = "" if run.request.route.private else f"{run.sender.label}: "
    parts = [reply.effects, reply.text.replace(reply.effects, "")]
    return Episode(
        run_id=run.id,
        conversation_id=run.conversation_id,
        at_ms=now_ms(),
        request=speaker + one_line(excerpt(" ".join(said), REQUEST_CHARS)),
        outcome=reply.outcome,
        # The effects lead, so that shortening never leaves a bare "failed" of a run that did its work.
        reply=one_line(" ".join(excerpt(redact(part), REPLY_CHARS) for part in parts)),
        outside=marks_of(run),
        request_is_outside=bool(run.request.outside) or run.local(Known).said_is_outside,
    )


async def learn(runtime: Runtime, scope_id: str) -> list[Write]:
    """Extract or embed, never both in one job: embedding could restore episodes that extraction deletes."""
    try:
        writes = await extract(runtime, scope_id) if runtime.settings.of(MemorySettings).learn_facts else []
    except CapReached as reached:
        return memory.learn_in(scope_id, (reached.until_ms - now_ms()) / 1000)
    if not writes:
        return await embed_episodes(runtime, scope_id)
    return writes + memory.learn_in(scope_id, 0) if index_of(runtime).embedder else writes


async def embed_episodes(runtime: Runtime, scope_id: str) -> list[Write]:
    """The vectors go to Redis, so that no worker makes them again."""
    embedder = index_of(runtime).embedder
    if embedder is None:
        return []
    episodes = await memory.load_episodes(runtime.store, scope_id)
    lacking = {place: episode for place, episode in episodes.items() if episode.embedder != embedder.name}
    if not lacking:
        return []
    try:
        vectors = await embedder.embed([episode.text for episode in lacking.values()])
    except EmbeddingError as error:
        log.warning("embedding_failed", cause=str(error))
        return []
    writes = memory.revise(scope_id)
    for (place, episode), vector in zip(lacking.items(), vectors, strict=True):
        embedded = episode.but(embedder=embedder.name, vector=b64encode(vector).decode())
        writes += memory.replace_episode(scope_id, place, embedded)
    return writes
