"""Moving one incident on: its root, the updates in its thread, and its runs."""

from loopline.features.triggers import DISPATCH, REPORTS, RESULTS, texts
from loopline.features.triggers.incident import Incident
from loopline.features.triggers.settings import Trigger
from loopline.features.triggers.sources import name_of
from loopline.plugin import Route, Runtime, Write
from loopline.plugin.core import (
    TRIGGER,
    Outgoing,
    Profile,
    Report,
    RuntimeMessage,
    Sender,
    Sent,
    marks,
    new_id,
)
from loopline.plugin.runs import route_to
from loopline.plugin.storage import inbox, mailbox, outbox, posts, runs

KIND = "triggered"
MINUTE_MS = 60_000
MAX_UPDATES_A_MINUTE = 3
DIGEST_EDIT_MS = 5000
# A run may fall asleep just after it last looked for news, and nothing announces that.
LOOK_AGAIN_MS = {"working": 1000, "ready": 1000, "waiting": 10_000}
MAX_FOUND_CHARS = 4000
MAX_RESULTS = 5


def mark_of(trigger: Trigger) -> tuple[str, ...]:
    return marks.of_event(name_of(trigger.source))


class Window:
    """At most `limit` uses in any `span_ms`. It changes the list that it is given."""

    def __init__(self, used_ms: list[int], limit: int, now_ms: int, span_ms: int = MINUTE_MS) -> None:
        used_ms[:] = [each for each in used_ms if each > now_ms - span_ms]
        self.used_ms, self._limit, self._now_ms, self._span_ms = used_ms, limit, now_ms, span_ms

    def take(self) -> bool:
        if is_free := len(self.used_ms) < self._limit:
            self.used_ms.append(self._now_ms)
        return is_free

    @property
    def free_ms(self) -> int:
        return self.used_ms[0] + self._span_ms


