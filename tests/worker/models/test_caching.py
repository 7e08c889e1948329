"""What a provider is told so that it can cache, and what it reports of that."""

import pytest

from loopline_core.settings.models import NamedModel
from tests.support.model_server import Raw
from tests.worker.models.helpers import asking, delta
from worker.models import chat, messages, responses

COUNTS = {"prompt_tokens": 20, "completion_tokens": 3}
CACHE = {"cached_tokens": 8, "cache_write_tokens": 5}
ANSWER = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}


@pytest.mark.parametrize("module", [chat, responses])
def test_openai_alone_gets_a_key_that_follows_the_conversation_and_does_not_name_it(module):
    def key(conversation, url="https://api.openai.com/v1"):
        body = module.body(asking(conversation=conversation), NamedModel(model="m", base_url=url), "", set())
        return body.get("prompt_cache_key")

    assert key("telegram:1#a") == key("telegram:1#a") != key("telegram:1#b")
    assert "telegram" not in key("telegram:1#a")
    assert key("") is key("telegram:1#a", "http://localhost:11434/v1") is None


def test_anthropic_caches_the_tools_apart_from_each_chats_facts():
    assert "cache_control" in messages.body(asking(), NamedModel(model="m"), "", set())["tools"][-1]


def said(**usage):
    return {**delta("stop", content="Hi"), "usage": COUNTS | usage}


def responded(**usage):
    whole = {"status": "completed", "output": [ANSWER], "usage": {"input_tokens": 20, **usage}}
    return {"type": "response.completed", "response": whole}


@pytest.mark.parametrize(
    ("api", "event", "written"),
    [
        ("chat", said(prompt_tokens_details=CACHE), 5),
        ("chat", said(prompt_cache_hit_tokens=8), 0),
        ("chat", said(cached_tokens=8), 0),
        ("responses", responded(input_tokens_details=CACHE), 5),
    ],
    ids=["OpenAI", "DeepSeek", "Moonshot", "Responses"],
)
async def test_reads_and_writes_of_the_cache_are_counted(server, connect, api, event, written):
    server.will(Raw([event]))
    used = (await connect({"api": api}).complete(asking(tools=()))).usage
    assert (used.input_tokens, used.cached_tokens, used.cache_write_tokens) == (20, 8, written)
