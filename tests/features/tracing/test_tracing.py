import subprocess
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from loopline import tool
from loopline_core.messages import Profile
from loopline_core.store import runs
from tests.support.api import serve
from tests.support.scripted import call
from tests.system.end_to_end.deployment import deployment
from worker.tools.results import Child, Delegation

__all__ = ["serve"]

PANEL_PATH = "/api/parallel-agents/run/stream"


class Collector:
    def __init__(self):
        self.bodies, self.headers = [], []

    async def take(self, request):
        self.bodies.append(await request.read())
        self.headers.append(request.headers)
        return web.Response(content_type="application/x-protobuf")

    @property
    def spans(self):
        return [
            (attributes(group.resource)["loopline.role"], span)
            for body in self.bodies
            for group in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    @property
    def tree(self):
        """Each span's role, name and parent's name."""
        names = {span.span_id: span.name for _, span in self.spans} | {b"": None}
        return {(role, span.name, names.get(span.parent_span_id, "unsent")) for role, span in self.spans}


def attributes(holder):
    return {each.key: each.value.string_value or each.value.int_value for each in holder.attributes}


@pytest.fixture
async def collector():
    found, app = Collector(), web.Application()
    app.router.add_post("/v1/traces", found.take)
    async with Server(app, host="127.0.0.1") as server:
        found.url = str(server.make_url(""))
        yield found


@pytest.mark.slow
async def test_one_trace_from_intake_to_delivery_across_a_bot_and_two_workers(collector, tmp_path):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_HEADERS": "x-team=our-team-key"}
    async with deployment(tmp_path, **env) as live:
        bot, first = (live.processes.start("loopline", role) for role in ("bot", "worker"))
        await bot.prints("bot_ready")
        chat = live.new_chat()
        card = await live.card_for(chat, "private-name")
        first.popen.terminate()
        await first.exits()
        chat.press(card, "Approve")
        second = live.processes.start("loopline", "worker")
        await chat.shows("result: restarted private-name", 90)
        for process in (bot, second):
            process.popen.terminate()
        assert [await bot.exits(), await second.exits()] == [0, 0]

    assert_one_trace(collector)


async def test_one_trace_spans_an_approval_and_a_change_of_worker(collector, start, restart):
    headers = "x-team=our-team-key"
    system = await start(
        restart, otel_exporter_otlp_endpoint=collector.url, otel_exporter_otlp_headers=headers
    )
    system.model.will(call("restart", name="private-name"))
    await system.say("private-name")
    card = await system.next_card()
    await system.worker.stop()
    await system.press(card)
    await system.start_worker()
    await system.next_sent()
    await system.worker.stop()
    await system.bot.stop()

    assert_one_trace(collector, round_name="chat")


def assert_one_trace(collector, round_name="chat scripted"):
    assert len({span.trace_id for _, span in collector.spans}) == 1
    assert collector.tree == {
        ("bot", "intake telegram", None),
        ("worker", "invoke_agent chat", "intake telegram"),
        ("worker", round_name, "invoke_agent chat"),
        ("worker", "execute_tool restart", "invoke_agent chat"),
        ("bot", "deliver telegram", "invoke_agent chat"),
    }
    [run] = [attributes(span) for _, span in collector.spans if span.name == "invoke_agent chat"]
    assert (run["gen_ai.usage.input_tokens"], run["loopline.run.outcome"]) == (20, "answered")
    assert b"private-name" not in b"".join(collector.bodies)
    assert {headers["x-team"] for headers in collector.headers} == {"our-team-key"}


async def test_a_run_that_passed_no_intake_shares_a_trace_with_its_children(collector, start):
    @tool(effect="read")
    def delegate() -> Delegation:
        """Ask a helper."""
        return Delegation([Child(text="a", profile=Profile(kind="helper"))])

    system = await start(delegate, otel_exporter_otlp_endpoint=collector.url)
    system.model.will(call("delegate"))
    await system.store.apply([runs.open_run(system.message("go", profile=Profile(kind="scheduled")))])
    await system.next_sent()
    await system.worker.stop()
    await system.bot.stop()

    assert len({span.trace_id for _, span in collector.spans}) == 1
    assert collector.tree == {
        ("worker", "invoke_agent scheduled", None),
        ("worker", "chat", "invoke_agent scheduled"),
        ("worker", "execute_tool delegate", "invoke_agent scheduled"),
        ("worker", "invoke_agent helper", "invoke_agent scheduled"),
        ("worker", "chat", "invoke_agent helper"),
        ("bot", "deliver telegram", "invoke_agent scheduled"),
    }


@pytest.mark.parametrize(
    "asking",
    [
        {"method": "POST", "url": "/ask", "json": {"question": "hi"}},
        {"method": "GET", "url": "/sse?question=hi"},
        {"method": "POST", "url": PANEL_PATH, "json": {"brief": "hi", "agent_ids": ["critic"]}},
    ],
)
async def test_a_run_joins_its_http_callers_trace(collector, serve, asking):
    system, http = await serve(otel_exporter_otlp_endpoint=collector.url)
    trace_id, span_id = "ab" * 16, "cd" * 8
    await http.request(**asking, headers={"traceparent": f"00-{trace_id}-{span_id}-01"})
    await system.worker.stop()
    await system.bot.stop()

    assert {span.trace_id.hex() for _, span in collector.spans} == {trace_id}
    assert [span.parent_span_id.hex() for role, span in collector.spans if role == "bot"] == [span_id]


def test_neither_library_is_loaded_until_it_is_used():
    code = "import sys, bot.service, bot.http.app, loopline.features.tracing.worker; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    # redis-py itself imports OpenTelemetry's API wherever that is installed.
    heavy = {"opentelemetry.sdk.trace", "opentelemetry.exporter", "prometheus_client"}
    assert ("bot.http.operations" in loaded, heavy & set(loaded)) == (True, set())
