"""A Telegram Bot API server on loopback that refuses what the real one refuses.

    async with TelegramServer() as telegram:
        ...                                      # start a bot with `telegram.settings` or `telegram.env`
        chat = telegram.private(1)               # or telegram.group(-5), telegram.group(-6, forum=True)
        chat.say("restart web")
        card = await chat.next_message()         # .text, .entities, .buttons, .file, .thread, .edits
        await chat.press(card, "Approve").answered()
        telegram.fail("sendMessage", "drop")     # see `Fault`
        chat.texts                               # the bot's messages as the chat now shows them

`telegram_chats` is the people's side, `telegram_rules` holds the checks, and `telegram_webhook` pushes.
"""

import asyncio
import json
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from urllib.parse import parse_qsl, unquote, urlsplit

from aiohttp import web

from tests.support import telegram_rules as rules
from tests.support.faults import Fault, due_fault
from tests.support.telegram_chats import BOT, Chat, File, Message
from tests.support.telegram_rules import ApiError, bad_request
from tests.support.telegram_webhook import Pusher, queue_of

TOKEN = f"{BOT['id']}:simulated-token-AAAAAAAAAAAAAAAAAAA"
JSON_FIELDS = {"entities", "caption_entities", "reply_markup", "reply_parameters", "link_preview_options"}
JSON_FIELDS |= {"allowed_updates", "commands"}
PRESS_SECONDS = 150


