"""Each source's signature and payload, the settings, and the commands."""

import base64
import hmac
import json
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

import httpx2
import pytest
from standardwebhooks.webhooks import Webhook

from bot.http.app import build_app
from bot.http.run_api import open_run_api
from bot.intake.intake import Intake
from loopline.features.triggers import sources, texts
from loopline.features.triggers.condition import Condition
from loopline.features.triggers.samples import sample
from loopline_core.configuration import load_settings
from loopline_core.logs import Redactor
from loopline_core.messages import Route, RuntimeMessage, Sender
from loopline_core.settings.fields import SettingsError
from loopline_core.store import StoreUnavailable, open_store
from tests.support.alerts import alert
from tests.support.command import command  # noqa: F401
from tests.support.doctor import assert_lines, diagnose

SECRET = "whsec_" + base64.b64encode(b"a secret of enough length").decode()
SOURCES = ("alertmanager", "grafana", "github", "sentry", "pagerduty", "webhook")
TABLES = {each: {"source": each, "secret": SECRET, "chat": "slack:C0OPS"} for each in SOURCES}


def signings(secret, body):
    def hexed(data=body):
        return hmac.new(secret.encode(), data, "sha256").hexdigest()

    now, stamp = datetime.now(UTC), str(int(time.time()))
    standard = {"webhook-id": "1", "webhook-timestamp": str(int(now.timestamp()))}
    stamped = {"X-Grafana-Alerting-Timestamp": stamp}
    return {
        "alertmanager": [
            {"Authorization": f"Bearer {secret}"},
            {"Authorization": "Basic " + base64.b64encode(f"any:{secret}".encode()).decode()},
        ],
        "grafana": [
            {"X-Grafana-Alerting-Signature": hexed()},
            {"X-Grafana-Alerting-Signature": hexed(f"{stamp}:".encode() + body), **stamped},
        ],
        "github": [{"X-Hub-Signature-256": f"sha256={hexed()}", "X-GitHub-Event": "pull_request"}] * 2,
        "sentry": [{"Sentry-Hook-Signature": hexed(), "Sentry-Hook-Resource": "issue"}] * 2,
        "pagerduty": [{"X-PagerDuty-Signature": f"{old}v1={hexed()}"} for old in ("", "v1=00,")],
        "webhook": [
            {"webhook-signature": Webhook(secret).sign("1", now, body), **standard},
            {"X-Webhook-Secret": secret, "Idempotency-Key": "1"},
        ],
    }


async def test_each_source_is_checked_with_no_api_token(make_settings, monkeypatch):
    settings = make_settings(triggers=TABLES, trigger_backlog_mb=0.001)
    async with open_store(settings) as store, open_run_api(Intake(store)) as api:
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(build_app(api)), base_url="http://test")

        async def post(source, body, secret=SECRET, way=0):
            headers = signings(secret, body)[source][way] if secret else {}
            response = await client.post(f"/triggers/{source}", content=body, headers=headers)
            return response.status_code, *response.json().values()

        for source in SOURCES:
            body = json.dumps(sample(source, "one")).encode()
            for secret, way in [(None, 0), ("whsec_b3RoZXI=", 0), ("whsec_b3RoZXI=", 1)]:
                assert (await post(source, body, secret, way))[0] == 401, source
            assert await post(source, b"[]") == (400, "The body must be a JSON object.")
            assert (await post(source, b"{"))[1].startswith("The body is not JSON")
            answers = [await post(source, body, way=way) for way in (0, 1)]
            assert answers == [(200, "stored"), (200, "repeated")], source

        status, cause = await post("mistyped", b"{}", None)
        assert status == 401 and cause.startswith("No trigger")
        assert (await post("alertmanager", b"{}"))[0] == 400
        assert (await post("webhook", b" " * 2_000_000))[0] == 413
        assert (await post("alertmanager", json.dumps(alert()).encode()))[0] == 503

        async def down(*arguments, **named):
            raise StoreUnavailable("down")

        monkeypatch.setattr(store, "run", down)
        assert (await post("grafana", json.dumps(alert()).encode()))[0] == 503


def test_an_incidents_events_share_a_thread():
    def github(kind, **payload):
        body = urlencode({"payload": json.dumps({"repository": {"full_name": "a/b"}, **payload})})
        return sources.read("github", {"x-github-event": kind}, body.encode())

    def pagerduty(kind, **data):
        body = {"event": {"id": kind, "event_type": f"incident.{kind}", "data": data}}
        return sources.read("pagerduty", {}, json.dumps(body).encode())

    def sentry(kind, action, **data):
        body = json.dumps({"action": action, "data": data}).encode()
        return sources.read("sentry", {"sentry-hook-resource": kind}, body)

    stories = [
        (
            github("issue_comment", action="created", issue={"number": 7}, comment={"body": "Why?"}),
            github("pull_request", action="closed", pull_request={"number": 7, "merged": True}),
        ),
        (pagerduty("annotated", id="N1", incident={"id": "P1"}), pagerduty("resolved", id="P1")),
        (
            sentry("event_alert", "triggered", event={"issue_id": 5}),
            sentry("issue", "resolved", issue={"id": "5"}),
        ),
    ]
    for first, last in stories:
        assert first.incident == last.incident and first.id != last.id
        assert (first.summary.resolves, last.summary.resolves) == (False, True)
    assert github("issues", action="opened", issue={"number": 8}).incident != stories[0][0].incident


