"""Ask each model to call a tool and use the result. Fallbacks are off, so that none hides a failure."""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from redis.exceptions import ResponseError

from loopline.doctor import embeddings
from loopline.doctor.store import existing_store
from loopline.launch.local_model import LOADING_SECONDS, with_local_model
from loopline.launch.model_files import download_size
from loopline_core.findings import Check, Finding, fail, ok, warn
from loopline_core.programs import is_installed
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.settings.models import LOCAL
from loopline_core.store import StoreUnavailable, presence
from loopline_core.transcript import Entry, ToolCall
from worker.models import check_models, open_model
from worker.models.interface import Model, ModelError, ModelRequest, ToolSpec
from worker.services.threads import in_own_thread

SYSTEM = "You are an assistant. Use your tools for what you do not know."
QUESTION = Entry(role="user", text="What is the code of the green door? Use the door_code tool.")
TOOL = ToolSpec(
    "door_code",
    "Look up a door's code.",
    {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]},
)
SPARE_SECONDS = 30


def checks(settings: Settings) -> Iterator[Check]:
    yield from embeddings.checks(settings)
    if settings.planner_model is None:
        check_models(settings)
    for name in settings.model_names:
        seconds = (settings.named_model(name).timeout or 0) + SPARE_SECONDS
        if name == LOCAL and settings.named_model(name).base_url is None:
            yield Check(f"model {name}", partial(_examine_local, settings), seconds + LOADING_SECONDS)
        else:
            yield Check(f"model {name}", partial(_examine, settings, name), seconds)


async def _examine(settings: Settings, name: str) -> AsyncIterator[Finding]:
    alone = {
        "model": name,
        "models": {name: settings.models[name]} if name in settings.models else {},
        "local_model": settings.local_model if name == LOCAL else None,
        "utility_model": None,
        "fallback_models": (),
        "model_retries": min(settings.model_retries, 1),
    }
    model = open_model(settings.model_copy(update=alone))
    try:
        yield await _try_tool(model, settings, name)
    except ModelError as error:
        yield fail(str(error))
    finally:
        await model.close()


async def _try_tool(model: Model, settings: Settings, name: str) -> Finding:
    try:
        reply = await model.complete(ModelRequest(SYSTEM, [QUESTION], [TOOL]))
    except ModelError as error:
        if "tool" not in str(error).lower():
            raise
        await model.complete(ModelRequest("Answer in one word.", [Entry(role="user", text="Say OK.")]))
        return _without_tools(settings, name, f"refuses tools ({str(error).partition('. ')[0].rstrip('.')})")
    if reply.truncated:
        return fail(f"Its answer was cut off by the token limit: raise max_tokens under {_table(name)}.")
    calls = reply.entry.calls
    if not calls:
        return _without_tools(
            settings, name, "did not call the tool that it was told to", reply.tools_in_text
        )
    if not all(map(_fits, calls)):
        return _without_tools(settings, name, "its tool call did not fit the tool", reply.tools_in_text)
    code = str(100 + secrets.randbelow(900))
    results = [Entry(role="tool", call_id=call.id, text=f"The code is {code}.") for call in calls]
    answer = await model.complete(ModelRequest(SYSTEM, [QUESTION, reply.entry, *results], [TOOL]))
    how = " in text" if reply.tools_in_text else ""
    if how and settings.named_model(name).native_tools is None:
        how += ", since its server does not pass native tools on,"
    if code not in answer.entry.text:
        return warn(
            f"It called a tool{how.rstrip(',')}, but its answer left out the result: try a larger model."
        )
    return ok(f"It called a tool{how} and used the result.")


def _fits(call: ToolCall) -> bool:
    with suppress(ValueError):
        return call.name == TOOL.name and isinstance(call.parsed_arguments().get("colour"), str)
    return False


def _without_tools(settings: Settings, name: str, fault: str, in_text: bool = False) -> Finding:
    if name == settings.utility_model and name not in (settings.planner_model, *settings.fallback_models):
        return warn(f"It answers, but {fault}. That will do for the utility model: do not pick it in /model.")
    fix = "choose a model that can call tools"
    if not in_text and settings.named_model(name).native_tools is not False:
        fix += f", turn tool calls on at its server, or set native_tools = false under {_table(name)}"
    return fail(f"It answers, but {fault}: {fix}.")


def _table(name: str) -> str:
    return f'[models."{name}"] in loopline.toml'


async def _examine_local(settings: Settings) -> AsyncIterator[Finding]:
    source = settings.local_model or ""
    if size := await in_own_thread(lambda: download_size(source)):
        yield warn(f"Not tried: {source} is a download of {size / 1e9:.1f} GB, which `loopline up` makes.")
    elif not is_installed(("llama-server",), "llama.cpp"):
        yield warn("Not tried: llama-server is not here yet, and `loopline up` installs it from conda-forge.")
    elif await _has_worker(settings):
        yield warn(
            "Not tried, since a second copy could take the running worker's memory: "
            "try it with `loopline ask`, or stop Loopline and check again."
        )
    else:
        # The server logs to the home folder, which is to stay as it is.
        with TemporaryDirectory() as home:
            try:
                async with with_local_model(settings.model_copy(update={"home": Path(home)})) as served:
                    async for finding in _examine(served, LOCAL):
                        yield finding
            except SettingsError as error:
                yield fail(f"{str(error).partition(f', or see {home}')[0].rstrip('.')}.")


async def _has_worker(settings: Settings) -> bool:
    with suppress(SettingsError, StoreUnavailable, ResponseError):
        async with existing_store(settings) as store:
            return store is not None and await presence.any_worker(store)
    return False
