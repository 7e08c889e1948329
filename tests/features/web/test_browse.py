import asyncio
import gzip
import re

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from loopline.features.web.fetching import Download, download
from loopline.features.web.worker import split
from loopline_core.configuration import build_settings
from tests.support.samples import pdf
from tests.support.scripted import call
from tests.support.site import Site, article
from tests.support.tool_calls import result_of
from worker.tools.results import ToolError


async def failure_of(url, **settings):
    with pytest.raises(ToolError) as raised:
        await download(url, build_settings(**settings))
    assert raised.value.retriable
    return str(raised.value)


async def test_each_kind_of_page_comes_back_as_its_main_text(start, site):
    system = await start(**site.settings)

    async def browse(url):
        system.model.will(call("browse", url=url))
        await system.ask(f"read {url}")
        return system.model.requests[-1].entries[-1].text

    url = site.publish(
        "/birds/terns", 'Terns fly <b>far</b>, as <a href="routes.html">their routes</a> show.'
    )
    text = await browse(site.redirect("/old", "/birds/terns"))
    assert text.startswith(f"Source: {url}\n")
    assert f"Terns fly **far**, as [their routes]({site.url}/birds/routes.html) show." in text
    assert not re.search("Shop|Cookie|track", text)

    paper = site.serve("/paper", body=pdf("Salt melts ice"), content_type="application/octet-stream")
    assert "Salt melts ice" in await browse(paper)
    data = '{"tag": "<html>", "x": 1}'
    assert (await browse(site.serve("/data", text=data, content_type="application/json"))).endswith(data)
    russian = article("Чай", "Чай пьют горячим.").encode("koi8-r")
    assert "Чай пьют" in await browse(
        site.serve("/tea", body=russian, content_type="text/html", charset="koi8-r")
    )
    chinese = article("茶", "茶要趁热喝。").replace("<head>", '<head><meta charset="gbk">').encode("gbk")
    assert "茶要趁热喝" in await browse(site.serve("/cha", body=chinese, content_type="text/html"))
    unmarked = site.serve("/prices", body="café,Müller".encode("cp1252"), content_type="text/csv")
    assert re.search(r"a guess \(cp125.\).*\ncafé,Müller$", await browse(unmarked))
    vast = article("Vast", "All of it.") + f"<script>{'x' * 3_000_000}</script>"
    assert re.search(
        "(?s)Shop.*All of it", await browse(site.serve("/vast", text=vast, content_type="text/html"))
    )
    assert "Up." in await browse(site.serve("/tiny", text="<p>Up.</p>", content_type="text/html"))

    app = site.serve("/app", text="<html><body><script>go()</script></body></html>", content_type="text/html")
    assert "may need JavaScript" in await browse(app)
    picture = site.serve("/picture", body=b"\x89PNG\r\n\x1a\n" + bytes(range(256)), content_type="image/png")
    assert "(image/png) cannot be read" in await browse(picture)
    assert "cannot be read" in await browse(
        site.serve("/bad", body=b"%PDF-1.4 junk", content_type="application/pdf")
    )


async def test_a_long_page_is_fetched_once_and_its_pieces_add_up(start, site):
    system = await start(**site.settings, max_result_chars=2000)
    whole = "\n".join(f"line {number}" for number in range(450))
    url = site.serve("/long", text=whole)

    system.model.will(*(call("browse", url=url, piece=number) for number in (1, 2, 3, 4)))
    assert await system.ask("read it") == "result: Error: there is no piece 4: the page has 3"

    results = [entry.text for entry in await system.transcript() if entry.role == "tool"][:3]
    assert results[0].endswith("[Piece 1 of 3; for more, browse it with piece=2]")
    assert "".join(re.sub(r"^Source: .*\n\n|\n\n\[Piece.*$", "", each) for each in results) == whole
    assert site.visits("/long") == 1


async def test_a_secret_is_hidden_across_pieces_and_at_the_size_limit(start, site):
    secret = "QZ" * 10
    system = await start(**site.settings, max_result_chars=2000, browse_max_bytes=3000, openai_api_key=secret)
    url = site.serve("/keys", text=f"{'.' * 1525}{secret * 80}")
    system.model.will(*(call("browse", url=url, piece=number) for number in (1, 2)))
    await system.ask("read it")
    results = "".join(entry.text for entry in await system.transcript() if entry.role == "tool")
    assert "[secret]" in results and "Q" not in results and "Z" not in results


