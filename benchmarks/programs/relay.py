"""The floor: Telegram to the model and back, with nothing stored, checked or formatted."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import aiohttp
import uvloop
from aiohttp import web

TELEGRAM = f"{os.environ['TELEGRAM_API_URL']}/bot{os.environ['TELEGRAM_BOT_TOKEN']}"
MODEL = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
KEY = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
REQUEST: dict[str, Any] = {"model": os.environ["LOOPLINE_MODEL"], "stream": True}

if "LOOPLINE_TOOLS" in os.environ:
    from manual import read_page

    parameters = {"type": "object", "properties": {"number": {"type": "integer"}}}
    REQUEST["tools"] = [{"type": "function", "function": {"name": "read_page", "parameters": parameters}}]


async def ask_model(http: aiohttp.ClientSession, chat_id: int, question: str) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    while True:
        async with http.post(MODEL, json=REQUEST | {"messages": messages}, headers=KEY) as response:
            chunks = [json.loads(line[5:]) async for line in response.content if line.startswith(b"data: {")]
        deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
        pieces = [piece for delta in deltas for piece in delta.get("tool_calls") or ()]
        if not pieces:
            return "".join(delta.get("content") or "" for delta in deltas)
        call = pieces[0]
        call["function"]["arguments"] = "".join(piece["function"].get("arguments", "") for piece in pieces)
        page = read_page(**json.loads(call["function"]["arguments"]))
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": page},
        ]


async def serve_telegram(http: aiohttp.ClientSession, answer: Callable[[int, str], Awaitable[str]]) -> None:
    async def reply(chat_id: int, question: str) -> None:
        message = {"chat_id": chat_id, "text": await answer(chat_id, question)}
        async with http.post(f"{TELEGRAM}/sendMessage", json=message) as response:
            await response.read()

    offset = 0
    async with asyncio.TaskGroup() as tasks:
        while True:
            async with http.post(f"{TELEGRAM}/getUpdates", json={"offset": offset, "timeout": 30}) as polled:
                updates = (await polled.json())["result"]
            for update in updates:
                offset, message = update["update_id"] + 1, update["message"]
                tasks.create_task(reply(message["chat"]["id"], message["text"]))


def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


async def acknowledge(request: web.Request) -> web.Response:
    await request.json()
    return web.json_response({"status": "read"})


async def serve_triggers(port: int) -> None:
    app = web.Application()
    app.router.add_post("/triggers/{name}", acknowledge)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()


async def main() -> None:
    if port := os.environ.get("LOOPLINE_HTTP_PORT"):
        await serve_triggers(int(port))
    async with session() as http:
        await serve_telegram(http, partial(ask_model, http))


if __name__ == "__main__":
    uvloop.run(main())
