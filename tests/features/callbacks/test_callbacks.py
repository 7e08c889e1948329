import asyncio
from contextlib import AsyncExitStack

import httpx
import pytest

from bot.http.app import build_app
from bot.http.run_api import open_run_api
from loopline import Later, ToolContext, tool
from loopline.features.callbacks import SECRET
from loopline.features.callbacks.receiving import MAX_BYTES
from loopline.features.callbacks.worker import CUT_OFF_SECONDS
from loopline_core.configuration import build_settings
from loopline_core.store import StoreUnavailable, mailbox, runs
from loopline_core.store.backup.snapshots import backup_filter
from loopline_core.store.keys import Key
from tests.bot.channels.test_previews import shows
from tests.features.waiting.using import parked, pass_time, results
from tests.support.scripted import call
from tests.support.system import OWNER
from tests.support.waiting import until

URL = "https://bot.example.com"
WAITING = (
    "⏳ deploy has started. Waiting up to 15 min for its result.\n/stop ends the wait, but not the work."
)


class Job:
    """A tool that starts a job, and the job's side of the port."""

    def __init__(self, exits):
        self.urls, self.returning, self._exits = [], asyncio.Event(), exits
        self.returning.set()

    def tool(self, **options):
        @tool(**{"effect": "write"} | options)
        async def deploy(ctx: ToolContext):
            """Deploy it."""
            self.urls.append(ctx.callback_url)
            ctx.progress(f"sent {ctx.callback_url}")
            await self.returning.wait()
            return Later(900)

        return deploy

    async def connect(self, system):
        api = await self._exits.enter_async_context(open_run_api(system.intake))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(build_app(api)), verify=False)
        self.http = await self._exits.enter_async_context(client)
        system.model.will(call("deploy"))
        return system

    async def post(self, path="", **body):
        response = await self.http.post(self.urls[-1] + path, **body)
        return response.status_code, *response.json().values()


@pytest.fixture
async def job(start):
    async with AsyncExitStack() as exits:
        yield Job(exits)


@pytest.fixture
def begin(start, job):
    async def begin(settings=None, **options):
        return await job.connect(await start(job.tool(**options), public_url=URL + "/", **settings or {}))

    return begin


async def audited(system):
    return [" ".join(fields) for _, fields in await system.store.call("XRANGE", Key.TRAIL, "-", "+")][-1]


async def test_a_result_outlives_its_worker_and_counts_once(begin, job, capsys):
    system = await begin()
    assert await system.ask("deploy") == WAITING
    assert "Waiting for the result of deploy, for up to 15 min more." in await system.ask("/status")
    await system.worker.kill()
    (url,), signature = job.urls, job.urls[0][-48:]
    assert url.startswith(f"{URL}/calls/") and backup_filter(system.settings)(SECRET().name)
    as_json = {"content-type": "application/json"}
    for path, body, status, cause in [
        ("0", {}, 404, "No call has this address"),
        ("/done", {}, 404, "/failure or /progress"),
        ("", {"content": b"x" * (MAX_BYTES + 1)}, 413, "the limit is 250,000"),
        ("", {"content": b"\xff"}, 400, "not UTF-8"),
        ("", {"content": "{", "headers": as_json}, 400, "says JSON"),
    ]:
        answer = await job.post(path, **body)
        assert answer[0] == status and cause in answer[1]
    assert (await job.http.post(url.replace("-1-1.", "-2-1."))).status_code == 404
    assert (await job.http.get(url)).status_code == 405

    assert await job.post(json={"version": 7, "url": url}) == (200, "accepted")
    await system.start_worker()
    assert (await system.next_sent()).text.startswith('result: {"version":7,')
    assert results(system)[0].outside == ("the callback of deploy",)
    assert "result" in (entry := await audited(system)) and "ok" in entry
    assert await job.post(json={"url": url, "version": 7}) == (200, "repeat")
    assert (await job.post(json={"version": 8}))[0] == 409
    assert (await job.post("/progress", content="more"))[0] == 410
    everything = system.model.requests, system.channel.sent, system.channel.events, capsys.readouterr()
    assert "[secret]" in str(system.channel.events) and signature not in str(everything)


async def test_a_failure_is_outside_text_and_does_not_end_the_run(begin, job):
    system = await begin()
    await system.ask("deploy")
    assert await job.post("/failure", content="permission denied\n") == (200, "accepted")
    assert (await system.next_sent()).text == "result: Error: permission denied"
    assert results(system)[0].outside == ("the callback of deploy",) and "failed" in await audited(system)
    assert (await job.post(content="permission denied\n"))[0] == 409


@pytest.mark.parametrize(
    ("options", "told"), [({"idempotent": True}, "Outcome unknown: its"), ({"effect": "read"}, "Error: its")]
)
async def test_a_result_after_the_timeout_is_late(begin, job, options, told):
    system = await begin(**options)
    await system.ask("deploy")
    await pass_time(system, 901)
    assert (await system.next_sent()).text.startswith(f"result: {told} result did not arrive in time")
    status, cause = await job.post(content="done")
    assert status == 410 and "timed out" in cause


async def test_stop_ends_the_wait(begin, job):
    system = await begin()
    await system.ask("deploy")
    await system.say("/stop")
    assert await job.post(content="done") == (410, "The result came too late: its run was stopped.")
    await system.settled()
    assert any("outcome unknown" in each.text for each in system.sent_to())
    assert "unknown" in await audited(system)