class Threads:
    """One pass over a trigger's incidents. Nothing is stored until the timer applies `writes`."""

    def __init__(
        self, runtime: Runtime, name: str, trigger: Trigger, slots: Window, now_ms: int, restored_ms: int
    ) -> None:
        chat = route_to(trigger.chat, runtime.settings)
        assert chat
        self._store, self._redact = runtime.store, runtime.redact
        self._name, self._trigger, self._chat = name, trigger, chat
        self._slots, self._now_ms, self._restored_ms = slots, now_ms, restored_ms
        self._report = Report(key=REPORTS(name).name, timer_kind=DISPATCH.kind, timer_argument=name)
        self._open_runs: dict[str, runs.RunRecord] = {}
        self.writes: list[Write] = []
        self.started = 0

    async def refresh(self, incident: Incident) -> None:
        """Find out what has become of its run."""
        # The inbox first, since a message goes from there to a run and never back.
        if not incident.run_id or await inbox.has_waiting(self._store, incident.run_session, incident.run_id):
            return
        run = await runs.load_run(self._store, incident.run_id)
        if run and run.status != "done":
            self._open_runs[incident.id] = run
            return
        # The run may have stored more between the two reads.
        latest = await Incident.load(self._store, incident.id) or incident
        is_silent = latest.silent_run == incident.run_id
        incident.read, incident.run_id = latest.read, ""
        if incident.stage != "screening":
            incident.said_nothing = is_silent and not incident.is_digest
            if run is None or run.outcome == "cancelled":
                incident.wanted = 0
        elif not is_silent:
            # A look that failed opens the thread too: silence must mean that all is well.
            incident.found = run.reply[:MAX_FOUND_CHARS] if run and run.outcome == "answered" else ""
            self._post_root(incident)
        else:
            incident.stage = "new" if incident.wanted > incident.screened else "closed"

    def take_report(self, incident: Incident, sent: Sent) -> None:
        if incident.stage == "posting" and sent.entry_id == incident.root_id:
            incident.root_ref, incident.thread = sent.ref, sent.thread
            incident.stage = "open" if sent.thread else "closed"
        elif sent.late:
            incident.root_text = ""

    def advance(self, incident: Incident) -> int | None:
        """Returns when it needs another look, if no event or report comes first."""
        again: list[int | None] = []
        if incident.stage == "new":
            again.append(self._begin(incident))
        if incident.stage == "open":
            again += [self._tell(incident), self._wake(incident), self._follow_up(incident)]
        if incident.run_id:
            # Saving it again keeps it from expiring under a run that sleeps for weeks.
            again.append(self._now_ms + self._store.retention_ms // 4)
        return min(filter(None, again), default=None)

    def _begin(self, incident: Incident) -> int | None:
        if incident.thread:
            incident.stage = "open"
        elif not self._trigger.quiet or incident.is_digest:
            self._post_root(incident)
        elif incident.has_slot or self._slots.take():
            incident.stage, incident.screened = "screening", incident.events
            session_id = f"{self._chat.session_id}/trigger/{new_id()}"
            self._start(incident, self._chat.but(session_id=session_id, line=None), texts.FIRST_LOOK)
        else:
            return self._slots.free_ms
        return None

    def _post_root(self, incident: Incident) -> None:
        incident.stage, incident.told = "posting", incident.events
        incident.root_id, incident.root_text = f"{incident.id} {new_id()}", self._root(incident)
        self._post(self._chat, incident.root_text, id=incident.root_id, report=self._report)

    def _root(self, incident: Incident) -> str:
        return texts.root(self._name, self._trigger, incident)

    def _post(self, route: Route, text: str, **fields: object) -> Outgoing:
        marked = {
            "kind": "reply",
            "route": route,
            "text": self._redact(text),
            "outside": mark_of(self._trigger),
        }
        entry = Outgoing.model_validate(marked | fields)
        self.writes += outbox.post(entry)
        return entry

    def _tell(self, incident: Incident) -> int | None:
        """Show the latest event. Those that come too fast are shown together, a little later."""
        assert incident.thread
        if incident.told < incident.events:
            limit, span_ms = (1, DIGEST_EDIT_MS) if incident.is_digest else (MAX_UPDATES_A_MINUTE, MINUTE_MS)
            updates = Window(incident.told_ms, limit, self._now_ms, span_ms)
            if not updates.take():
                return updates.free_ms
            # People have seen an app's own posts, and a digest's root says it all.
            if incident.root_ref and not incident.is_digest:
                entry = self._post(incident.thread, texts.update(incident))
                if not incident.run_id or incident.run_session != incident.thread.session_id:
                    self.writes.append(posts.keep(entry, self._trigger.scope_id(self._store.settings)))
            incident.told = incident.events
        if incident.root_ref and (text := self._root(incident)) != incident.root_text:
            incident.root_text = text
            entry_id = f"{incident.id} {new_id()}"
            self._post(self._chat, text, id=entry_id, replaces=incident.root_ref, report=self._report)
        return None

    def _wake(self, incident: Incident) -> int | None:
        if not incident.run_id or incident.is_digest or incident.told <= incident.seen:
            return None
        run = self._open_runs.get(incident.id)
        for wait in run.waits if run and run.status == "waiting" else ():
            if wait.kind == "time":
                news = texts.headline(incident.latest)
                self.writes.append(mailbox.delivery(incident.run_id, wait.key, news))
        return self._now_ms + LOOK_AGAIN_MS[run.status if run else "waiting"]

    def _follow_up(self, incident: Incident) -> int | None:
        assert incident.thread
        if incident.run_id or incident.wanted <= incident.seen:
            return None
        if not (incident.has_slot or self._slots.take()):
            return self._slots.free_ms
        task = texts.DIGEST_TASK if incident.is_digest else texts.FOLLOW_UP if incident.seen else ""
        self._start(incident, incident.thread, task)
        incident.given, incident.found, incident.said_nothing = incident.events, "", False
        return None

    def _start(self, incident: Incident, route: Route, task: str) -> None:
        trigger, session_id, run_id = self._trigger, route.session_id, new_id()
        if session_id == self._chat.session_id:
            # The platform has no threads, and the chat's own session must stay free for its people.
            session_id += f"/trigger/{incident.id}/{incident.opened_ms}"
        found = incident.found and f"At a first look, you found:\n{incident.found}"
        data = {
            "incident": incident.id,
            "given": incident.events,
            "restored": incident.event_ms <= self._restored_ms,
        }
        message = RuntimeMessage(
            channel=route.channel,
            session_id=session_id,
            user_scope_id=trigger.scope_id(self._store.settings),
            sender=Sender(id=TRIGGER + self._name, name=f"Trigger {self._name}"),
            text=f"{task}\n\n{trigger.prompt}".strip(),
            context=f"{texts.news(incident, incident.seen)}\n\n{found}".strip(),
            outside=mark_of(trigger),
            route=route,
            dedup_key=f"{route.channel}:trigger:{run_id}",
            run_id=run_id,
            joins=False,
            profile=Profile(
                kind=KIND,
                label=self._redact(texts.run_title(incident)),
                tools=trigger.tools,
                read_only=trigger.tools is None or route.line is None,
                quiet=route.line is None,
                data=data,
            ),
        )
        incident.run_id, incident.run_session, incident.has_slot = run_id, session_id, False
        self.writes.append(inbox.queue(message))
        self.writes += RESULTS(self._name).append(run_id, keep_last=MAX_RESULTS)
        self.started += 1
