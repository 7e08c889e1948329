"""What a channel hands to the queue."""

from typing import Self

from pydantic import Field, JsonValue, model_validator

from loopline_core.records import Record, Text, current_ms, fresh_id

TRIGGER = "trigger:"
"""Starts the id of a sender that is no person, and belongs to no channel."""


class Sender(Record):
    id: str
    name: Text = ""
    guest: bool = False
    """Not a full member of the workspace: `*` and `slack:*` do not cover guests."""
    owner: bool = False
    """Set by intake, never by a channel."""
    timezone: str | None = None
    """The IANA zone in the platform's profile, where it has one."""

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def trigger(self) -> str:
        """The trigger's name, or empty for a person."""
        return self.id.removeprefix(TRIGGER) if self.id.startswith(TRIGGER) else ""


class Route(Record):
    """Where replies, cards and live events go."""

    channel: str
    session_id: str
    """The session that people see. Scheduled and child runs work in others, and `/stop` here ends them."""
    line: str | None
    """The delivery queue: the channel's name, or one terminal's own. With None, nothing is sent and the
    caller reads the run's record. It may also be a `log`."""
    chat: str = ""
    thread: str | None = None
    reply_to: str | None = None
    chain: str | None = None
    """The first message of a thread that is made of replies, such as a post's comments. A message is in that
    thread only if it is a reply."""
    private: bool = True

    @property
    def topic(self) -> str:
        """What to subscribe to for live events."""
        return self.line or self.session_id

    @property
    def log(self) -> str | None:
        """A line that is a key's name has no bot. Its entries stay in that list, for a page to show."""
        return self.line if self.line and self.line.startswith("loopline:") else None


class Attachment(Record):
    name: Text
    media_type: str = "application/octet-stream"
    size: int | None = None
    source: str | None = None
    """The platform's handle for the download."""
    blob_id: str | None = None
    """Set once the bytes are in the store."""
    problem: Text | None = None
    """Why the bytes never arrived, in words for the person."""
    quoted: bool = False
    """It comes from another message, so any speech in it is not the sender's own instruction."""
    voice: bool = False
    """It was recorded in the chat app. An audio file is not a voice note: anyone may be speaking in it."""


class Profile(Record):
    """How a run differs from an ordinary chat turn. Children, schedules and some commands set one."""

    kind: str = "chat"
    label: Text = ""
    prompt: Text | None = None
    """Replaces the system prompt."""
    model: str | None = None
    tools: tuple[str, ...] | None = None
    """The tools that may be called; None is all that the requester may use."""
    read_only: bool = False
    quiet: bool = False
    """It is a watch, which may end with nothing to say, so the chat sees nothing of its progress."""
    max_rounds: int | None = None
    timeout: float | None = None
    data: dict[str, JsonValue] = Field(default_factory=dict)
    """For the tool or hook that made this kind of run."""

    def __hash__(self) -> int:
        # Pydantic makes a deep copy of a default that has no hash, which here would be for every message.
        return hash((self.kind, self.label))


class RuntimeMessage(Record):
    channel: str
    session_id: str
    user_scope_id: str
    """Whose memory and files the run may use: the user's in a private chat, the group's elsewhere."""
    conversation_id: str | None = None
    """When set, the message is refused unless this is still the session's conversation."""
    sender: Sender
    text: Text = ""
    context: Text = ""
    """Quoted material, such as the thread so far. It is shown to the model and never read as a command."""
    outside: tuple[Text, ...] | None = None
    """The sources of any outside text in `text` and `context`. With None, any context counts as that."""
    links: tuple[Text, ...] | None = None
    """For text that a model wrote: the addresses in it that the model did not compose."""
    attachments: tuple[Attachment, ...] = ()
    route: Route
    dedup_key: str
    enqueue_ts_ms: int = Field(default_factory=current_ms)
    order: tuple[int, int] | None = None
    """When it was sent, by the platform: the second, and a number that rises within it. With this, a message
    that arrives late goes ahead of later ones that still wait, and a `/stop` sent after it cancels it."""
    pending: bool = False
    """Holds its place in the inbox until `Channel.complete` has fetched its files or context."""
    in_burst: bool = False
    """The app sent it as one of several, as with a long paste or a forward and its comment."""
    joins: bool = True
    """Whether it may share a run with the sender's other messages. False gives it a run of its own."""
    allow_waits: bool | None = None
    """Whether its run may sleep or ask a question. With None it may, unless a program awaits the result."""
    run_id: str = Field(default_factory=fresh_id)
    """The id of the run that it starts, unless it joins another."""
    profile: Profile = Profile()
    parent_run_id: str | None = None
    trace: dict[str, str] = Field(default_factory=dict)
    """W3C trace context."""

    @property
    def started_by(self) -> str:
        """A trigger's id, "child", or the profile's kind, such as "chat" or "scheduled"."""
        if self.parent_run_id:
            return "child"
        return self.sender.id if self.sender.trigger else self.profile.kind

    @model_validator(mode="after")
    def _ids_belong_together(self) -> Self:
        ids = {
            "session_id": self.session_id,
            "user_scope_id": self.user_scope_id,
            "sender.id": self.sender.id,
            "route.session_id": self.route.session_id,
            "dedup_key": self.dedup_key,
        }
        if self.sender.trigger and not self.sender.owner:
            # The rest is still the destination's, so it reaches no other channel's sessions or files.
            del ids["sender.id"]
        for name, value in ids.items():
            if not value.startswith(f"{self.channel}:"):
                raise ValueError(f"{name} {value!r} must start with '{self.channel}:'")
        if self.conversation_id is not None and self.conversation_id.rpartition("#")[0] != self.session_id:
            raise ValueError(f"conversation {self.conversation_id!r} is not one of {self.session_id!r}")
        return self


class AppPost(Record):
    """What another app posted in a shared chat. It is no request, and only plugins that listen get it."""

    id: str
    """The same when the platform sends it again."""
    app: tuple[Text, ...]
    """The app's name, if it has one, and then its ids."""
    text: Text
    thread: Route
    """Where replies to it go."""
    opens_thread: bool
    """False for a reply or an edit."""
    fields: dict[str, JsonValue]
    """The message in the platform's own form."""
