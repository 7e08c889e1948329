"""Provisional. The core's stored data, and Lua scripts."""

from loopline_core.store import (
    StoreUnavailable,
    access,
    approvals,
    audit,
    closed_chats,
    erasure,
    growth,
    health,
    history,
    inbox,
    live,
    mailbox,
    outbox,
    overview,
    people,
    posts,
    presence,
    questions,
    retry_while_store_down,
    runs,
    timelines,
    timers,
)
from loopline_core.store.backup.staging import Staging
from loopline_core.store.backup.unfinished import PendingWork
from loopline_core.store.blobs import delete_blob, load_blob, save_blob
from loopline_core.store.connection.embedded import store_url
from loopline_core.store.erasure import unless_grown
from loopline_core.store.families import StoredKey
from loopline_core.store.rules import RECOUNT_NOW
from loopline_core.store.scripts import Script
from loopline_core.store.timers import given_up
