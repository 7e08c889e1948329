"""How much of each request a provider could read from its cache, counted on the wire for each API."""

import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import structlog

from benchmarks.report import verdict
from loopline import tool
from loopline.features.knowledge.adding import Adding
from loopline_core.configuration import build_settings
from tests.support.minds import SUMMARY_PROMPT
from tests.support.model_server import ModelServer, Reply, Request, call
from tests.support.prefix import prompt_of, repeated_share, uncached_bytes
from tests.support.redis_server import RedisServer
from tests.support.system import OWNER, System
from tests.support.waiting import until
from worker.models import open_model

APIS = {"chat": "Chat Completions", "responses": "Responses", "anthropic": "Messages"}
TURNS, LONG_TURNS = 24, 60
BYTES_PER_TOKEN = 4
TOPICS = ("billing", "shipping", "hiring", "backups", "pricing", "licences", "travel", "security")
PROSE = "The northern warehouse sent fewer orders than planned, and the reasons are still unclear. "
ANSWER = PROSE * 4


@tool(effect="read")
def read_report(name: str, size: int) -> str:
    """Read a report."""
    return f"{name}: {PROSE * (size // len(PROSE))}"


@dataclass
class Chat:
    system: System
    server: ModelServer

    async def turn(self, text: str, *rounds: object) -> None:
        steps = [*rounds, Reply(ANSWER, usage=None)]
        self.server.otherwise = lambda request: ANSWER * 8 if _is_for_a_summary(request) else steps.pop(0)
        assert await self.system.ask(text) == ANSWER.strip() and not steps


def _is_for_a_summary(request: Request) -> bool:
    return request.system.startswith(SUMMARY_PROMPT)


@asynccontextmanager
async def _chat(api: str, more_tools: int = 0) -> AsyncIterator[Chat]:
    tools = [tool(effect="read", name=f"chart_{number}")(lambda: PROSE) for number in range(more_tools)]
    with RedisServer() as redis, tempfile.TemporaryDirectory() as home:
        async with ModelServer() as server:
            own = {"redis_url": redis.url, "home": home, "owners": OWNER, "learn_facts": False}
            named = {"api": api, "base_url": server.url, "api_key": server.key}
            settings = build_settings(**server.settings, **own, models={"scripted": named})
            async with System(settings, [read_report, *tools], model=open_model(settings)) as system:
                await system.start_bot()
                await system.start_worker()
                yield Chat(system, server)
            await system.model.close()


async def _remembering(chat: Chat, turn: int, *more: object) -> None:
    topic = TOPICS[turn % len(TOPICS)]
    if turn % 4 == 1:
        await chat.turn(f"Remember rule {turn}", *more, call("remember", fact=f"Follows rule {turn}"))
    else:
        await chat.turn(f"What is our {topic} policy?", *more, call("read_report", name=topic, size=1000))


async def facts(chat: Chat) -> None:
    for turn in range(TURNS):
        await _remembering(chat, turn)


async def recall(chat: Chat) -> None:
    """Each question finds a passage, and an episode of an earlier conversation."""
    handbook = chat.system.settings.home / "handbook"
    handbook.mkdir()
    for topic in TOPICS:
        Path(handbook, f"{topic}.md").write_text(f"# Our {topic} policy\n\n{PROSE * 8}")
        await chat.turn(f"Who wrote the {topic} policy?")
    async with aclosing(Adding(chat.system.store, None).run([handbook])) as outcomes:
        assert len([each async for each in outcomes]) == len(TOPICS)

    async def is_offered() -> bool:
        await chat.turn("hi")
        return "search_knowledge" in chat.server.requests[-1].tools

    await until(is_offered)
    await chat.system.ask("/reset")
    chat.server.requests.clear()
    await facts(chat)
    first = prompt_of(chat.server.requests[0])
    assert b"<passage" in first and b"From your memory" in first


async def found_tools(chat: Chat) -> None:
    for turn in range(TURNS):
        search = [call("find_tools", query=f"chart_{turn}"), call(f"chart_{turn}")]
        await _remembering(chat, turn, *(search if turn % 6 == 2 else ()))


async def long_work(chat: Chat) -> None:
    for turn in range(LONG_TURNS):
        reads = (call("read_report", name=f"{turn}.{part}", size=4000) for part in range(3))
        await chat.turn(f"Compare the reports of week {turn}", *reads)


async def _requests(api: str, talk: Callable[[Chat], Awaitable[None]]) -> list[Request]:
    async with _chat(api, more_tools=130 if talk is found_tools else 0) as chat:
        await talk(chat)
        assert not chat.server.refusals
        return chat.server.requests


async def report() -> str:
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    talks = {
        "Tools and six `remember` calls": facts,
        "The same, with recall and knowledge passages": recall,
        "The same as the first, with four searches among 130 tools": found_tools,
    }
    lines = [f"| Repeated input in {TURNS} turns | {' | '.join(APIS.values())} | 99% |", "|---" * 5 + "|"]
    for name, talk in talks.items():
        shares = [repeated_share(await _requests(api, talk)) for api in APIS]
        cells = " | ".join(f"{share:.1%}" for share in shares)
        lines.append(f"| {name} | {cells} | {verdict(min(shares) >= 0.99)} |")
    heading = f"{LONG_TURNS} turns of three 4 kB reads, at {BYTES_PER_TOKEN} bytes a token"
    lines += ["", f"| {heading} | Input tokens | Uncached | Requests for a summary |", "|---" * 4 + "|"]
    for api, name in APIS.items():
        requests = await _requests(api, long_work)
        summaries = [each for each in requests if _is_for_a_summary(each)]
        rounds = [each for each in requests if not _is_for_a_summary(each)]
        sent, summarised = (sum(len(prompt_of(each)) for each in part) for part in (requests, summaries))
        tokens = (f"{size // BYTES_PER_TOKEN:,}" for size in (sent, uncached_bytes(rounds) + summarised))
        lines.append(f"| {name} | {' | '.join(tokens)} | {len(summaries)} |")
    return "\n".join(lines)
