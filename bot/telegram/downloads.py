"""Fetching a pending message's files into the store, where any worker can read them."""

import asyncio
from functools import partial

from telegram.error import TelegramError

from bot.telegram.api import Api, with_retries
from bot.telegram.incoming import IN_ALBUM
from bot.wording import file_size
from loopline_core.messages import Attachment, RuntimeMessage
from loopline_core.store import Store, blobs, patiently

LARGEST_DOWNLOAD = 20 * 2**20
# Nothing marks an album's end. While one item holds its place, the next arrives and holds its own.
ALBUM_GAP_SECONDS = 1.0


async def with_files(api: Api, store: Store, message: RuntimeMessage) -> RuntimeMessage:
    in_album = any((file.source or "").endswith(IN_ALBUM) for file in message.attachments)
    fetches = asyncio.gather(
        *(_fetch(api, store, message.user_scope_id, file) for file in message.attachments)
    )
    files, _ = await asyncio.gather(fetches, asyncio.sleep(ALBUM_GAP_SECONDS if in_album else 0))
    return message.but(attachments=tuple(files))


async def _fetch(api: Api, store: Store, scope_id: str, file: Attachment) -> Attachment:
    limit = min(store.settings.max_file_bytes, LARGEST_DOWNLOAD)
    too_large = file.but(problem=f"It is larger than the limit of {file_size(limit)}.")
    if (file.size or 0) > limit:
        return too_large
    try:
        data = await with_retries(partial(api.download, (file.source or "").removesuffix(IN_ALBUM), limit))
    except TelegramError as error:
        if "too big" in error.message:
            return too_large
        return file.but(problem=f"Telegram did not hand it over ({error.message}). Send it again.")
    blob_id = await patiently(lambda: blobs.save_blob(store, scope_id, data))
    return file.but(blob_id=blob_id, size=len(data))
