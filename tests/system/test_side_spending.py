"""Embeddings and transcription are paid for too."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer

from loopline.features.spending import store as usage
from loopline.features.spending.store import Spend
from loopline_core.messages import Attachment
from loopline_core.records import now_ms
from loopline_core.store.blobs import save_blob
from tests.support.system import OWNER
from worker.services.index import index_of
from worker.services.metering import billing

ROUND_TOKENS = 15


@pytest.fixture
async def provider():
    async def answer(request):
        await request.read()
        server.asked.append((request.path_qs, request.headers.get("api-key")))
        return web.json_response(
            {"text": "word " * 180, "data": [{"embedding": [1, 2]}], "usage": server.usage}
        )

    app = web.Application()
    app.router.add_post("/v1/{path:.*}", answer)
    async with LoopbackServer(app) as server:
        server.asked, server.usage, server.url = [], None, str(server.make_url("/v1"))
        yield server


async def spent(system):
    await system.settled()
    own_and_everyones = await usage.on_day(system.store, OWNER, now_ms())
    return tuple(each._replace(input_tokens=0) for each in own_and_everyones)


async def speak(system):
    blob_id = await save_blob(system.store, OWNER, b"sound")
    return await system.ask(
        "", attachments=(Attachment(name="voice", media_type="audio/ogg", blob_id=blob_id),)
    )


@pytest.mark.parametrize(
    ("reported", "tokens", "cost", "estimated"),
    [
        ({"type": "tokens", "input_tokens": 600, "output_tokens": 200}, 800, 0.5, 0),
        ({"type": "duration", "seconds": 120}, 225, 1, 225),
        (None, 225, 0.5, 225),
    ],
)
async def test_a_voice_note_counts_against_its_sender(start, provider, reported, tokens, cost, estimated):
    provider.usage = reported
    system = await start(transcription_url=provider.url, transcription_price=0.5)
    await speak(system)
    own, everyones = await spent(system)
    assert own == everyones == Spend(tokens + ROUND_TOKENS, pytest.approx(cost, abs=0.01), estimated)


async def test_nothing_is_transcribed_past_a_cap(start, provider):
    system = await start(transcription_url=provider.url, daily_tokens_per_user=1)
    await system.ask("hi")
    assert "used up" in await speak(system)
    assert provider.asked == []


async def test_embeddings_count_against_the_asker_or_else_against_everyone(start, provider):
    system = await start(embedding_model="counter", embedding_url=provider.url, embedding_price=1000)
    embedder = index_of(system.runtime).embedder
    provider.usage = {"prompt_tokens": 500, "total_tokens": 500}
    with billing(system.store, OWNER):
        await embedder.embed(["a question"])
    provider.usage = None
    with billing(system.store):
        await embedder.embed(["x" * 400])
    assert await spent(system) == (Spend(500, 0.5), Spend(600, pytest.approx(0.6), 100))


async def test_azures_version_and_key_header_reach_both(start, provider):
    url = f"{provider.url}?api-version=1"
    system = await start(
        openai_base_url=url, openai_api_key="key", embedding_model="e", transcription_model="t"
    )
    await index_of(system.runtime).embedder.embed(["a"])
    await speak(system)
    assert set(provider.asked) == {
        (f"/v1/{path}?api-version=1", "key") for path in ("embeddings", "audio/transcriptions")
    }
