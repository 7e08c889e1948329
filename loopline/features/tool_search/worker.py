"""`find_tools`, and the hooks that offer just the tools that were lately found or called."""

import asyncio
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from loopline import tool
from loopline.features.tool_search import ToolSearchSettings
from loopline.features.tool_search.found import (
    CALL,
    CALLER,
    FIND,
    definitions,
    found_in,
    listing,
    unwrapped,
    wrapped,
)
from loopline.plugin import RunContext, Runtime
from loopline.plugin.index import SCHEMA, KeywordQuery, query_terms, terms
from loopline.plugin.runs import (
    Hook,
    ModelReply,
    ModelRequest,
    Run,
    Source,
    Stage,
    Tool,
    ToolSpec,
    as_tool,
    total_size,
)

RESULTS = 8
# In characters. Below it, a new list of tools loses little of the cache, and models call listed tools best.
LONG_CONVERSATION = 8000
HEADING = f"More tools are not listed. Call {FIND} to get those that you need, from:"
# OpenAI takes 128 tools in a request, the built-in ones included.
MAX_LISTED = 100
MAX_LOADED = 24
OVERVIEW_CHARS = 2000
LINE_CHARS = 300
# A word in a tool's name says more than one in its description.
NAME_WEIGHT = 3


def budget_for(run: Run) -> int:
    """Characters for the definitions of tools that have a source."""
    budget = run.runtime.settings.of(ToolSearchSettings).tool_budget
    return min(budget, run.runtime.model.context_chars(run.model_name) // 2)


class Catalogue:
    def __init__(self, run: Run) -> None:
        self.hidden: dict[str, Tool] = {}
        self._sources: dict[Source, list[Tool]] = defaultdict(list)
        for each in run.runtime.toolbox.added_for(run):
            assert each.source
            self._sources[each.source].append(each)
        sizes = {source: sum(each.spec.size for each in tools) for source, tools in self._sources.items()}
        budget = budget_for(run) if sizes else 0
        if sum(sizes.values()) <= budget and sum(map(len, self._sources.values())) <= MAX_LISTED:
            return
        # The smallest sources stay listed, since a search would cost more than they do.
        room = budget // 10
        for source in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[source]
            if room < 0 or len(self._sources[source]) > MAX_LOADED:
                self.hidden |= {each.name: each for each in self._sources[source]}

    def lines(self) -> Iterator[str]:
        sources = {source: tools for source, tools in self._sources.items() if tools[0].name in self.hidden}
        width = min(LINE_CHARS, OVERVIEW_CHARS // len(sources))
        for source, tools in sources.items():
            # The commonest words of the tools' names say what a source is for, and make good queries.
            words = Counter(word for each in tools for word in query_terms(each.name.rpartition("__")[2]))
            about = " ".join(
                f"{source.about[: width // 2]} {', '.join(w for w, _ in words.most_common(30))}".split()
            )
            yield f"- {source.name} ({len(tools)} tools): {about[:width]}"


def best_matches(tools: Sequence[Tool], query: str, limit: int) -> list[Tool]:
    rows = [
        (row, " ".join(terms(each.name) * NAME_WEIGHT), " ".join(terms(each.spec.description)))
        for row, each in enumerate(tools)
    ]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(SCHEMA)
        db.executemany("INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)", rows)
        ranked = [tools[row] for row in KeywordQuery(db, query, len(tools)).best(limit)]
    named = [each for each in tools if query.strip() in (each.name, each.name.partition("__")[2])]
    return list({each.name: each for each in (*named, *ranked)}.values())[:limit]


@dataclass
class Unlisted:
    """As of a run's latest request."""

    specs: dict[str, ToolSpec] = field(default_factory=dict)
    """The hidden tools, with this person's own definitions."""
    listed: set[str] = field(default_factory=set)


@tool(effect="read", name=FIND)
async def find_tools(ctx: RunContext, query: str) -> str:
    """Find more tools by English keywords, such as "create issue". Those found can then be called."""
    run = ctx.run
    matches = await asyncio.to_thread(best_matches, list(Catalogue(run).hidden.values()), query, RESULTS)
    if not (specs := [run.local(Unlisted).specs.get(each.name, each.spec) for each in matches]):
        return "No tool matches. Try other words."
    if total_size(run.transcript) < LONG_CONVERSATION:
        return listing(specs)
    return definitions(specs, min(budget_for(run), run.runtime.settings.max_result_chars)) or listing(specs)


class ToolsOnDemand(Hook):
    # After each person's own MCP definitions are in, and before compaction measures the request.
    stage = Stage.TOOLS

    async def before_round(self, run: Run, request: ModelRequest) -> None:
        unlisted = run.local(Unlisted)
        if not any(spec.name == FIND for spec in request.tools):
            unlisted.specs = {}
            return
        catalogue = Catalogue(run)
        unlisted.specs = {spec.name: spec for spec in request.tools if spec.name in catalogue.hidden}
        unlisted.listed = set(unlisted.specs)
        _list_just(run, request, found_in(request.entries).listed)
        request.tools = [*request.tools, CALLER]
        request.system += "\n".join(["\n", HEADING, *catalogue.lines()])

    async def after_round(self, run: Run, request: ModelRequest, reply: ModelReply) -> ModelReply | None:
        if not any(call.name == CALL for call in reply.entry.calls):
            return None
        return replace(reply, entry=reply.entry.but(calls=tuple(map(unwrapped, reply.entry.calls))))


class FoundCalls(Hook):
    # After compaction, which may have cleared a search's result.
    stage = Stage.CONTEXT

    async def before_round(self, run: Run, request: ModelRequest) -> None:
        if not run.local(Unlisted).specs:
            return
        found = found_in(request.entries)
        _list_just(run, request, found.listed)
        if found.defined:
            request.entries = [wrapped(entry, found.defined) for entry in request.entries]


def _list_just(run: Run, request: ModelRequest, wanted: Sequence[str]) -> None:
    """Of the hidden tools, list as many of the leading ones as fit."""
    unlisted, listed, room = run.local(Unlisted), set[str](), budget_for(run)
    for spec in filter(None, map(unlisted.specs.get, wanted)):
        room -= spec.size
        if listed and (room < 0 or len(listed) == MAX_LOADED):
            break
        listed.add(spec.name)
    dropped, added = unlisted.listed - listed, sorted(listed - unlisted.listed)
    kept = (spec for spec in request.tools if spec.name not in dropped)
    request.tools, unlisted.listed = [*kept, *(unlisted.specs[name] for name in added)], listed


def setup(runtime: Runtime) -> None:
    runtime.add_tools(
        as_tool(find_tools, offered=lambda run: bool(Catalogue(run).hidden), in_any_profile=True)
    )
    runtime.add_hook(ToolsOnDemand())
    runtime.add_hook(FoundCalls())
