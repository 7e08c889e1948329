import time

import pytest

from loopline_core.configuration import build_settings
from tests.support.doctor import assert_lines, diagnose

HOOKED = {"telegram_webhook_url": "https://bot.example.com", "http_port": 8080}
OURS = "https://bot.example.com/telegram"


async def test_telegram_is_only_read(telegram):
    telegram.private(1).say("hello")
    lines = await diagnose(build_settings(**telegram.settings), "telegram")
    assert_lines(lines, "ok .*@", "ok .*Privacy mode is off", "ok .*can poll")
    assert set(telegram.counts) == {"getMe", "getWebhookInfo"} and len(telegram.unconfirmed) == 1


async def test_privacy_mode_is_a_warning(telegram):
    telegram.privacy = True
    assert_lines(
        await diagnose(build_settings(**telegram.settings), "telegram"), "ok", "warn .*/setprivacy", "ok"
    )


async def test_a_refused_telegram_token_fails(telegram):
    settings = build_settings(**telegram.settings | {"telegram_bot_token": "1:wrong"})
    assert_lines(await diagnose(settings, "telegram"), "fail .*TELEGRAM_BOT_TOKEN.*@BotFather")


@pytest.mark.parametrize(
    ("settings", "registered", "error_age", "waiting", "expected"),
    [
        ({}, "https://other.example.com/hush", None, 0, "fail .*other.example.com .*polling would remove"),
        (HOOKED, "https://other.example.com/hush", None, 0, "fail .*another webhook"),
        (HOOKED, None, None, 0, "warn .*start the bot"),
        (HOOKED | {"http_port": None}, None, None, 0, "fail .*LOOPLINE_HTTP_PORT"),
        (HOOKED, OURS, None, 0, "ok"),
        (HOOKED, OURS, 60, 1, "fail .*Connection refused.*1 waiting"),
        (HOOKED, OURS, 60, 0, "warn .*Connection refused"),
        (HOOKED, OURS, 200_000, 0, "ok"),
    ],
)
async def test_the_webhook_is_judged_and_left(telegram, settings, registered, error_age, waiting, expected):
    webhook = telegram.webhook = registered and {"url": registered}
    if error_age:
        when = int(time.time() - error_age)
        telegram.webhook_error = {"last_error_date": when, "last_error_message": "Connection refused"}
    if waiting:
        telegram.private(1).say("hello")
    lines = await diagnose(build_settings(**telegram.settings, **settings), "telegram")
    assert_lines(lines, "ok", "ok", expected)
    assert telegram.webhook is webhook and "hush" not in lines[-1]


async def test_slack_passes_with_no_message_or_socket(slack):
    assert_lines(
        await diagnose(build_settings(**slack.settings), "slack"), "ok .*@loopline", "ok .*scopes", "ok"
    )
    assert set(slack.counts) == {"auth.test", "apps.connections.open"}


async def test_each_missing_scope_is_named_with_its_use(slack):
    slack.scopes -= {"files:read", "chat:write"}
    lines = await diagnose(build_settings(**slack.settings), "slack")
    assert_lines(lines, "ok", r"fail .*chat:write \(for replies.*files:read .*reinstall", "ok")


async def test_both_slack_tokens_are_judged(slack):
    wrong = {"slack_bot_token": "xoxb-wrong", "slack_app_token": "xapp-wrong"}
    lines = await diagnose(build_settings(**slack.settings | wrong), "slack")
    assert_lines(lines, "fail .*SLACK_BOT_TOKEN", "fail .*SLACK_APP_TOKEN.*connections:write")


async def test_slack_needs_a_way_in(slack):
    lines = await diagnose(build_settings(**slack.settings | {"slack_app_token": None}), "slack")
    assert_lines(lines, "ok", "ok", "fail .*no way in")
    assert_lines(
        await diagnose(build_settings(slack_app_token="xapp-1"), "slack"), "fail .*SLACK_BOT_TOKEN is missing"
    )


@pytest.mark.parametrize(
    ("secret", "expected"), [("0a" * 16, "ok"), ("a client secret", "warn .*Basic Info")]
)
async def test_a_signing_secret_is_judged_by_its_form(slack, secret, expected):
    settings = build_settings(**slack.http_settings | {"slack_signing_secret": secret}, http_port=8080)
    assert_lines(await diagnose(settings, "slack"), "ok", "ok", expected)


async def test_http_alone_needs_a_token_and_no_channel_is_a_warning():
    assert_lines(await diagnose(build_settings(http_port=8080), "http"), "fail .*LOOPLINE_API_TOKEN")
    assert_lines(await diagnose(build_settings(http_port=8080, api_token="long-enough"), "http"), "ok")
    assert_lines(await diagnose(build_settings(), "channels"), "warn .*loopline setup")


async def test_a_name_in_place_of_a_slack_id_is_found(make_settings):
    slack = {"slack_bot_token": "xoxb-1", "slack_app_token": "xapp-1"}
    settings = make_settings(owners="slack:lead", allowed_users="slack:*", approvers="slack:@sre", **slack)
    assert_lines(
        await diagnose(settings, "access"),
        "ok",
        "warn .*slack:lead is not an id, .* slack:U123",
        "warn .*slack:@sre is not an id",
    )
