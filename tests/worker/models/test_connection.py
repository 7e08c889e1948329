import asyncio
import ssl
from contextlib import suppress

import pytest
from aiohttp import web

from loopline_core.proxies import proxy_for
from tests.support.certificates import self_signed
from tests.support.ports import free_port
from tests.support.site import Site
from tests.worker.models.helpers import asking
from worker.models.interface import ModelError


async def test_the_variables_of_the_providers_packages_add_headers(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-1")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "x-team: sre\nX-Link: http://a")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-beta: b")
    await connect().complete(asking())
    await connect({"api": "anthropic", "base_url": server.url, "api_key": server.key}).complete(asking())
    names = ("OpenAI-Organization", "OpenAI-Project", "X-Team", "X-Link", "anthropic-beta")
    assert [[request.headers.get(name) for name in names] for request in server.requests] == [
        ["org-1", "proj-1", "sre", "http://a", None],
        [None, None, None, None, "b"],
    ]


@pytest.mark.parametrize("variable", ["http_proxy", "all_proxy"])
async def test_the_environments_proxy_is_used_unless_the_host_is_exempt(
    server, connect, monkeypatch, variable
):
    for name in ("http_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv(variable, f"127.0.0.1:{server.port}")
    closed = f"127.0.0.2:{free_port()}"
    await connect(openai_base_url=f"http://{closed}/v1").complete(asking())
    assert server.requests[0].headers["Host"] == closed

    monkeypatch.setenv("no_proxy", "127.0.0.2")
    with pytest.raises(ModelError, match="reach"):
        await connect(openai_base_url=f"http://{closed}/v1", model_retries=0).complete(asking())


@pytest.mark.parametrize(("api", "login"), [("chat", ""), ("anthropic", "me:word@")])
async def test_a_proxy_that_tunnels_gets_its_own_login_and_never_the_key(connect, monkeypatch, api, login):
    async def refuse(reader, writer):
        heard.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        writer.close()

    heard, port = [], free_port()
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("https_proxy", f"http://{login}127.0.0.1:{port}")
    named = {"api": api, "base_url": f"https://127.0.0.2:{port}/v1", "api_key": "the-key"}
    async with await asyncio.start_server(refuse, "127.0.0.1", port):
        with pytest.raises(ModelError, match="reach"):
            await connect(named, model_retries=0).complete(asking())
    assert heard[0].startswith("CONNECT") and "the-key" not in heard[0]
    assert ("Proxy-Authorization: Basic bWU6d29yZA==" in heard[0]) == bool(login)


def test_a_socks_proxy_for_everything_is_left_to_other_programs(monkeypatch):
    for name in ("https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:1080")
    assert proxy_for("https://api.telegram.org") is None


async def test_a_private_certificate_is_trusted_once_it_is_named(server, connect, tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    await web.TCPSite(server._runner, "127.0.0.1", port := free_port(), ssl_context=context).start()
    settings = {"openai_base_url": f"https://127.0.0.1:{port}/v1", "model_retries": 0}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(ModelError, match="no trusted TLS"):
        await connect(**settings).complete(asking())

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert (await connect(**settings).complete(asking())).entry.text


@pytest.mark.parametrize("api", ["chat", "anthropic"])
async def test_a_redirect_takes_no_key_to_another_host(server, connect, api):
    server.key = None
    async with Site() as site:
        for path in ("/chat/completions", "/messages"):
            site.serve(f"/v1{path}", status=307, headers={"Location": server.url + path})
        with suppress(ModelError):
            await connect({"api": api, "base_url": f"{site.url}/v1", "api_key": "k"}).complete(asking())
    keys = [{"Authorization", "X-Api-Key"} & set(request.headers) for request in server.requests]
    assert keys == {"chat": [set()], "anthropic": []}[api]
