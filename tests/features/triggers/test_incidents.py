"""An incident on the simulated Slack, from its first event to its last."""

import pytest

from bot.telegram import open_channel
from bot.telegram.settings import TelegramTimings
from loopline import ToolContext, tool
from loopline.backups.restoring import restore
from loopline.backups.writing import back_up
from loopline_core import marks
from tests.support.alerts import SECRET, alert
from tests.support.desk import Desk
from tests.support.freezing import Frozen
from tests.support.platforms import QUICK_TELEGRAM
from tests.support.scripted import call
from tests.support.telegram_server import TelegramServer


def roots(chat):
    return [each for each in chat.messages if not each.thread]


def said_in(chat, root):
    return [each.text for each in chat.messages if each.thread == root.ts and not each.is_preview]


def cards(chat):
    return [each for each in chat.messages if "Approve" in each.buttons]


async def test_an_alert_gets_a_thread_a_fix_a_sleep_and_a_resolution(launch, ops, slack, restart, done):
    desk = await launch(restart, tools=["restart", "wait"], when='event.commonLabels.severity == "critical"')
    desk.model.will(call("restart", name="web"), call("wait", seconds=1200, reason="recheck"), "It is over.")

    assert [await desk.send(alert()), await desk.send(alert())] == ["stored", "repeated"]
    await desk.send(alert("Minor", severity="info"))
    await desk.until(lambda: cards(ops))
    [root], [card] = roots(ops), cards(ops)
    assert root.text.startswith("🔴 Firing: HighErrorRate\n12% of requests fail (web-1)\nseverity: critical")
    assert card.thread == root.ts
    [request] = desk.model.requests
    assert {each.name for each in request.tools} == {"restart", "wait", "nothing_to_report"}
    assert (request.entries[0].text, request.entries[0].outside) == (
        "Triage.",
        ("an event from Alertmanager",),
    )
    assert "12% of requests fail" in request.entries[0].context

    ops.press(card, "Approve", "U1")
    await desk.until(lambda: len(desk.model.requests) == 2)
    await desk.send(alert(status="resolved"))
    await desk.until(lambda: "It is over." in said_in(ops, root))
    await desk.idle()

    assert done == ["web"]
    assert roots(ops) == [root] and root.text.startswith("✅ Resolved: HighErrorRate")
    assert "✅ Resolved: HighErrorRate" in said_in(ops, root)
    assert "Event 2: Resolved: HighErrorRate" in desk.model.requests[-1].entries[-1].context
    fates = {"received": 4, "repeated": 1, "filtered": 1, "joined": 1, "started": 1, "runs": 1}
    assert await desk.counts() == fates

    ops.mention("what happened?", "U2", thread=root)
    await desk.until(lambda: "echo: what happened?" in said_in(ops, root))
    assert "restarted web" in [entry.text for entry in desk.model.requests[-1].entries]


async def test_news_waits_for_a_card_and_anyone_in_the_thread_may_stop_the_run(launch, ops, slack, done):
    @tool(effect="write")
    def scale(replicas: int) -> str:
        """Scale the service."""
        done.append(replicas)
        return "scaled"

    inbox = slack.dm("U1")
    desk = await launch(scale, tools=["scale"])
    desk.model.will(call("scale", replicas=2), call("scale", replicas=3))
    await desk.send(alert())
    await desk.until(lambda: cards(ops) and cards(inbox))
    await desk.send(alert(hosts=("web-1", "web-2")))
    await desk.idle()
    ops.press(cards(ops)[0], "Approve", "U2")
    await desk.until(lambda: ops.ephemeral)
    assert (done, len(desk.model.requests)) == ([], 1)

    inbox.press(cards(inbox)[0], "Approve", "U1")
    await desk.until(lambda: len(desk.model.requests) == 2)
    news = desk.model.requests[1].entries[-1]
    assert done == [2] and "Firing (2 alerts)" in news.context and news.outside

    [root] = roots(ops)
    ops.mention("/stop", "U2", thread=root)
    await desk.until(lambda: "Stopped." in said_in(ops, root))
    await desk.idle()
    assert done == [2] and (await desk.counts())["runs"] == 1