async def test_a_result_may_come_before_the_tool_returns(begin, job):
    system = await begin()
    job.returning.clear()
    await system.say("deploy")
    await until(lambda: job.urls)
    assert await job.post(json="quick") == (200, "accepted")
    job.returning.set()
    assert (await system.next_sent()).text == "result: quick"


@pytest.mark.parametrize("when", ["before the takeover", "after it", "never", "after a rerun"])
async def test_a_result_counts_after_its_worker_died_in_the_call(begin, job, when):
    system = await begin(idempotent=when == "after a rerun")
    job.returning.clear()
    await system.say("deploy")
    await until(lambda: job.urls)
    (run,) = await runs.open_runs(system.store, OWNER)
    await until(lambda: mailbox.read(system.store, run.id))
    await system.worker.kill()
    job.returning.set()
    if when == "before the takeover":
        await job.post(content="live")
    await pass_time(system, 0)
    await system.start_worker()
    system.clock.ahead_ms += 600_000
    await pass_time(system, 0)
    if when != "before the takeover":
        assert ("Waiting up to 1 h" in (await system.next_sent()).text) == (when != "after a rerun")
        await parked(system)
        await (pass_time(system, CUT_OFF_SECONDS) if when == "never" else job.post(content="live"))
    assert (await system.next_sent()).text.startswith(
        "result: Outcome unknown" if when == "never" else "result: live"
    )
    assert job.urls == job.urls[:1] * (2 if when == "after a rerun" else 1)


@pytest.mark.slow
async def test_a_tool_declared_to_return_later_waits_though_its_worker_noted_nothing(start, job, monkeypatch):
    @tool(effect="write")
    async def deploy(ctx: ToolContext) -> Later | str:
        """Deploy it."""
        job.urls.append(ctx.callback_url)
        await asyncio.Event().wait()

    monkeypatch.setattr(mailbox, "deliver", lambda *arguments: asyncio.sleep(0))
    system = await job.connect(await start(deploy, public_url=URL))
    await system.say("deploy")
    await until(lambda: job.urls)
    await system.worker.kill()
    await system.start_worker()
    await pass_time(system, 600)
    assert "A restart cut deploy off" in (await system.next_sent()).text
    assert await job.post(content="live") == (200, "accepted")
    assert (await system.next_sent()).text == "result: live"


async def test_a_sync_tool_gets_its_address_after_the_note_is_stored(start, job, monkeypatch, done):
    @tool(effect="write")
    def deploy(ctx: ToolContext):
        """Deploy it."""
        done.append(ctx.callback_url and "read")

    async def slow_deliver(*arguments):
        await asyncio.sleep(0.05)
        done.append("noted")

    monkeypatch.setattr(mailbox, "deliver", slow_deliver)
    system = await job.connect(await start(deploy, public_url=URL))
    await system.ask("deploy")
    assert done == ["noted", "read"]


@pytest.mark.parametrize("early", [False, True])
async def test_a_result_counts_after_a_shutdown_cut_its_call_off(begin, job, early):
    system = await begin({"shutdown_grace": 0.05})
    job.returning.clear()
    await system.say("deploy")
    await until(lambda: job.urls)
    (run,) = await runs.open_runs(system.store, OWNER)
    await until(lambda: mailbox.read(system.store, run.id))
    if early:
        await job.post(content="live")
    await system.worker.stop()
    await system.start_worker()
    if not early:
        assert "A restart cut deploy off" in (await system.next_sent()).text
        assert await job.post(content="live") == (200, "accepted")
    assert (await system.next_sent()).text == "result: live" and len(job.urls) == 1


async def test_an_address_taken_while_the_store_is_away_is_noted_later(begin, job, monkeypatch):
    system, deliver, refusals = await begin(), mailbox.deliver, [StoreUnavailable("away")] * 2

    async def deliver_when_back(*arguments):
        if refusals:
            raise refusals.pop()
        return await deliver(*arguments)

    monkeypatch.setattr(mailbox, "deliver", deliver_when_back)
    job.returning.clear()
    await system.say("deploy")
    await until(lambda: job.urls)
    (run,) = await runs.open_runs(system.store, OWNER)
    await until(lambda: mailbox.read(system.store, run.id), 10)


@pytest.mark.parametrize(
    ("settings", "cause"), [({}, "LOOPLINE_HTTP_PORT"), ({"disabled_plugins": "callbacks"}, "plugin is off")]
)
async def test_with_no_address_the_tool_fails_before_it_acts(start, job, settings, cause):
    system = await start(job.tool(), **settings)
    system.model.will(call("deploy"))
    assert cause in await system.ask("deploy") and job.urls == []


def test_the_address_comes_from_the_settings():
    hosts = ("10.0.0.5", "0.0.0.0", "::")
    found = [build_settings(http_host=host, http_port=80).base_url for host in hosts]
    assert found == ["http://10.0.0.5:80", "http://127.0.0.1:80", "http://[::1]:80"]
    with pytest.raises(ValueError, match="write a URL"):
        build_settings(public_url="bot.example.com")


async def test_a_jobs_progress_shows_in_the_chat_while_the_call_waits(platform, launch, quick_previews, job):
    system, chat = await job.connect(await launch(job.tool(), public_url=URL)), platform.private()
    chat.mention("deploy")
    notice = await shows(chat, "Waiting up to 15 min")
    assert await job.post("/progress", content="3 of 5 pods") == (200, "accepted")
    await shows(chat, "⏳ deploy: 3 of 5 pods")
    await job.post(content="live")
    await system.settled()
    await until(lambda: chat.texts == [notice.text, "result: live"], what=lambda: chat.texts)
