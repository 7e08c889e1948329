"""Matrix for the suites that every platform passes. It needs Synapse, so it is in the slow set."""

import pytest

from loopline.features import matrix
from loopline.plugin.channels import Timings
from tests.support.platform_driver import Driver
from tests.support.telegram_chats import File

# The first test installs Synapse.
ON_SYNAPSE = [pytest.mark.slow, pytest.mark.timeout(900)]


def matrix_server(**options):
    """matrix-nio takes a second to import, which the quick tests need not pay."""
    from tests.support.matrix_server import MatrixServer

    return MatrixServer(**options)


class Matrix(Driver):
    name, Server, File = "matrix", staticmethod(matrix_server), File
    send, edit, delete, download = "send", "edit", "delete", "download"
    # A homeserver reads no markup, but refuses an event that markup has made too large.
    bad_markup = {"kind": 413}  # noqa: RUF012

    def open_channel(self, store):
        return matrix.open_channel(store, Timings(**self.timings))

    def user(self, number):
        return self.server.user(number)

    def resend(self, chat, message):
        self.server.act(lambda: self.server.redeliver(message))

    def shut_out(self, chat):
        return chat.set_bots_power(-1)

    def let_in(self, chat):
        chat.set_bots_power(0)

    def refuse_files(self):
        self.server.fail("upload", 403, times=99)

    def button_of(self, card, label):
        key, _ = card.buttons[label]
        return lambda user: card.chat.react(card, key, user)

    def bold(self, message):
        return message.marked("strong")

    def signs_of_life(self, chat):
        return [each for each in chat.typing if each]


MATRIX = pytest.param(Matrix, marks=ON_SYNAPSE, id="matrix")
