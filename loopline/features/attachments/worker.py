"""Files that come with a message, and the images among them on their way to the model."""

import asyncio

import structlog

from loopline.features.attachments.receiving import (
    WITH_PICTURES,
    Received,
    Receiver,
    RunImages,
    quoted,
    unread,
)
from loopline.plugin import Runtime, Write
from loopline.plugin.core import Attachment, ByteBudget, Entry, RuntimeMessage
from loopline.plugin.files import ProcessPool
from loopline.plugin.pictures import media_type_of
from loopline.plugin.runs import Hook, ModelError, ModelReply, ModelRequest, Reply, Run, Stage
from loopline.plugin.storage import delete_blob, load_blob

log = structlog.get_logger()

REFUSED_NOTICE = "The model would not take the image, so I am going on without it."
REFUSED_PAGES_NOTICE = (
    "The model would not take pictures, so I cannot read the scanned pages or images in that file. "
    "Send a copy with text (OCR), or use a model with vision."
)
REFUSED_NOTE = "[The model refused the image here, so you cannot see it. The user has been told.]"
# A whole album, for as long as the longest run. Older images are paid for on every round and seldom wanted.
MAX_IMAGES = 10
RECENT_ENTRIES = 60
WINDOW_STEP = 30
# The worker and its helper each hold several copies of a file while it is read.
MAX_READING_BYTES = 25_000_000


class Attachments(Hook):
    stage = Stage.HISTORY

    def __init__(self, pool: ProcessPool) -> None:
        self._pool = pool
        self._reading = ByteBudget(MAX_READING_BYTES)

    async def on_message(self, run: Run, message: RuntimeMessage, entry: Entry) -> Entry:
        if not message.attachments:
            return entry
        room = min(
            run.runtime.settings.max_result_chars, run.runtime.model.context_chars(run.model_name) // 4
        )
        count = len(message.attachments)
        receiver = Receiver(run, self._pool, room // count, max(MAX_IMAGES // count, 1))
        received = await asyncio.gather(*(self._receive(receiver, each) for each in message.attachments))
        text, context = entry.text, [entry.context]
        for file, each in zip(message.attachments, received, strict=True):
            context.append(each.context)
            # A voice note alone is the message. If it is quoted or comes with typed text, it is context.
            if each.speech and not (text.strip() or file.quoted):
                text = each.speech
            elif each.speech:
                context.append(quoted(each.speech))
        if notices := [each.notice for each in received if each.notice]:
            run.post("notice", "\n".join(notices))
        images = (*entry.images, *(image for each in received for image in each.images))
        return entry.but(text=text, context="\n\n".join(filter(None, context)), images=images)

    async def _receive(self, receiver: Receiver, attachment: Attachment) -> Received:
        try:
            async with self._reading.holding((attachment.size or 0) if attachment.blob_id else 0):
                return await receiver.receive(attachment)
        except Exception:
            log.exception("attachment_failed")
            return unread(attachment, "something went wrong on my side")

    def after_run(self, run: Run, reply: Reply) -> list[Write]:
        """Delete the images of a message that was cut off before it became an entry."""
        made = run.local(RunImages).stored
        return [delete_blob(image) for image in made if not any(image in e.images for e in run.transcript)]


class Images(Hook):
    # After compaction has chosen the entries, and after its own attempt to mend an error.
    stage = Stage.FINISH

    async def before_round(self, run: Run, request: ModelRequest) -> None:
        # The window moves in steps, because each image that leaves it costs the provider's cache.
        start = max(len(request.entries) - RECENT_ENTRIES, 0) // WINDOW_STEP * WINDOW_STEP
        recent = [image for entry in request.entries[start:] for image in entry.images]
        if not recent or run.local(RunImages).suspects:
            return
        loaded = run.local(RunImages).loaded
        for blob_id in recent[-MAX_IMAGES:]:
            if blob_id not in loaded:
                loaded[blob_id] = await load_blob(run.runtime.store, blob_id)
            if data := loaded[blob_id]:
                request.images[blob_id] = (media_type_of(data), data)

    async def on_model_error(self, run: Run, request: ModelRequest, error: ModelError) -> bool:
        if not request.images or error.passing:
            return False
        suspects = _unanswered_images(request) or set(request.images)
        if error.kind == "image_refused":
            _give_up(run, suspects)
        else:
            # Servers refuse images in many words. If the round works without them, they were the cause.
            run.local(RunImages).suspects = suspects
        return True

    async def after_round(self, run: Run, request: ModelRequest, reply: ModelReply) -> None:
        if suspects := run.local(RunImages).suspects:
            run.local(RunImages).suspects = set()
            _give_up(run, suspects)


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

    of_a_file = any(WITH_PICTURES in entry.context for entry in run.transcript if refused & {*entry.images})
    run.stage(*map(delete_blob, refused))
    run.rewrite([without(entry) for entry in run.transcript])
    if not run.local(RunImages).told_of_refusal:
        run.local(RunImages).told_of_refusal = True
        run.post("notice", REFUSED_PAGES_NOTICE if of_a_file else REFUSED_NOTICE)


def setup(runtime: Runtime) -> None:
    runtime.add_hook(Attachments(ProcessPool(runtime.exits)))
    runtime.add_hook(Images())
    runtime.reads_attachments = True