@given(st.text("ab \n", max_size=200), st.integers(1, 30))
def test_splitting_loses_nothing(text, size):
    pieces = split(text, size)
    assert "".join(pieces) == text
    assert all(len(piece) <= size for piece in pieces)


async def test_a_403_is_an_ordinary_failure_and_the_run_goes_on(start, site):
    system = await start(**site.settings, non_retriable="403,forbidden")
    result = await result_of(system, "browse", url=site.serve("/forbidden", status=403, text="Forbidden"))
    assert "answered HTTP 403" in result
    assert system.sent_to()[-1].outcome == "answered"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_by_default_before_anything_is_sent(site, host):
    site.publish("/admin", "secret")
    assert "LOOPLINE_BROWSE_ALLOW" in await failure_of(f"http://{host}:{site.port}/admin")
    assert site.requests == []


@pytest.mark.parametrize("host", ["2130706433", "127.1", "0x7f.0.0.1"])
async def test_odd_spellings_of_loopback_reach_nothing(site, host):
    await failure_of(f"http://{host}:{site.port}/admin")
    assert site.requests == []


async def test_each_redirect_is_checked(site):
    async with Site() as inner:
        site.redirect("/out", inner.publish("/admin", "secret"))
        url = f"http://localhost:{site.port}/out"
        assert "Refused: 127.0.0.1" in await failure_of(url, browse_allow="localhost")
        assert (site.visits("/out"), inner.requests) == (1, [])
        assert b"secret" in (await download(url, build_settings(browse_allow="127.0.0.0/8"))).body


async def test_only_web_urls_are_followed(site, tmp_path):
    local = (tmp_path / "note").as_uri()
    for url in (local, site.redirect("/file", local), "http://", "http://[", "javascript:go()", ""):
        assert "is not an http or https URL" in await failure_of(url, **site.settings)
    assert "redirects more than" in await failure_of(site.redirect("/loop", "/loop"), **site.settings)


async def test_a_proxy_carries_requests_but_does_not_lift_the_guard(site):
    async with Site() as proxy:
        proxy.publish("/page", "by proxy")
        through = {"web_proxy": f"http://me:long-password@127.0.0.1:{proxy.port}"}
        url = f"http://localhost:{site.port}/page"
        assert "Refused" in await failure_of(url, **through)
        assert proxy.requests == []

        assert b"by proxy" in (await download(url, build_settings(**through, browse_allow="localhost"))).body
        assert "Proxy-Authorization" in proxy.requests[0].headers
        proxy.redirect("/out", site.url)
        assert "Refused" in await failure_of(url.replace("page", "out"), **through, browse_allow="localhost")
    assert (
        await failure_of(url, **through, browse_allow="*")
        == "the proxy (LOOPLINE_WEB_PROXY) cannot be reached"
    )
    assert site.requests == []


async def test_size_is_capped_after_decompression(start, site):
    system = await start(**site.settings, browse_max_bytes=1000)
    bomb = gzip.compress(b"a" * 20_000_000, 1)
    url = site.serve("/bomb", body=bomb, content_type="text/plain", headers={"Content-Encoding": "gzip"})
    assert (await result_of(system, "browse", url=url)).endswith("the rest is left out.]\n" + "a" * 1000)
    big = site.serve("/big", body=b"%PDF-" + bytes(5000), content_type="application/pdf")
    system.model.will(call("browse", url=big))
    assert "larger than the limit of 1,000 bytes" in await system.ask(f"read {big}")


async def test_a_page_that_trickles_for_ever_is_given_up(site):
    async def trickle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b".")
            await asyncio.sleep(0.02)

    site.pages["/slow"] = trickle
    assert "within 0.2 s" in await failure_of(site.url + "/slow", **site.settings, web_timeout=0.2)


async def test_parsing_is_capped_in_time_too(start, site, monkeypatch):
    async def at_once(url, settings):
        return Download(url, "text/html", None, article("A", "b").encode(), cut=False)

    monkeypatch.setattr("loopline.features.web.fetching.download", at_once)
    assert "took more than 0.001 s" in await result_of(await start(web_timeout=0.001), "browse", url=site.url)


@pytest.mark.parametrize(
    "bad",
    [
        {"browse_allow": "http://wiki.corp"},
        {"browse_allow": "10.0.0.1/8"},
        {"browse_allow": "10.0.*"},
        {"web_proxy": "socks5://host:1"},
        {"search_region": "Germany"},
    ],
)
def test_a_bad_setting_says_what_to_write(bad):
    with pytest.raises(ValidationError, match="write "):
        build_settings(**bad)
