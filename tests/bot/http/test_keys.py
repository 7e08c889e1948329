"""API keys: what each power allows, and how a key ends."""

import asyncio
import json

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from bot.http.channel import HttpChannel
from bot.http.revocation import KeyedRequest
from loopline import tool
from loopline.plugin import RunContext
from loopline_core.logs import Redactor
from loopline_core.store import access, api_keys
from loopline_core.store.backup.snapshots import backup_filter
from loopline_core.store.keys import Key
from tests.support.api import add_key, frames, received, up_to, ws_url
from tests.support.command import command
from tests.support.doctor import assert_lines, diagnose
from tests.support.scripted import call

__all__ = ["command"]

PANEL = "/api/parallel-agents/run/stream"
HI = {"question": "hi"}
ROUTES = [
    ("POST", "/ask", HI, {"ask"}),
    ("GET", "/sse?question=hi", None, {"ask"}),
    ("POST", PANEL, {"agent_ids": []}, {"ask"}),
    ("POST", "/tickets", None, {"ask"}),
    ("POST", "/tickets", {"can": ["approve"]}, {"approve"}),
    ("GET", "/runs/none", None, {"ask", "read"}),
    ("POST", "/approvals/none", {"decision": "approve"}, {"approve"}),
    ("GET", "/metrics", None, {"read"}),
    ("GET", "/docs", None, {"ask", "read", "approve"}),
]


async def test_each_power_opens_its_own_routes_and_no_others(serve):
    system, http = await serve()
    for power in api_keys.POWERS:
        key = await add_key(system, power, power)
        for method, path, body, powers in ROUTES:
            response = await http.request(method, path, json=body, headers=key)
            refused = response.status_code == 403 and f"The key {power} lacks the power" in response.text
            assert refused == (power not in powers), (power, path, response.text)
        if power == "read":
            with pytest.raises(InvalidStatus, match="403"):
                await connect(ws_url(http), additional_headers=key)


async def test_ci_starts_a_deploy_and_reads_its_result_but_cannot_approve_it(serve, restart):
    system, http = await serve(restart, approvers="http:ci,http:boss")
    ci, boss = await add_key(system, "ci", "ask"), await add_key(system, "boss", "approve")
    system.model.will(call("restart", name="web"))
    asked = (await http.post("/ask", json={"question": "deploy"}, headers=ci)).json()
    card, yes = f"/approvals/{asked['pending'][0]['approval_id']}", {"decision": "approve"}

    assert (await http.post(card, json=yes, headers=ci)).status_code == 403
    assert (await http.post(card, json=yes, headers=boss)).json()["status"] == "approved"
    result = await http.get(f"/runs/{asked['run_id']}?wait=30", headers=ci)
    assert result.json()["reply"] == "result: restarted web"


async def test_a_key_acts_as_its_own_user_alone(serve):
    system, http = await serve()
    ci = await add_key(system, "ci", "ask", "approve")
    for method, path, body in [
        ("POST", "/ask", HI | {"user_id": "ann"}),
        ("POST", "/tickets", {"user_id": "api"}),
        ("POST", "/approvals/none", {"decision": "approve", "user_id": "ann"}),
        ("GET", "/sse?question=hi&user_id=ann", None),
    ]:
        refusal = await http.request(method, path, json=body, headers=ci)
        assert (refusal.status_code, "acts as http:ci alone" in refusal.text) == (403, True)
    with pytest.raises(InvalidStatus, match="403"):
        await connect(ws_url(http, "?user_id=ann"), additional_headers=ci)

    for named in ({}, {"user_id": "ci"}, {"user_id": "http:ci"}):
        await http.post("/ask", json=HI | named | {"session_id": "s"}, headers=ci)
    assert len(await system.transcript("http:ci/s")) == 6
    await http.post(PANEL, json={"brief": "Plan", "agent_ids": ["critic"]}, headers=ci)
    assert not await system.store.call("EXISTS", Key.OWNED + "http:api")