class TelegramServer:
    """`flood_limits` answers 429 past Telegram's rates, `privacy` hides group talk from the bot, and
    `drafts=False` is a server from before sendMessageDraft. A benchmark turns `record` off."""

    def __init__(self, *, port=0, flood_limits=False, privacy=False, drafts=True, record=True):
        self.port, self.token, self.privacy = port, TOKEN, privacy
        self.chats = {}
        self.files = {}
        self.local_dir = None
        """Set it for a server that runs with `--local` and this `--dir`."""
        self.local_path = None
        """What such a server gives for every file, in place of the true path."""
        self.presses = {}
        self.commands = []
        self.webhook = None
        self.webhook_error = {}
        """`last_error_date` and `last_error_message`, which stay after deliveries work again."""
        self.unconfirmed = deque()
        """The updates that the bot has not acknowledged."""
        self.acked_at = {}
        """When the webhook first acknowledged each update, by its id."""
        self.calls = []
        """Each request's method and parameters."""
        self.counts = Counter()
        self.refusals = []
        """The method and the description of each error that no fault caused."""
        self.faults = []
        self.on_message = None
        """Called with each `Message` that the bot sends, as it arrives."""
        self.flood = rules.FloodControl() if flood_limits else None
        self._drafts, self._record = drafts, record
        self._allowed = set(rules.DEFAULT_UPDATES)
        self._update_ids = count(700_001)
        self._poll = None
        self._pusher = None

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *error):
        await self.stop()

    async def start(self):
        """After `stop()`, this comes back on the same port with everything kept."""
        server = web.Server(self._handle, access_log=None, handler_cancellation=True, request_factory=_large)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"telegram_bot_token": self.token, "telegram_api_url": self.url}
        self.env = {name.upper(): value for name, value in self.settings.items()}
        return self

    async def stop(self):
        self._deletewebhook({})
        await self._runner.cleanup()

    def private(self, user=1):
        return self.chats.get(user) or Chat(self, user, "private")

    def newcomer(self, user):
        """Someone whom the bot has seen in a group. It may not write to them until they write to it."""
        chat = self.private(user)
        chat.started = False
        return chat

    def group(self, chat_id=-5, *, forum=False):
        return self.chats.get(chat_id) or Chat(self, chat_id, "supergroup", forum=forum)

    def fail(self, method, kind, **options):
        """Spoil the next request for `method`: a Bot API method, "file" for downloads, or "*"."""
        self.faults.append(Fault(method, kind, **options))
        return self.faults[-1]

    def called(self, method):
        return [parameters for name, parameters in self.calls if name == method]

    def push(self, kind, content):
        """Queue a raw update, unless the bot has not asked for its kind."""
        update = {"update_id": next(self._update_ids), kind: content}
        if kind in self._allowed:
            self.redeliver(update)
        return update

    def redeliver(self, update):
        """Offer an update (again), whatever offset the bot has reached."""
        self.unconfirmed.append(_Queued(update, time.monotonic(), queue := queue_of(update)))
        if self._pusher:
            self._pusher.wake(queue)
        if self._poll and not self._poll.done():
            self._poll.set_result(True)

    def add_file(self, file):
        file_id = f"file{len(self.files)}"
        self.files[file_id] = file
        return {"file_id": file_id, "file_unique_id": f"u{file_id}", "file_size": len(file.data)}

    async def _handle(self, request):
        path = unquote(request.raw_path.partition("?")[0])
        download = path.startswith("/file/")
        token, _, method = path.removeprefix("/file").removeprefix("/bot").partition("/")
        try:
            if token != self.token:
                raise ApiError(401, "Unauthorized")
            method, given = ("file", {"path": method}) if download else (method, await _parameters(request))
            self.counts[method] += 1
            if self._record:
                self.calls.append((method, given))
            if self.faults and (fault := due_fault(self.faults, method, given)):
                return await self._spoil(request, fault, method, given)
            result = await self._perform(method, given)
        except ApiError as error:
            self.refusals.append((method, error.description))
            return error.response()
        return web.Response(body=result) if download else web.json_response({"ok": True, "result": result})

    async def _perform(self, method, given):
        if method.lower() == "getupdates":
            return await self._long_poll(given)
        if method.lower() not in rules.METHODS or (method == "sendMessageDraft" and not self._drafts):
            raise ApiError(404, "Not Found: method not found")
        return getattr(self, f"_{method.lower()}")(given)

    async def _spoil(self, request, fault, method, given):
        if fault.kind in (429, "429"):
            return rules.too_many_requests(fault.retry_after).response()
        if str(fault.kind).isdigit():
            return ApiError(int(fault.kind), fault.description).response()
        assert fault.kind in ("hang", "accept_hang", "reset", "drop"), fault.kind
        if fault.kind in ("drop", "accept_hang"):
            await self._perform(method, given)
        if fault.kind in ("drop", "reset") and request.transport:
            request.transport.abort()
        await asyncio.Future()

    async def _long_poll(self, given):
        if self.webhook:
            raise ApiError(409, "Conflict: can't use getUpdates method while webhook is active")
        self._allow(given)
        if self._poll and not self._poll.done():
            self._poll.set_result(False)
        offset, waiting = int(given.get("offset", 0)), self.unconfirmed
        while waiting and (waiting[0].confirmed_by(offset) or waiting[0].expired()):
            waiting.popleft()
        if not waiting and (seconds := min(float(given.get("timeout", 0)), 50)):
            poll = self._poll = asyncio.get_running_loop().create_future()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    if not await poll:
                        raise ApiError(409, "Conflict: terminated by other getUpdates request")
        batch = [
            each for each in islice(waiting, min(int(given.get("limit", 100)), 100)) if not each.expired()
        ]
        for each in batch:
            each.offered = True
        return [each.update for each in batch]

    def _allow(self, given):
        if "allowed_updates" in given:
            self._allowed = set(given["allowed_updates"] or rules.DEFAULT_UPDATES)

    def _setwebhook(self, given):
        if not given.get("url"):
            return self._deletewebhook(given)
        rules.check_secret(given.get("secret_token"))
        self._deletewebhook(given)
        self._allow(given)
        self.webhook = given
        # A test may register a public address, which is kept and never called.
        if urlsplit(given["url"]).hostname == "127.0.0.1":
            self._pusher = Pusher(self, given)
        return True

    def _deletewebhook(self, given):
        if self._pusher:
            self._pusher.cancel()
        if rules.is_true(given.get("drop_pending_updates")):
            self.unconfirmed.clear()
        self.webhook = self._pusher = None
        return True

    def _getwebhookinfo(self, given):
        url, pending = (self.webhook or {}).get("url", ""), len(self.unconfirmed)
        info = {"url": url, "has_custom_certificate": False, "pending_update_count": pending}
        return info | self.webhook_error

    def _getme(self, given):
        return {**BOT, "can_join_groups": True, "can_read_all_group_messages": not self.privacy}

    def _getchat(self, given):
        if chat := self.chats.get(int(given["chat_id"])):
            return chat.json
        raise bad_request("chat not found")

    def _setmycommands(self, given):
        self.commands = rules.check_commands(given["commands"])
        return True

    def _chat(self, given, *, counts=False):
        chat = self.chats.get(int(given.get("chat_id", 0)))
        rules.check_chat(chat, rules.thread_of(given))
        if counts and self.flood:
            self.flood.count(chat)
        return chat

    def _sendmessage(self, given):
        return self._post(given, *rules.check_text(given, "text", "entities", 4096))

    def _senddocument(self, given):
        return self._post_file(given, "document", 50_000_000)

    def _sendphoto(self, given):
        return self._post_file(given, "photo", 10_000_000)

    def _post_file(self, given, kind, limit):
        file = rules.check_upload(given.get(kind), kind, limit)
        if file.name.endswith(".gif") and not rules.is_true(given.get("disable_content_type_detection")):
            file = File(f"{file.name}.mp4", b"converted", "video/mp4", "animation")
        return self._post(given, *rules.check_text(given, "caption", "caption_entities", 1024), file)

    def _post(self, given, text, entities, file=None):
        chat, buttons = self._chat(given, counts=True), rules.check_buttons(given)
        reply_to, thread = rules.check_reply(chat, given), rules.thread_of(given)
        markup = rules.check_markup(chat, given)
        message = Message(chat, BOT, text, entities, thread, reply_to, buttons, file, markup=markup)
        message.link_preview = rules.shows_link_preview(given)
        message.is_preview = rules.is_true(given.get("disable_notification"))
        chat.drafts.pop(thread, None)
        chat.sent.append(message)
        if self.on_message:
            self.on_message(message)
        return message.as_json()

    def _own_message(self, given, verb):
        message = self._chat(given, counts=verb == "edit").by_id.get(int(given["message_id"]))
        if message is None or message.deleted:
            raise bad_request(f"message to {verb} not found")
        if message.sender is not BOT:
            raise bad_request(f"message can't be {verb.rstrip('e')}ed")
        return message

    def _editmessagetext(self, given):
        message = self._own_message(given, "edit")
        if message.file:
            raise bad_request("there is no text in the message to edit")
        content = (*rules.check_text(given, "text", "entities", 4096), rules.check_buttons(given))
        if content == (message.text, message.entities, message.buttons):
            raise bad_request("message is not modified: specified new message content is exactly the same")
        message.edits.append(message.text)
        message.text, message.entities, message.buttons = content
        message.markup = given.get("reply_markup", {})
        message.link_preview = rules.shows_link_preview(given)
        return message.as_json()

    def _deletemessage(self, given):
        self._own_message(given, "delete").deleted = True
        return True

    def _sendmessagedraft(self, given):
        chat = self._chat(given)
        if chat.type != "private":
            raise bad_request("TEXTDRAFT_PEER_INVALID")
        if not int(given.get("draft_id", 0)):
            raise bad_request("RANDOM_ID_INVALID")
        text = rules.check_text(given, "text", "entities", 4096)[0] if given.get("text") else ""
        chat.show_draft(
            rules.thread_of(given), int(given["draft_id"]), text, rules.is_true(given.get("can_stop"))
        )
        return True

    def _sendchataction(self, given):
        self._chat(given).actions.append((given["action"], rules.thread_of(given)))
        return True

    def _answercallbackquery(self, given):
        press = self.presses.get(str(given["callback_query_id"]))
        if press is None or press.answer is not None:
            raise bad_request("query is too old and response timeout expired or query ID is invalid")
        if len(given.get("text", "")) > 200:
            raise bad_request("MESSAGE_TOO_LONG")
        press.answer = given.get("text", "")
        return True

    def _getfile(self, given):
        file_id = given["file_id"]
        if file_id not in self.files:
            raise bad_request("invalid file_id")
        if self.local_dir:
            path = self.local_dir / self.token / "documents" / file_id
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.files[file_id].data)
            return {"file_id": file_id, "file_unique_id": "u", "file_path": self.local_path or str(path)}
        if (size := len(self.files[file_id].data)) > 20 * 2**20:
            raise bad_request("file is too big")
        return {"file_id": file_id, "file_unique_id": "u", "file_size": size, "file_path": f"files/{file_id}"}

    def _file(self, given):
        if file := self.files.get(given["path"].removeprefix("files/")):
            return file.data
        raise ApiError(404, "Not Found")


@dataclass(slots=True, eq=False)
class _Queued:
    update: dict
    since: float
    queue: tuple
    offered: bool = False

    def confirmed_by(self, offset):
        return self.offered and self.update["update_id"] < offset

    def expired(self):
        return "callback_query" in self.update and time.monotonic() - self.since > PRESS_SECONDS


def _large(*arguments):
    return web.BaseRequest(*arguments, asyncio.get_running_loop(), client_max_size=2**26)


async def _parameters(request):
    if request.content_type == "application/json":
        given = json.loads(await request.read() or "{}")
    elif request.content_type == "multipart/form-data":
        given = {name: _uploaded(value) for name, value in (await request.post()).items()}
    else:
        given = dict(parse_qsl((await request.read()).decode() or request.query_string, True))
    for name in JSON_FIELDS.intersection(given):
        if isinstance(given[name], str):
            given[name] = json.loads(given[name])
    return given


def _uploaded(value):
    if not isinstance(value, web.FileField):
        return value
    with value.file:
        return File(value.filename, value.file.read(), value.content_type)