async def test_a_lost_answer_leaves_one_root_and_a_late_refiring_gets_another(launch, ops, slack):
    desk = await launch()
    slack.fail("chat.postMessage", "drop")
    desk.model.will("Looked.", call("nothing_to_report"), "Looked afresh.")
    for payload in (alert(), alert(status="resolved"), alert(starts="02:10")):
        await desk.send(payload)
        await desk.idle()
    [root] = roots(ops)
    assert root.text.startswith("🔴 Firing") and "nothing to add" in root.text
    assert len(desk.model.requests) == 2

    await desk.send(alert(status="resolved", starts="02:10"))
    await desk.idle()
    await desk.later(3700)
    await desk.send(alert(starts="04:00"))
    await desk.idle()
    assert [each.text[0] for each in roots(ops)] == ["✅", "🔴"]
    assert said_in(ops, roots(ops)[1]) == ["Looked afresh."]


async def test_a_storm_is_one_digest_and_every_event_is_counted(launch, ops):
    desk = await launch(runs_per_minute=2)
    await desk.system.worker.kill()
    for number in range(520):
        await desk.send(alert(f"Down{number % 260}", hosts=(f"web-{number}",)))
    await desk.system.start_worker()
    await desk.idle()
    fates = {"received": 520, "started": 2, "joined": 2, "digested": 516, "runs": 2}
    assert await desk.counts() == fates
    *_, digest = roots(ops)
    assert len(roots(ops)) == 3 and digest.text.startswith("🌩 516 more events from alerts")

    await desk.later(61)
    assert "2 × Down2" in desk.model.requests[-1].entries[0].context and said_in(ops, digest)


async def test_a_quiet_trigger_opens_a_thread_only_with_something_to_say(launch, ops, restart):
    tools = {"restart", "wait", "ask_user"}
    desk = await launch(restart, quiet=True, tools=[*tools], when='event.commonLabels.team == "web"')
    desk.model.will(call("nothing_to_report"), "The disk is full.", "Clear /var/log.")
    await desk.send(alert("Blip", team="web"))
    await desk.idle()
    assert ops.sent == []

    await desk.send(alert("[Disk](https://a.example) <!channel>"))
    await desk.idle()
    [root], (_, look, work) = roots(ops), desk.model.requests
    assert root.text.startswith("🔴 Firing: [Disk](https://a.example) <!channel>")
    assert "could not be checked: the event has no team" in root.text
    assert said_in(ops, root) == ["Clear /var/log."] and "The disk is full." in work.entries[0].context
    assert [tools & {each.name for each in request.tools} for request in (look, work)] == [set(), tools]


async def test_a_named_apps_post_is_the_root(launch, ops, slack):
    slack.events.add("message.channels")
    desk = await launch(source="slack", app="monitor", secret=None, when='event.text.contains("down")')
    await ops.alert(name="Other", text="db is down").acknowledged()
    post = await ops.alert(text="web is down").acknowledged()
    ops.deliver(post, retry=1)
    await post.acknowledged()
    await ops.alert(text="still down", thread=post).acknowledged()
    await desk.idle()
    assert roots(ops) == [] and len(said_in(ops, post)) == 1
    assert await desk.counts() == {"received": 3, "repeated": 1, "started": 1, "joined": 1, "runs": 1}


async def test_forget_all_erases_incidents_and_a_closed_chat_is_tried_again(launch, ops, redis_server):
    desk = await launch()
    ops.error = "not_in_channel"
    await desk.send(alert())
    await desk.idle()
    ops.error = None
    await desk.send(alert(hosts=("web-2",)))
    await desk.idle()
    assert len(roots(ops)) == len(desk.model.requests) == 1

    ops.mention("/forget all confirm", "U1")
    await desk.until(lambda: not redis_server.client.keys("loopline:incident:*"))
    assert await desk.counts() == {}


async def test_on_telegram_replies_chain_under_the_root(start):
    async with TelegramServer() as telegram:
        group = telegram.group(-5)
        system = await start(
            channel=lambda store: open_channel(store, TelegramTimings(**QUICK_TELEGRAM)),
            triggers={"alerts": {"source": "alertmanager", "secret": SECRET, "chat": "telegram:-5"}},
            telegram_rate=0,
            **telegram.settings,
        )
        desk = Desk(system)
        desk.model.will("The pool is exhausted.")
        for payload in (alert(), alert(status="resolved")):
            await desk.send(payload)
            await desk.idle()
        root, finding, resolved = group.messages
        assert root.text.startswith("✅ Resolved") and finding.root is resolved.root is root

        group.say("why?", reply_to=resolved)
        await desk.until(lambda: len(desk.model.requests) == 2)
        assert "The pool is exhausted." in desk.model.requests[1].entries[-1].context
        await system.bot.kill()