@pytest.mark.parametrize("queued", [False, True])
async def test_a_key_finds_another_users_run_only_as_an_owner_that_can_read(serve, queued):
    system, http = await serve(worker=not queued, owners="http:ops,http:asker")
    keys = {name: await add_key(system, name, "ask", "read") for name in ("ci", "ci2", "c", "ops")}
    keys["asker"] = await add_key(system, "asker", "ask")
    run_id = (await http.post(f"/ask?wait={0 if queued else 30}", json=HI, headers=keys["ci"])).json()[
        "run_id"
    ]

    found = {name: (await http.get(f"/runs/{run_id}", headers=key)).status_code for name, key in keys.items()}
    assert found == {"ci": 200, "ci2": 404, "c": 404, "ops": 200, "asker": 404}
    assert (await http.get(f"/runs/{run_id}")).status_code == 200
    rejoined = await http.get("/sse?question=hi", headers=keys["ci2"] | {"Last-Event-ID": run_id})
    assert rejoined.status_code == 404


async def test_revoking_ends_a_keys_streams_waits_and_tickets_even_if_its_name_comes_back(serve):
    system, http = await serve(worker=False)
    ci = await add_key(system, "ci", "ask")
    used, unused = [(await http.post("/tickets", headers=ci)).json()["ticket"] for _ in range(2)]
    async with (
        http.stream("GET", "/sse?question=hi", headers=ci) as response,
        connect(ws_url(http, f"?ticket={used}")) as socket,
    ):
        stream = frames(response)
        run_id = (await anext(stream))["data"]["run_id"]
        waiting = asyncio.create_task(http.get(f"/runs/{run_id}?wait=50", headers=ci))
        await socket.send("hi")
        await up_to(received(socket), "status")

        await api_keys.revoke(system.store, "ci")
        again = await add_key(system, "ci", "ask")

        last = {"type": "error", "data": {"message": "That key was revoked.", "status": 401}}
        assert [event async for event in stream] == [last]
        assert json.loads(await socket.recv()) == last
        with pytest.raises(ConnectionClosedError, match="1008"):
            await socket.recv()
        assert (await waiting).status_code == 401
    for refused in (http.post("/ask", json=HI, headers=ci), http.get(f"/sse?question=hi&ticket={unused}")):
        assert (await refused).json() == {"detail": "That key was revoked."}
    assert (await http.post("/ask?wait=0", json=HI, headers=again)).status_code == 202


async def test_nothing_passes_on_an_open_socket_once_its_key_is_revoked(serve, monkeypatch):
    # With no check in quiet times, just the frames themselves can find the key gone.
    monkeypatch.setattr("tests.support.api.HttpChannel", lambda host, port, **_: HttpChannel(host, port, 600))
    system, http = await serve(worker=False)
    ci = await add_key(system, "ci", "ask")
    async with (
        connect(ws_url(http, "?session_id=a"), additional_headers=ci) as listening,
        connect(ws_url(http, "?session_id=b"), additional_headers=ci) as asking,
    ):
        await listening.send("hi")
        await listening.recv()
        await api_keys.revoke(system.store, "ci")
        await add_key(system, "ci", "ask")
        await asking.send("hi")
        await system.start_worker()
        for socket in (listening, asking):
            assert json.loads(await socket.recv())["data"].get("status") == 401
    assert not await system.store.call("EXISTS", Key.SESSION + "http:ci/b")


async def test_a_stream_that_is_revoked_amid_a_burst_of_events_ends_cleanly(serve):
    @tool(effect="read")
    async def burst(ctx: RunContext) -> None:
        """Revoke the key, and go on talking."""
        await api_keys.revoke(ctx.run.runtime.store, "ci")
        for number in range(20):
            ctx.run.emit("memo", action="remember", text=str(number))

    system, http = await serve(burst)
    system.model.will(call("burst"))
    async with http.stream("GET", "/sse?question=hi", headers=await add_key(system, "ci", "ask")) as response:
        events = [event async for event in frames(response)]
    assert (events[-1]["data"].get("status"), "memo" in [event["type"] for event in events]) == (401, False)


