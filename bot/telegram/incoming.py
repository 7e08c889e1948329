"""Reading a Telegram message: whether it is for us, and what it says."""

import re
from typing import NamedTuple

from bot.telegram.wire import NAME, Chat, File, Message, User
from bot.wording import command_named
from loopline_core.messages import Attachment, Route, Sender

COMMAND = re.compile(r"(/\w+)(?:@(\w+))?(?=\s|$)", re.ASCII)
IN_ALBUM = " album"
"""Ends the `source` of an attachment that others may still follow."""


class Content(NamedTuple):
    text: str
    context: str
    attachments: tuple[Attachment, ...]


def sender_of(user: User) -> Sender:
    return Sender(id=f"{NAME}:{user.id}", name=user.name)


def route_to(chat: Chat, home: int, topic: int | None, message_id: int | None = None) -> Route:
    """`home` is the chat's id from before any upgrade to a supergroup."""
    private = chat.type == "private"
    return Route(
        channel=NAME,
        session_id=f"{NAME}:{home}:{topic}" if topic else f"{NAME}:{home}",
        line=NAME,
        chat=str(chat.id),
        thread=str(topic) if topic else None,
        reply_to=str(message_id) if message_id and not private else None,
        private=private,
    )


class Reader:
    def __init__(self, me: User) -> None:
        self.me = me
        mention = rf"(?<![\w/])@{re.escape(me.username)}(?![A-Za-z0-9_])"
        self._mention = re.compile(mention, re.IGNORECASE | re.ASCII)
        self._greeting = re.compile(rf"^\s*{mention}[\s,:]*|\s{mention}\s*$", re.IGNORECASE | re.ASCII)

    def is_for_us(self, message: Message) -> bool:
        private = message.chat.type == "private"
        if message.forward_origin:
            return private
        text = message.text or message.caption or ""
        command = COMMAND.match(text)
        if command and command[2]:
            return command[2].lower() == self.me.username.lower()
        if private or self._mention.search(text) or (command and _is_ours(command[1])):
            return True
        people = [entity.user for entity in (*message.entities, *message.caption_entities)]
        people.append(message.replied_to.sender if message.replied_to else None)
        return any(person and person.id == self.me.id for person in people)

    def content(self, message: Message) -> Content | None:
        """None for a service message, such as "Ann joined"."""
        text, files = _words(message), attachments(message)
        if text is None and not files:
            return None
        if origin := message.forward_origin:
            # Someone else wrote it, so it is neither a command nor the sender's instruction.
            return Content("", _quotation(f"Forwarded from {origin.name or 'someone'}", text, files), files)
        text = self._greeting.sub("", text or "")
        if command := COMMAND.match(text):
            text = command[1] + text[command.end() :]
        if (target := message.replied_to) is None:
            return Content(text, _quotation("Quoting", message.quote.text) if message.quote else "", files)
        ours = target.sender is not None and target.sender.id == self.me.id
        author = target.sender_chat.title if target.sender_chat else target.sender and target.sender.name
        quoted_files = attachments(target)
        context = _quotation(
            f"In reply to {'you' if ours else author or 'someone'}",
            message.quote.text if message.quote else _words(target),
            quoted_files,
        )
        return Content(text, context, files if ours else (*files, *quoted_files))


def attachments(message: Message) -> tuple[Attachment, ...]:
    kinds: tuple[tuple[File | None, str, str], ...] = (
        (message.photo[-1] if message.photo else None, "photo-{}.jpg", "image/jpeg"),
        (message.document, "file-{}", "application/octet-stream"),
        (message.voice, "voice-{}.ogg", "audio/ogg"),
        (message.audio, "audio-{}.mp3", "audio/mpeg"),
        (message.video or message.video_note, "video-{}.mp4", "video/mp4"),
    )
    return tuple(
        Attachment(
            name=file.file_name or name.format(message.message_id),
            media_type=file.mime_type or media_type,
            size=file.file_size,
            source=file.file_id + (IN_ALBUM if message.media_group_id else ""),
        )
        for file, name, media_type in kinds
        if file
    )


def _is_ours(command: str) -> bool:
    """In a group, a bare command that we do not have is meant for another bot."""
    return command_named(command[1:]) is not None


def _words(message: Message) -> str | None:
    if message.text is not None or message.caption is not None:
        return _with_addresses(message)
    if place := message.location:
        return f"(A location: {place.get('latitude')}, {place.get('longitude')})"
    if contact := message.contact:
        return f"(A contact: {contact.get('first_name')}, {contact.get('phone_number')})"
    if poll := message.poll:
        return f"(A poll: {poll.get('question')})"
    picture = message.sticker or message.dice
    return str(picture.get("emoji", "")) if picture else None


def _with_addresses(message: Message) -> str:
    """A link's address is not in the text, and the model needs it."""
    text = message.text or message.caption or ""
    links = [entity for entity in (*message.entities, *message.caption_entities) if entity.url]
    if not links:
        return text
    encoded = text.encode("utf-16-le")
    for end, url in sorted(((2 * (link.offset + link.length), link.url) for link in links), reverse=True):
        encoded = encoded[:end] + f" ({url})".encode("utf-16-le") + encoded[end:]
    return encoded.decode("utf-16-le", "replace")


def _quotation(heading: str, text: str | None, files: tuple[Attachment, ...] = ()) -> str:
    return "\n".join(filter(None, [f"{heading}:", text, *(f"(A file: {file.name})" for file in files)]))