@pytest.mark.parametrize("value", [None, 1, "\ud800", [], [{}], {"a": [2**70]}, float("nan")])
def test_a_field_of_any_type_is_read_or_refused(value):
    def variants(payload):
        yield value
        for name, each in enumerate(payload) if isinstance(payload, list) else ():
            yield from ([*payload[:name], other] for other in variants(each))
        for name, each in payload.items() if isinstance(payload, dict) else ():
            yield from (payload | {name: other} for other in variants(each))

    headers, condition = (
        {"x-github-event": "issues", "sentry-hook-resource": "issue"},
        Condition("a", "size(event) > 0"),
    )
    for source in SOURCES:
        for payload in variants(sample(source, "one")):
            try:
                event = sources.read(source, headers, json.dumps(payload).encode())
            except sources.BadBody:
                continue
            assert condition.check(type(event).load(event.dump())) == (True, "")
            assert texts.for_model(event, str)


@pytest.mark.parametrize(
    ("lines", "fix"),
    [
        ('chat = "slack:C1"', "add secret"),
        ('chat = "slack:C1"\nsecret = "${UNSET_SECRET}"', "set UNSET_SECRET"),
        ('chat = "#ops"\nsecret = "s"', "slack:C123"),
        ('chat = "slack:C1"\nsecret = "s"\ntool = []', "write tools"),
        ('chat = "slack:C1"\nsecret = "$ALERT_SECRET"', "put the name in braces"),
    ],
)
def test_a_bad_table_says_its_fix(lines, fix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loopline.toml").write_text(f'[triggers.alerts]\nsource = "grafana"\n{lines}')
    with pytest.raises(SettingsError, match=f"triggers.alerts.*{fix}"):
        load_settings()


@pytest.mark.parametrize("when", ["event.a ==", "severity == 1", "kind"])
def test_a_bad_condition_says_its_fix(when):
    with pytest.raises(SettingsError, match=r"triggers\.alerts\.when cannot be used .* such as when ="):
        Condition("alerts", when)


def test_a_secret_is_filled_in_and_hidden(make_settings, monkeypatch):
    monkeypatch.setenv("ALERT_SECRET", "from-the-environment")
    settings = make_settings(triggers={"a": TABLES["github"] | {"secret": "${ALERT_SECRET}"}})
    assert Redactor(settings)("it is from-the-environment") == "it is [secret]"


@pytest.mark.parametrize(
    "change", [{"sender": Sender(id="trigger:a", owner=True)}, {"user_scope_id": "telegram:1"}]
)
def test_only_the_sender_may_be_from_elsewhere(change):
    route = Route(channel="slack", session_id="slack:C1", line="slack")
    ids = dict.fromkeys(("session_id", "user_scope_id", "dedup_key"), "slack:C1")
    fields = {"channel": "slack", "route": route, "sender": Sender(id="trigger:a"), **ids}
    RuntimeMessage(**fields)
    with pytest.raises(ValueError, match="must start with 'slack:'"):
        RuntimeMessage(**fields | change)


async def test_the_commands_and_doctor(command, make_settings, slack, ops):  # noqa: F811
    own = {"triggers": {"alerts": TABLES["grafana"] | {"when": 'kind == "firing"'}}}
    status, printed = await command("triggers", "test", "alerts", **own)
    assert status == 0 and "Firing: TestAlert" in printed and "Stored" in printed
    _, printed = await command("triggers", http_port=8123, **own)
    assert ":8123/triggers/alerts" in printed and "1 received" in printed and "1 waiting" in printed

    ops.error = "not_in_channel"
    lines = await diagnose(make_settings(**own, **slack.settings), "trigger")
    assert_lines(lines, "fail .*LOOPLINE_HTTP_PORT", "fail .*not in this channel")
    ops.error = None
    assert_lines(
        await diagnose(make_settings(http_port=8123, **own, **slack.settings), "trigger"), "ok", "ok"
    )


async def test_doctor_finds_a_misspelt_tool(make_settings):
    settings = make_settings(triggers={"a": TABLES["github"] | {"tools": ["read_*", "wiat"]}})
    assert_lines(await diagnose(settings, "rules"), 'warn .*The trigger "a" names wiat, .* write wait')