async def test_a_route_that_fails_as_it_is_cut_off_still_says_why(start):
    store, sent = (await start(worker=False)).store, asyncio.Queue()
    await api_keys.add(store, "ci", ["ask"])
    [key] = await api_keys.live(store)

    async def route(scope, receive, send):
        try:
            await api_keys.revoke(store, "ci")
            await asyncio.Event().wait()
        finally:
            # As FastAPI's event stream does when an event is on its way.
            raise ExceptionGroup("torn down", [OSError()])

    await KeyedRequest(store, key, {"type": "http"}, None, sent.put).serve(route, 0.01)
    assert sent.get_nowait()["status"] == 401


async def test_revoking_a_key_withdraws_its_cards_and_an_owners_revoke_suspends_it(serve, restart, command):
    system, http = await serve(restart)
    ci, watch = await add_key(system, "ci", "ask"), await add_key(system, "watch", "read")
    system.model.will(call("restart", name="web"))
    run_id = (await http.post("/ask", json=HI, headers=ci)).json()["run_id"]
    await api_keys.revoke(system.store, "ci")
    assert (await http.get(f"/runs/{run_id}?wait=30")).json()["outcome"] == "cancelled"

    for words, status in [("/revoke", 401), ("/allow", 200)]:
        await system.say(f"{words} http:watch")
        assert (await http.get("/metrics", headers=watch)).status_code == status
        assert ("suspended" in (await command("keys"))[1]) == (status == 401)
    await system.say("/allow http:ci")
    assert (await http.post("/ask", json=HI, headers=ci)).status_code == 401


async def test_a_key_from_the_command_works_with_no_token_and_is_stored_hashed(
    serve, command, make_settings, redis_server
):
    status, printed = await command("keys", "add", "ci", "--can", "read, ask")
    secret = printed.split()[-1]
    system, http = await serve(api_token=None)
    key = {"Authorization": f"Bearer {secret}"}

    assert (status, (await http.post("/ask", json=HI, headers=key)).json()["reply"]) == (0, "echo: hi")
    assert (await http.get("/docs", auth=("anyone", secret))).status_code == 200
    assert "loopline keys add" in (await http.post("/ask", json=HI)).text
    assert "no such key" in (await http.get("/docs", headers={"Authorization": f"Bearer {secret[:-1]}"})).text
    assert secret[4:] not in str(redis_server.client.hgetall(Key.API_KEYS))
    assert backup_filter(system.settings)(Key.API_KEYS)
    assert_lines(await diagnose(make_settings(http_port=8080), "http"), r"ok .*has 1 key\.")

    assert (await command("keys", "add", "ci"))[0] == 1
    assert [(await command("keys", "revoke", "ci"))[0] for _ in range(2)] == [0, 1]
    assert await access.role_of(system.store, "http:ci") == "revoked"
    await command("keys", "add", "http:ci")
    assert await access.role_of(system.store, "http:ci") is None
    trail = (await command("audit", "--csv"))[1]
    assert (trail.count(",key,"), secret in trail) == (3, False)
    listed = json.loads((await command("keys", "list", "--json"))[1])
    assert [(each["can"], each["status"]) for each in listed] == [
        (["ask", "read"], "revoked"),
        (["ask"], "active"),
    ]


@pytest.mark.parametrize(
    "words", [["api"], ["a/b"], ["slack:U1"], ["ci", "--can", "write"], ["ci", "--can", ""]]
)
async def test_a_bad_name_or_power_adds_nothing(command, words):
    assert (await command("keys", "add", *words))[0] == 2
    assert (await command("keys"))[1].startswith("No keys.")


async def test_one_of_two_who_add_a_name_at_once_gets_a_key(start):
    store = (await start(worker=False)).store
    secrets = await asyncio.gather(*(api_keys.add(store, "ci", ["ask"]) for _ in range(2)))
    assert (secrets.count(None), len(await api_keys.load_all(store))) == (1, 1)


async def test_a_key_is_hidden_whole_in_a_stream_and_across_an_excerpts_edge(start):
    system = await start()
    secret, redact = await api_keys.add(system.store, "ci", ["ask"]), Redactor(system.settings)

    assert await system.ask(f"use {secret}.") == "echo: use [secret]."
    assert redact.cut_short(f"all {secret[:30]}") == "all "
    assert redact.excerpt(secret[:20], f"{secret[20:]} and", "") == "[secret] and"
