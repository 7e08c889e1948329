"""Files that come with a message, and the images among them on their way to the model."""

import asyncio

import structlog

from loopline_core.messages import Attachment, RuntimeMessage
from loopline_core.store.blobs import load_blob, release_blob
from loopline_core.transcript import Entry
from worker.apart import Apart
from worker.attachments.images import media_type_of
from worker.attachments.receiving import Received, Receiver, unread
from worker.attachments.saving import quoted
from worker.hook import Hook
from worker.model import ModelError, ModelReply, ModelRequest
from worker.run import Run
from worker.runtime import Runtime

log = structlog.get_logger()

REFUSED_NOTICE = "The model would not take the image, so I am going on without it."
REFUSED_NOTE = "[The model refused the image here, so you cannot see it. The user has been told.]"
# A whole album, for as long as the longest run. Older images are paid for on every round and seldom wanted.
MOST_IMAGES = 10
RECENT_ENTRIES = 60


class Attachments(Hook):
    order = 20

    def __init__(self, apart: Apart) -> None:
        self._apart = apart

    async def on_message(self, run: Run, message: RuntimeMessage, entry: Entry) -> Entry:
        if not message.attachments:
            return entry
        room = min(
            run.runtime.settings.max_result_chars, run.runtime.model.context_chars(run.model_name) // 4
        )
        receiver = Receiver(run, self._apart, room // len(message.attachments))
        received = await asyncio.gather(*(_receive(receiver, each) for each in message.attachments))
        run.stage(*(release_blob(each.blob_id) for each in message.attachments if each.blob_id))
        text, context = entry.text, [entry.context]
        for each in received:
            context.append(each.context)
            # A voice note alone is what its sender says. Beside typed words, it is what they talk about.
            if each.speech and not text.strip():
                text = each.speech
            elif each.speech:
                context.append(quoted(each.speech))
        if notices := [each.notice for each in received if each.notice]:
            run.post("notice", "\n".join(notices))
        images = (*entry.images, *(each.image for each in received if each.image))
        return entry.but(text=text, context="\n\n".join(filter(None, context)), images=images)


class Images(Hook):
    order = 90
    """After compaction has chosen the entries, and after its own attempt to mend an error."""

    async def before_round(self, run: Run, request: ModelRequest) -> None:
        recent = [image for entry in request.entries[-RECENT_ENTRIES:] for image in entry.images]
        if not recent or run.scratch.get("suspected_images"):
            return
        loaded: dict[str, bytes | None] = run.scratch.setdefault("images", {})
        for blob_id in recent[-MOST_IMAGES:]:
            if blob_id not in loaded:
                loaded[blob_id] = await load_blob(run.runtime.store, blob_id)
            if data := loaded[blob_id]:
                request.images[blob_id] = (media_type_of(data), data)

    async def on_model_error(self, run: Run, request: ModelRequest, error: ModelError) -> bool:
        if not request.images or error.passing:
            return False
        if error.kind == "image_refused":
            _give_up(run, _unanswered_images(request) or set(request.images))
        else:
            # Servers refuse images in many words. If the round works without them, they were the cause.
            run.scratch["suspected_images"] = _unanswered_images(request) or set(request.images)
        return True

    async def after_round(self, run: Run, request: ModelRequest, reply: ModelReply) -> None:
        if suspects := run.scratch.pop("suspected_images", None):
            _give_up(run, suspects)


async def _receive(receiver: Receiver, attachment: Attachment) -> Received:
    try:
        return await receiver.receive(attachment)
    except Exception:
        log.exception("attachment_failed")
        return unread(attachment, "something went wrong on my side")


def _unanswered_images(request: ModelRequest) -> set[str]:
    """The model has taken the earlier ones before, so these are the likely cause."""
    images: set[str] = set()
    for entry in request.entries:
        images = set() if entry.role == "assistant" else images | set(entry.images)
    return images & request.images.keys()


def _give_up(run: Run, refused: set[str]) -> None:
    """Leave a note in the images' place for good, or every later message would fail in the same way."""

    def without(entry: Entry) -> Entry:
        kept = tuple(image for image in entry.images if image not in refused)
        noted = entry.but(images=kept, context=f"{entry.context}\n{REFUSED_NOTE}".lstrip())
        return entry if kept == entry.images else noted

    run.rewrite([without(entry) for entry in run.transcript])
    if not run.scratch.get("told_of_refusal"):
        run.scratch["told_of_refusal"] = True
        run.post("notice", REFUSED_NOTICE)


def install(runtime: Runtime) -> None:
    runtime.add_hook(Attachments(Apart(runtime.exits)))
    runtime.add_hook(Images())
