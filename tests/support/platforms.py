"""One way to drive either platform, so that the same tests hold both to the same promises."""

import pytest

from bot import slack, telegram
from bot.slack.settings import SlackTimings
from bot.telegram.settings import TelegramTimings
from tests.support import slack_chats, telegram_chats
from tests.support.discord_platform import DISCORD
from tests.support.matrix_platform import MATRIX
from tests.support.platform_driver import Driver
from tests.support.slack_server import SlackServer
from tests.support.telegram_server import TelegramServer

QUICK_TELEGRAM = {"resend_pauses": (0.01,), "retry_pauses": (0.01,) * 4}
QUICK_SLACK = {"resend_pauses": (0.02,), "find_pauses": (0.02, 0.02), "share_pauses": (0.02,) * 400}


class Telegram(Driver):
    name, Server, File = "telegram", TelegramServer, telegram_chats.File
    send, edit, delete, download = "sendMessage", "editMessageText", "deleteMessage", "file"
    bad_markup = {"kind": 400, "description": "Bad Request: can't parse entities"}  # noqa: RUF012
    no_posts = {"kind": 400, "description": "Bad Request: not enough rights to send text messages"}  # noqa: RUF012

    def __init__(self, server):
        self.server = server
        self.timings = dict(QUICK_TELEGRAM)

    def open_channel(self, store):
        return telegram.open_channel(store, TelegramTimings(**self.timings))

    def resend(self, chat, message):
        self.server.redeliver(message.update)

    def shut_out(self, chat):
        chat.blocked = True

    def let_in(self, chat):
        chat.blocked = False

    def refuse_files(self):
        why = "Bad Request: not enough rights to send documents to the chat"
        self.server.fail("sendDocument", 400, times=99, description=why)

    def button_of(self, card, label):
        data = card.buttons[label]
        return lambda user: card.chat.press(card, label, user=user, data=data)

    def press_with(self, message, label, data):
        return message.chat.press(message, label, data=data)

    def resend_press(self, press):
        self.server.redeliver(press.update)

    def signs_of_life(self, chat):
        return chat.actions


class Slack(Driver):
    name, Server, File = "slack", SlackServer, slack_chats.File
    send, edit, delete, download = "chat.postMessage", "chat.update", "chat.delete", "download"
    bad_markup = {"kind": "invalid_blocks"}  # noqa: RUF012
    no_posts = {"kind": "restricted_action"}  # noqa: RUF012

    def __init__(self, server):
        self.server = server
        server.outbound.retry_delays = (0.2,) * 50
        self.timings = dict(QUICK_SLACK)

    def open_channel(self, store):
        return slack.open_channel(store, SlackTimings(**self.timings))

    def user(self, number):
        return f"U{number}"

    def private(self, number=1):
        return self.server.dm(f"U{number}")

    def group(self):
        return self.server.channel()

    def say_with_file(self, chat, text, file):
        chat.say(text, files=[file])

    def resend(self, chat, message):
        chat.deliver(message, retry=1)

    def shut_out(self, chat):
        chat.error = "is_archived"

    def let_in(self, chat):
        chat.error = None

    def refuse_files(self):
        self.server.scopes.remove("files:write")

    def button_of(self, card, label):
        return lambda user: card.chat.press(card, label, user)

    def press_with(self, message, label, data):
        message.every_button[label]["value"] = data
        return message.chat.press(message, label)

    def resend_press(self, press):
        self.server.push(press.kind, press.payload)

    def code(self, message):
        return message.code

    def bold(self, message):
        return [text for style, text in message.styled if style == "bold"]

    def signs_of_life(self, chat):
        return chat.statuses


on_every_platform = pytest.mark.parametrize(
    "platform", [Telegram, Slack, MATRIX, DISCORD], indirect=True, ids=lambda kind: kind.name
)


@pytest.fixture(params=[Telegram, Slack], ids=lambda kind: kind.name)
async def platform(request):
    async with request.param.Server() as server:
        yield request.param(server)


@pytest.fixture
async def launch(platform, start):
    """User 1 is the owner, and everyone is allowed."""

    async def launch_system(*tools, **changes):
        access = {"owners": f"{platform.name}:{platform.user(1)}", "allowed_users": "*", "telegram_rate": 0}
        return await start(
            *tools, channel=platform.open_channel, **platform.server.settings | access | changes
        )

    return launch_system


@pytest.fixture
def no_previews(platform):
    """On a loaded machine any answer can be slow, and its preview would get in a test's way."""
    platform.timings["preview_after"] = 600


@pytest.fixture
def quick_previews(platform):
    platform.timings |= {"preview_after": 0.01, "preview_tick": 0.01, "draw_pace": (0.02, 0.02)}
