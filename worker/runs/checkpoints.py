"""Storing one step of the machine, with all of its lasting effects, and then announcing it."""

import structlog

from loopline_core.approvals import ApprovalRequest
from loopline_core.plugins.links import run_url
from loopline_core.store import Write, runs
from loopline_core.store.turns import Next
from loopline_core.transcript import Entry
from loopline_core.waits import APPROVAL, CHILD
from worker.machine.effects import Append, Execute, Open, Reply, Say, Step
from worker.machine.endings import run_line
from worker.machine.events import Event, Paused, Planned, Returned, Suspended
from worker.machine.state import Call, Phase, State
from worker.machine.texts import excerpt
from worker.outside.replies import marks_on, shown
from worker.policy import trail
from worker.policy.cards import open_cards
from worker.runs import timeline
from worker.runs.hooks import Hook
from worker.runs.run import Run

log = structlog.get_logger()


class Checkpoint:
    def __init__(self, run: Run, event: Event, step: Step) -> None:
        self._run = run
        self._event = event
        self._step = step
        self._reply = next((effect for effect in step.effects if isinstance(effect, Reply)), None)
        self.then = _what_follows(step.state)

    async def store(self) -> None:
        """Raises what `Turn.checkpoint` does, and then nothing has changed."""
        run, (state, effects) = self._run, self._step
        opened = [effect.call for effect in effects if isinstance(effect, Open)]
        cards, opening = await open_cards(run, state, [call for call in opened if call.waits_for(APPROVAL)])
        staged = list(run.staged)
        entries = [entry for effect in effects if isinstance(effect, Append) for entry in effect.entries]
        finished = _newly_finished(run.state, self._step)
        started = [effect.call for effect in effects if isinstance(effect, Execute)]
        fields = {"state": state.dump(), "ledger": run.ledger.dump()}
        words = next((effect.text for effect in effects if isinstance(effect, Say) and not run.is_child), "")
        is_posted = words and run.in_chat and not run.withholds(Say(words))
        if words and not is_posted:
            fields["said"] = f"{run.said}\n\n{shown(run, words, entries)}".strip()
        if self._reply:
            fields |= {"outcome": self._reply.outcome, "reply": shown(run, self._reply.text, entries)}
        if state.phase is Phase.WAITING:
            fields["waits"] = f"[{','.join(wait.dump() for wait in state.waits)}]"
        await run.turn.checkpoint(
            fields,
            [
                *staged,
                *(runs.append_entry(run.conversation_id, entry) for entry in entries),
                *(run.outgoing("reply", words, **marks_on(run, words, entries)) if is_posted else ()),
                *trail.entries(run, self._event, finished, started),
                *opening,
                *timeline.steps(run, finished, started),
                *(timeline.waits(run, state.waits) if state.phase is Phase.WAITING else ()),
                *(runs.open_run(child) for call in opened for child in call.children),
                *(self._ending(self._reply, entries) if self._reply else ()),
            ],
            then=self.then,
            progress=isinstance(self._event, Planned | Returned | Suspended | Paused),
            stopping=state.stopping is not None and state.stopping.outcome != "answered",
        )
        del run.staged[: len(staged)]
        run.transcript += entries
        run.state, run.said = state, fields.get("said", run.said)
        self._announce(finished, started, cards)
        await run.turn.pack()

    def _ending(self, reply: Reply, entries: list[Entry]) -> list[Write]:
        run, writes = self._run, []
        for hook in run.runtime.hooks_with(Hook.after_run):
            with run.logging_failure_of(hook):
                writes += hook.after_run(run, reply)
        if reply.text and not (run.is_child or run.withholds(reply)):
            text, marks = reply.text, marks_on(run, reply.text, entries)
            if text.endswith(line := run_line(run.id)) and (url := run_url(run.runtime.settings, run.id)):
                text = f"{text.removesuffix(line)}Run [{run.id}](<{url}>)"
                if marks["outside"]:
                    marks["links"] = (*(marks["links"] or ()), url)
            writes += run.outgoing("reply", text, outcome=reply.outcome, **marks)
        return writes

    def _announce(self, finished: list[Call], started: list[Call], cards: list[ApprovalRequest]) -> None:
        run, event, redact = self._run, self._event, self._run.runtime.redact
        if isinstance(event, Planned) and event.calls:
            run.emit("plan", text=shown(run, event.entry.text), calls=[call.name for call in event.calls])
        for call in finished:
            assert call.result
            text = excerpt(call.text, 2000)
            run.emit("tool_result", call_id=call.id, tool=call.name, status=call.result.status, text=text)
        for call in started:
            run.emit("tool_call", call_id=call.id, tool=call.name, arguments=redact(call.request.arguments))
        for card in cards:
            asked = card.model_dump(include={"tool", "arguments", "reason"})
            run.emit("approval_request", approval_id=card.id, **asked)
        if self.then in ("wait", "pause"):
            kind = run.state.waits[0].kind
            run.emit("status", state="waiting", on="children" if kind == CHILD else kind)
        if self._reply:
            run.emit("reply", text=shown(run, self._reply.text), outcome=self._reply.outcome)
            _log_ending(run, self._reply)


def _what_follows(state: State) -> Next:
    if state.phase is Phase.DONE:
        return "end"
    if state.phase is Phase.WAITING:
        return "pause" if state.pause else "wait"
    return "hand_over" if state.draining and not state.calls_that_are("started") else "work"


def _newly_finished(before: State, step: Step) -> list[Call]:
    known = {call.id for call in before.calls if call.result}
    observed = [call for effect in step.effects if isinstance(effect, Append) for call in effect.calls]
    return [call for call in observed or step.state.calls if call.result and call.id not in known]


def _log_ending(run: Run, reply: Reply) -> None:
    log.info(
        "run",
        run_id=run.id,
        session_id=run.request.session_id,
        conversation_id=run.conversation_id,
        dedup_key=run.request.dedup_key,
        outcome=reply.outcome,
        rounds=run.state.rounds,
        takeovers=run.turn.record.takeovers,
        **run.ledger.model_dump(),
    )
