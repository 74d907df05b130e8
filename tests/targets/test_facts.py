"""What the preflight finds out about the path to a bot, and what a run does with it."""

import json

import pytest

import simulator
from simulator.core.net.proxies import own_proxy
from simulator.runner.setup import prepare
from simulator.runner.targets import preflight, setup_warnings
from tests.support.dify import FakeDify


class DifyBehind(FakeDify):
    def __init__(self, headers):
        super().__init__()
        self.headers, self.closing = headers, set()

    async def handle(self, request):
        if request.method == "POST":
            self.closing.add(request.headers.get("Connection") == "close")
            return await super().handle(request)
        response = await super().handle(request)
        response.headers.update(self.headers)
        return response


@pytest.mark.parametrize(
    ("headers", "proxy", "bare_gunicorn", "idle_limit"),
    [
        ({}, None, False, None),
        ({"Server": "nginx/1.31.1", "Keep-Alive": "max=9, timeout=5"}, "Server: nginx", False, 5),
        ({"Server": "cloudflare"}, "Server: cloudflare", False, None),
        ({"x-cache": "HIT from inner.example"}, "X-Cache", False, None),
        ({"Server": "gunicorn"}, None, True, None),
        ({"Server": "gunicorn", "Via": "1.1 Caddy"}, "Via", False, None),
    ],
)
async def test_the_preflight_reads_the_path(headers, proxy, bare_gunicorn, idle_limit):
    async with DifyBehind(headers).running() as bot:
        setup = prepare(bot.scenario({"think_time": 1}))
        facts = await preflight(setup)
    found = facts["default"]
    assert (found.proxy, found.bare_gunicorn, found.idle_limit) == (proxy, bare_gunicorn, idle_limit)
    assert any("means `per_request`" in text for text in setup_warnings(setup, facts)) == bare_gunicorn


def test_our_own_proxy_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "proxy.example:3128")
    assert own_proxy("http://aki:p@ss@proxy.example:3128/") == "HTTP(S)_PROXY: proxy.example:3128"


@pytest.mark.parametrize(
    ("server", "mode", "closing", "proxies"),
    [
        ("gunicorn", "auto", True, {}),
        ("gunicorn", "shared", False, {}),
        ("nginx", "auto", False, {"default": "Server: nginx"}),
    ],
)
async def test_the_facts_reach_the_worker_and_the_manifest(tmp_path, server, mode, closing, proxies):
    async with DifyBehind({"Server": server}).running() as bot:
        run = await simulator.arun(bot.scenario(target={"connections": mode}), out=tmp_path)
    assert bot.closing == {closing}
    assert ("per_request" in [item["code"] for item in run.summary["warnings"]]) == closing
    assert json.loads((tmp_path / "run.json").read_text())["segments"][0]["proxies"] == proxies
