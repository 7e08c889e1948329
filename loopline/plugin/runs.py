"""Provisional. Hooks, the run that they see, models and tools."""

from worker.machine.effects import Reply, Say
from worker.machine.state import Call, CallResult, State, digest
from worker.machine.texts import CONTINUE, code, excerpt
from worker.models.interface import ModelError, ModelReply, ModelRequest, ToolSpec, Usage
from worker.outside.carrying import entry_of, with_posts, written_by_model
from worker.outside.lasting import lasting_guard, read_before
from worker.outside.links import Given, addresses_in
from worker.outside.reading import entered, marks_of, note_entered, note_given, note_recalled
from worker.outside.replies import defused
from worker.policy.gate import runs_freely
from worker.policy.routing import route_to
from worker.policy.rules import RISKY_WORDS, policy_for
from worker.runs.executor import failure
from worker.runs.hooks import Halt, Hook, Pause, Stage
from worker.runs.planner import entry_for
from worker.runs.run import Run
from worker.services.asides import aside_chars, asides_in, showing_aside, with_aside, without_asides
from worker.services.budgets import (
    LONG_REQUEST,
    MIN_BUDGET,
    Plateaus,
    budget_of,
    chars_that_fit,
    lower_budget,
)
from worker.services.entries import (
    is_summary,
    marked,
    request_position,
    run_of,
    size_of,
    summary_entry,
    total_size,
    with_context,
)
from worker.services.metering import (
    CHARS_PER_TOKEN,
    CapReached,
    billing,
    charge_payer,
    payer_used_up,
    reported,
    request_step,
)
from worker.services.threads import in_own_thread
from worker.services.utility_model import ask_utility, room_for_text
from worker.tools.decorator import as_tool
from worker.tools.results import Child, ChildResult, Delegation, Marked, MarkedError, Suspension
from worker.tools.tool import CardText, Source, Tool
from worker.waits.children import marked_report
