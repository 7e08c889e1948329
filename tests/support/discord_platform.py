"""Discord for the suites that every platform passes."""

import pytest
from redis import Redis

from loopline.features import discord
from loopline.plugin.channels import Timings
from tests.support.discord_chats import BOT, File
from tests.support.discord_server import DiscordServer
from tests.support.platform_driver import Driver


class Bookmarked(DiscordServer):
    """Discord takes no acknowledgement. What stands for one is the bookmark in the bot's store."""

    redis_url = None

    @property
    def unconfirmed(self):
        with Redis.from_url(self.redis_url) as redis:
            bookmark = int(redis.get(discord.BOOKMARK().name))
        said = (each for chat in self.chats.values() for each in chat.log if each.author != BOT)
        return [each for each in said if each.id > bookmark]


class Discord(Driver):
    name, Server, File = "discord", Bookmarked, File
    send, edit, delete, download = "send", "edit", "delete", "download"
    no_posts = {"kind": 50013}  # noqa: RUF012
    bad_markup = None
    """Discord takes any text."""

    def open_channel(self, store):
        self.server.redis_url = store.settings.redis_url.get_secret_value()
        return discord.open_channel(store, Timings(**self.timings))

    def resend(self, chat, message):
        chat.deliver(message)

    def shut_out(self, chat):
        chat.error = 50007

    def let_in(self, chat):
        chat.error = None

    def refuse_files(self):
        self.server.takes_files = False

    def button_of(self, card, label):
        data = card.buttons[label]
        return lambda user: card.chat.press(card, label, user, data)

    def press_with(self, message, label, data):
        return message.chat.press(message, label, data=f"0:{data}")

    def resend_press(self, press):
        self.server.interact(press)

    def code(self, message):
        return message.marked("block")

    def signs_of_life(self, chat):
        return chat.typing


DISCORD = pytest.param(Discord, marks=pytest.mark.slow, id="discord")
