"""Requests as a provider's cache sees them: the tools, then the system prompt, then the messages."""

import json
from bisect import bisect
from itertools import pairwise

MARK = "cache_control"


def _blocks(request):
    body = request.body
    yield from body.get("tools", ())
    if request.api == "chat":
        yield from body["messages"]
    elif request.api == "responses":
        yield {"instructions": body.get("instructions")}
        yield from body["input"]
    else:
        yield from body.get("system", ())
        yield from ({"role": each["role"]} | block for each in body["messages"] for block in each["content"])


def _written(block):
    """A mark says where to cache, and is no part of what is cached."""
    return json.dumps({name: value for name, value in block.items() if name != MARK}).encode()


def prompt_of(request):
    return b"".join(map(_written, _blocks(request)))


def _shared(earlier, later):
    """The length of their common start."""
    return bisect(range(1, len(earlier) + 1), False, key=lambda size: earlier[:size] != later[:size])


def breaks(requests):
    """The positions of the requests that do not begin with the whole of the one before."""
    pairs = enumerate(pairwise(map(prompt_of, requests)), 1)
    return [at for at, (earlier, later) in pairs if not later.startswith(earlier)]


def repeated_share(requests):
    """How much of the request before it a request repeats from its start, over all of them."""
    prompts = list(map(prompt_of, requests))
    return sum(_shared(*pair) for pair in pairwise(prompts)) / sum(map(len, prompts[:-1]))


def uncached_bytes(requests):
    """What a cache that never expires would miss. Anthropic's holds just the prefixes that end at a mark."""
    if requests[0].api != "anthropic":
        prompts = [b"", *map(prompt_of, requests)]
        return sum(len(pair[1]) - _shared(*pair) for pair in pairwise(prompts))
    missed, held = 0, {b""}
    for request in requests:
        prompt, marked = b"", []
        for block in _blocks(request):
            prompt += _written(block)
            marked += [prompt] if MARK in block else []
        missed += len(prompt) - max(len(each) for each in held if prompt.startswith(each))
        held.update(marked)
    return missed
