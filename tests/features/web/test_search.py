"""Every engine is simulated: ddgs's own code runs over a stand-in source, and the others are on loopback."""

from importlib import import_module

import pytest
from aiohttp import web
from ddgs.engines.duckduckgo import Duckduckgo
from ddgs.exceptions import DDGSException
from ddgs.results import NewsResult, TextResult

from loopline.features.web import engines
from loopline_core.configuration import build_settings
from loopline_core.settings.fields import SettingsError
from tests.support.tool_calls import result_of
from worker.tools.results import ToolError


@pytest.fixture(autouse=True)
def source(monkeypatch):
    class Source:
        name = provider = "simulated"
        priority = 1
        asked = found = None

        def __init__(self, proxy, **options):
            self.proxy = proxy

        def search(self, query, region, timelimit, **options):
            Source.asked = (query, region, timelimit, self.proxy)
            if isinstance(Source.found, Exception):
                raise Source.found
            return Source.found

    sources = {"text": dict.fromkeys(("wikipedia", "grokipedia"), Source), "news": {"simulated": Source}}
    monkeypatch.setattr(import_module("ddgs.ddgs"), "ENGINES", sources)
    return Source


async def test_ddgs_is_the_default_and_gets_the_region_and_proxy(start, source, site):
    system = await start(search_region="de-de", web_proxy=site.url)
    source.found = [TextResult("Terns", "https://birds.example/terns", "They fly far.")]
    assert (
        await result_of(system, "search", query="terns")
        == "1. Terns\nhttps://birds.example/terns\nThey fly far."
    )
    assert source.asked == ("terns", "de-de", None, site.url)

    source.found = [NewsResult("2026-05-01", "Back", "They are back.", "https://news.example/1")]
    news = await result_of(system, "search_news", query="terns", period="week")
    assert (news, source.asked[2]) == ("1. Back\nhttps://news.example/1\n2026-05-01\nThey are back.", "w")

    source.found = []
    assert await result_of(system, "search", query="zzz") == "No results. Try other words."
    source.found = DDGSException("403 Forbidden")
    assert "the search failed: 403 Forbidden" in await result_of(system, "search", query="terns")


@pytest.mark.parametrize("status", [202, 403, 429, 503])
async def test_a_throttled_ddgs_is_a_failure_even_if_one_source_has_nothing(
    start, source, site, monkeypatch, status
):
    class Throttled(Duckduckgo):
        search_url, search_method = f"{site.url}/html", "GET"

    monkeypatch.setitem(import_module("ddgs.ddgs").ENGINES["text"], "duckduckgo", Throttled)
    site.serve("/html", status=status)
    source.found = []
    result = await result_of(await start(), "search", query="terns")
    assert "the search failed" in result and "duckduckgo" in result and site.requests


async def test_searxng_is_asked_in_its_own_terms(start, site):
    system = await start(searxng_url=site.url + "/search", search_region="uk-en")
    url = site.publish("/terns", "Terns fly far.")
    assert (
        await result_of(system, "search_news", query="terns & co", period="day")
        == f"1. Terns\n{url}\nTerns fly far."
    )
    asked = {
        "q": "terns & co",
        "format": "json",
        "categories": "news",
        "time_range": "day",
        "language": "en-GB",
    }
    assert dict(site.requests[0].query) == asked


async def test_searxngs_usual_faults_are_named(start, site):
    system = await start(searxng_url=site.url)
    for response, words in [
        ({"status": 403}, "add json to search.formats"),
        ({"text": "<html>"}, "did not answer with JSON"),
        ({"text": '{"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}'}, "CAPTCHA"),
        ({"status": 429}, "HTTP 429"),
        ({"text": '{"error": "search error"}'}, "no list of results"),
    ]:
        site.serve("/search", **response)
        result = await result_of(system, "search", query="terns")
        assert "the search failed" in result and words in result


async def test_brave_gets_its_key_and_its_markup_is_dropped(site):
    settings = build_settings(brave_api_key="brave-key-123", search_region="de-de")
    hit = {"title": "Q&amp;A", "url": "https://a.example/", "description": "<strong>Terns</strong> fly"}
    site.pages["/web/search"] = lambda request: web.json_response({"web": {"results": [hit, hit]}})
    site.pages["/news/search"] = lambda request: web.json_response({"results": [hit | {"age": "2 days ago"}]})

    def search(news=False, period=None):
        return engines.find(engines.Query("terns", news, period), settings, brave_url=site.url)

    assert await search(period="month") == "1. Q&A\nhttps://a.example/\nTerns fly"
    assert dict(site.requests[0].query) == {"q": "terns", "count": "8", "freshness": "pm", "country": "DE"}
    assert site.requests[0].headers["X-Subscription-Token"] == "brave-key-123"
    assert "2 days ago" in await search(news=True)
    site.serve("/web/search", text='{"type": "search"}')
    assert "No results" in await search()
    for response, words in [({"text": '{"type": "ErrorResponse"}'}, "no list"), ({"status": 401}, "API_KEY")]:
        site.serve("/web/search", **response)
        with pytest.raises(ToolError, match=words):
            await search()


def test_two_engines_are_one_too_many():
    with pytest.raises(SettingsError, match="keep one"):
        build_settings(searxng_url="http://127.0.0.1", brave_api_key="key")