@pytest.mark.slow
async def test_on_telegram_an_incidents_call_shows_its_progress(start):
    @tool(effect="read")
    async def scan(ctx: ToolContext) -> str:
        """Scan the hosts."""
        ctx.progress("3 of 5 hosts")
        await group.shows("scan: 3 of 5 hosts")
        return "clean"

    async with TelegramServer() as telegram:
        group, quick = (
            telegram.group(-5),
            {"preview_after": 0.01, "preview_tick": 0.01, "draw_pace": (0, 0.02)},
        )
        system = await start(
            scan,
            channel=lambda store: open_channel(store, TelegramTimings(**QUICK_TELEGRAM | quick)),
            triggers={"alerts": {"source": "alertmanager", "secret": SECRET, "chat": "telegram:-5"}},
            telegram_rate=0,
            **telegram.settings,
        )
        desk = Desk(system)
        desk.model.will(call("scan"))
        await desk.send(alert())
        await desk.until(lambda: group.texts[1:] == ["result: clean"])
        await system.bot.kill()


async def test_a_flood_on_one_incident_is_shown_together_and_its_record_outlives_a_sleep(
    launch, ops, redis_server
):
    desk = await launch(tools=["wait"], settings={"retention_days": 2})
    desk.model.otherwise = lambda request: call(
        "wait", seconds=30 * 86400 - len(request.entries), reason="watch"
    )
    for number in range(8):
        await desk.send(alert(hosts=(f"web-{number}",)))
        await desk.idle()
    [root] = roots(ops)
    assert sum(text.startswith("🔔") for text in said_in(ops, root)) == 3 and len(desk.model.requests) == 4
    await desk.later(61)
    assert any("3 more events came before this one" in text for text in said_in(ops, root))
    assert "Event 8" in desk.model.requests[-1].entries[-1].context

    [key] = redis_server.client.keys("loopline:incident:*")
    await desk.later(60)
    redis_server.client.expire(key, 100)
    await desk.later(86400)
    assert redis_server.client.ttl(key) > 86400


async def test_a_restored_event_asks_before_any_effect(start, tmp_path, redis_server, restart, done):
    table = {"source": "alertmanager", "secret": SECRET, "chat": "telegram:1", "tools": ["restart"]}
    system = await start(restart, worker=False, triggers={"alerts": table}, allow_tools="restart")
    desk = Desk(system)
    await desk.send(alert())
    await back_up(system.store, tmp_path / "backup")
    await system.bot.kill()
    redis_server.client.flushall()
    await restore(system.store, tmp_path / "backup")
    desk.model.will(call("restart", name="web"))
    await system.start_bot()
    await system.start_worker()
    await desk.idle()

    card = await system.next_card()
    assert "restored from a backup" in card.request.reason and card.actions and done == []
    await system.press(card)
    await desk.until(lambda: done)


async def test_writes_stay_guarded_for_a_person_who_joins_the_thread(launch, ops, done):
    @tool(effect="write")
    def upload() -> str:
        """Send the logs away."""
        done.append("upload")
        return "sent"

    desk = await launch(upload, tools=["upload"])
    desk.model.will(call("upload"), "Sent.", call("upload"))
    await desk.send(alert())
    await desk.until(lambda: cards(ops))
    [root] = roots(ops)
    ops.press(cards(ops)[0], "Always", "U1")
    await desk.until(lambda: "Sent." in said_in(ops, root) and not cards(ops))

    ops.mention("what happened?", "U2", thread=root)
    await desk.until(lambda: cards(ops) or done[1:])
    assert done == ["upload"] and "read an event from Alertmanager and more," in cards(ops)[0].text
    ops.mention("/status", "U2", thread=root)
    await desk.until(lambda: "Always allowed for you" in said_in(ops, root)[-1])
    assert "Always allowed for trigger:alerts: upload (even after outside text)." in said_in(ops, root)[-1]


def test_later_sources_do_not_push_an_events_mark_out():
    event, pages = marks.of_event("Sentry"), [f"page {number}" for number in range(9)]
    assert marks.merged(event, pages) == (*event, *pages[1 - marks.MAX_MARKS :])


async def test_a_root_shows_the_resolution_again_after_a_frozen_bots_late_edit(launch, ops):
    desk = await launch(settings={"lease_seconds": 2})
    await desk.send(alert())
    await desk.idle()
    [root], frozen = roots(ops), Frozen(desk.system, "edit")
    await desk.send(alert(hosts=("web-1", "web-2")))
    await frozen.loses_lease_of("slack:C0OPS")
    await desk.send(alert(status="resolved"))
    await desk.until(lambda: root.text.startswith("✅ Resolved"))
    await desk.idle()

    await frozen.wakes()

    await desk.until(lambda: root.text.startswith("✅ Resolved"))
