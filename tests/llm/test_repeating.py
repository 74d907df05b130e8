"""After two equal requests, the model is asked without the openai package. Nothing else may change."""

import gzip
import json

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
