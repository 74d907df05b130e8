"""After two equal requests, the model is asked without the openai package. Nothing else may change."""

import gzip
import json
import socket

import pytest
from aiohttp import web

from simulator.llm.completions import CompletionReader
from simulator.llm.endpoint import Endpoint
from simulator.llm.failures import Failure
from simulator.scenario.model import LlmSettings
from tests.support.servers import serve

ANSWER = json.dumps({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}).encode()


async def cut(request):
    request.transport.abort()
    return web.Response()


async def outcome_of(last, earlier):
    """What the call after `earlier` good ones gives, and the headers of each request."""
    seen = []

    async def handle(request):
        seen.append({name.lower(): value for name, value in request.headers.items()})
        if len(seen) <= earlier or request.path.endswith("moved"):
            return web.Response(body=ANSWER)
        return await cut(request) if last is None else web.Response(**last)

    async with serve(handle) as url:
        endpoint, texts = Endpoint(LlmSettings(url=url, model="m", api_key="sk-0123456789"), "llm"), []
        try:
            for _ in range(earlier + 1):
                await endpoint.post({}, CompletionReader(lambda text, _: texts.append(text), print))
        except Failure as failure:
            texts.append((failure.kind, str(failure), failure.billed))
        finally:
            await endpoint.close()
    assert seen == [seen[0]] * len(seen)
    return texts[earlier:]


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ({"body": gzip.compress(ANSWER), "headers": {"Content-Encoding": "gzip"}}, "Hi"),
        ({"status": 307, "headers": {"Location": "/moved"}}, "Hi"),
        ({"status": 302, "headers": {"Location": "/moved"}}, "refused"),
        ({"status": 429, "text": '{"error": {"message": "Slow down"}}'}, "limit"),
        ({"status": 401, "text": "No"}, "refused"),
        ({"text": "<html>"}, "fault"),
        (None, "fault"),
    ],
)
async def test_a_later_call_ends_as_a_first_one_does(last, expected):
    (first,), (later,) = await outcome_of(last, 0), await outcome_of(last, 5)
    assert first == later
    assert expected in (first, first[0])


async def requests_to(answer, calls=10):
    """The path and the cookie of each request. `answer` takes the request and the number of its call."""
    seen = []

    async def handle(request):
        seen.append((request.path, request.headers.get("Cookie")))
        return answer(request, number)

    async with serve(handle) as url:
        endpoint = Endpoint(LlmSettings(url=url, model="m"), "llm")
        try:
            for number in range(calls):  # noqa: B007
                await endpoint.post({}, CompletionReader(lambda *_: None, print))
        finally:
            await endpoint.close()
    return seen


@pytest.mark.parametrize("first", [1, 4])
async def test_a_cookie_that_the_server_renews_is_sent(first):
    def answer(request, number):
        return web.Response(
            body=ANSWER, headers={"Set-Cookie": f"id={number}"} if number in (first, 8) else {}
        )

    cookies = [cookie for _, cookie in await requests_to(answer)]
    assert cookies == [None] * (first + 1) + [f"id={first}"] * (8 - first) + ["id=8"]


async def test_a_temporary_redirect_is_not_kept():
    def answer(request, number):
        if number < 5 and request.path != "/moved":
            return web.Response(status=307, headers={"Location": "/moved"})
        return web.Response(body=ANSWER)

    assert [path for path, _ in await requests_to(answer)].count("/moved") == 5


@pytest.mark.parametrize(("scheme", "billed"), [("https", False), ("http", True)])
async def test_a_timeout_is_billed_only_if_the_call_had_a_connection(scheme, billed):
    # Nothing accepts here, so a TLS handshake never ends.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/v1"
        endpoint = Endpoint(LlmSettings(url=url, model="m", timeout=0.5), "llm")
        with pytest.raises(Failure) as raised:
            await endpoint.post({}, CompletionReader(print, print))
        await endpoint.close()
    assert (raised.value.kind, raised.value.billed) == ("timeout", billed)
