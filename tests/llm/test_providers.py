"""The set-ups in docs/providers.md, against stand-ins that have each provider's habits."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from ruamel.yaml import YAML

import simulator
from simulator.analysis.transcripts.notes import stored_notes
from simulator.core.masking.redaction import Redactor
from simulator.core.money.budget import Budget
from simulator.llm.client import ChatModel
from simulator.scenario.model import LlmSettings
from tests.support.dify import FakeDify
from tests.support.models import FakeModel
from tests.support.servers import completion, serve
from tests.support.virtual import in_virtual_time

DOC = (Path(__file__).parents[2] / "docs" / "providers.md").read_text("utf-8")
SET_UPS = dict(re.findall(r"^\| (\w+) \| `(llm: .*)` \|$", DOC, re.MULTILINE))
KEY, STRAY = "meant-0123456789", "stray-0123456789"
BEARER = {"Authorization": f"Bearer {KEY}"}
GEMINI_LIMIT = [{"error": {"code": 429, "message": "Quota exceeded", "details": [{"retryDelay": "0.05s"}]}}]


@dataclass
class StandIn:
    base: str
    key: dict
    # Its message, with {} for the answer.
    message: dict
    usage: dict = field(default_factory=lambda: {"prompt_tokens": 30, "completion_tokens": 10})
    first_refusal: tuple | None = None
    models_status: int = 200
    first_event: bytes = b""
    headers_seen: list = field(default_factory=list)

    async def handle(self, request):
        self.headers_seen.append(request.headers)
        wrong_key = any(request.headers.get(name) != value for name, value in self.key.items())
        if wrong_key or ("api-key" in self.key and "Authorization" in request.headers):
            return web.json_response({"error": {"message": "Wrong key"}}, status=401)
        if request.path == f"{self.base}/models":
            return web.json_response({"data": []}, status=self.models_status)
        if request.path != f"{self.base}/chat/completions":
            return web.Response(status=404)
        body = await request.json()
        if not body.get("messages"):
            return web.json_response({"error": {"message": "messages is required"}}, status=400)
        if self.first_refusal:
            (status, headers, error), self.first_refusal = self.first_refusal, None
            return web.json_response(error, status=status, headers=headers)
        answer = '{"reason": "Fine.", "passed": true}' if "passed" in str(body) else "Hello there."
        message = {name: text.format(answer) for name, text in self.message.items()}
        if not body.get("stream"):
            choice = {"message": message, "finish_reason": "stop"}
            return web.json_response({"choices": [choice], "usage": self.usage})
        deltas = [{"delta": {name: letter}} for name, text in message.items() for letter in text]
        chunks = [{"choices": [choice]} for choice in (*deltas, {"finish_reason": "stop"})]
        events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in (*chunks, {"usage": self.usage}))
        stream = self.first_event + events.encode() + b"data: [DONE]\n\n"
        return web.Response(body=stream, content_type="text/event-stream")


def stand_ins():
    plain, apart = {"content": "{}"}, {"reasoning": "hm", "content": "{}"}
    return {
        "Azure": StandIn(
            "/openai/v1",
            {"api-key": KEY},
            plain,
            first_refusal=(429, {"retry-after-ms": "50"}, {"error": {"code": "429", "message": "Wait"}}),
            first_event=b'data: {"id": "", "choices": [], "prompt_filter_results": []}\n\n',
        ),
        "Anthropic": StandIn(
            "/v1",
            BEARER,
            plain,
            first_refusal=(529, {"x-should-retry": "true"}, {"error": {"message": "Overloaded"}}),
            models_status=401,
        ),
        "Gemini": StandIn(
            "/v1beta/openai",
            BEARER,
            {"content": "<thought>hm</thought>{}"},
            {"prompt_tokens": 30, "completion_tokens": 3, "total_tokens": 40},
            first_refusal=(429, {}, GEMINI_LIMIT),
        ),
        "OpenRouter": StandIn(
            "/api/v1",
            BEARER,
            apart,
            first_refusal=(402, {"Retry-After": "0.05"}, {"error": {"code": 402, "message": "Add credits"}}),
            first_event=b": OPENROUTER PROCESSING\n\n",
        ),
        "Ollama": StandIn("/v1", {}, apart),
        "vLLM": StandIn("/v1", BEARER, {"content": "<think>\nhm\n</think>\n\n{}"}),
    }


@pytest.mark.parametrize("name", stand_ins())
@in_virtual_time
async def test_a_set_up_plays_judges_and_is_the_bot(name, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", SET_UPS[name]):
        monkeypatch.setenv(variable, KEY)
    for variable in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{variable}", STRAY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {STRAY}\nauthorization: Bearer {STRAY}")
    llm, model, bot = YAML(typ="safe").load(SET_UPS[name])["llm"], stand_ins()[name], stand_ins()[name]
    path = urlsplit(llm["url"]).path
    async with serve(model.handle) as model_url, serve(bot.handle) as bot_url:
        llm["url"] = model_url.removesuffix("/v1") + path
        scenario = {
            "target": llm | {"type": "openai", "url": bot_url.removesuffix("/v1") + path, "retries": 1},
            "llm": llm,
            "judge": {"llm": llm, "criteria": {"polite": "The bot is polite."}},
            "personas": ["a nurse"],
            "stop": {"max_turns": 2},
            "load": {"think_time": 0},
            "thresholds": ["judge.polite == 100%"],
        }
        run = await simulator.arun(scenario, tmp_path / "run")
    replies = run.turns.drop_nulls("bot_message").select("user_message", "bot_message", "bot_tokens")
    assert (run.exit_code, replies.rows()) == (0, [("Hello there.", "Hello there.", 40)] * 2)
    assert run.conversations["persona_tokens"].to_list() == [80]
    assert STRAY not in str(model.headers_seen + bot.headers_seen)


@in_virtual_time
async def test_the_environments_headers_go_with_its_key_and_address(monkeypatch):
    server = stand_ins()["Ollama"]
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    async with serve(server.handle) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        settings = LlmSettings(model="m", url=url, api_key=KEY)
        async with ChatModel(settings, Budget(), Redactor()) as model:
            await model.complete([{"role": "user", "content": "hello"}])
    assert server.headers_seen[0]["OpenAI-Organization"] == "org-1"


async def played(tmp_path, answer, personas, **load):
    async with FakeDify().running() as bot, serve(FakeModel(answer).handle) as url:
        scenario = bot.scenario(load, personas=personas, llm={"model": "m", "url": url})
        return await simulator.arun(scenario, tmp_path / "run")


def refusal(status, message):
    return web.json_response({"error": {"message": message}}, status=status)


@pytest.mark.parametrize("status", [400, 403])
@in_virtual_time
async def test_a_failure_of_every_call_stops_the_run(tmp_path, status):
    calls = []

    def answer(body):
        calls.append(body)
        return completion(f"Answer {len(calls)}.") if len(calls) < 9 else refusal(status, "Not any more")

    run = await played(tmp_path, answer, ["a nurse"], conversations=30, concurrency=3)
    assert (run.exit_code, run.status) == (3, "failed") and "Not any more" in run.summary["detail"]
    assert len(run.conversations) < 15


@pytest.mark.parametrize(
    ("others", "status", "message", "exit_code"),
    [(3, 403, "Flagged", 0), (3, 400, "maximum context length", 0), (1, 403, "Flagged", 3)],
)
@in_virtual_time
async def test_a_lost_persona_stops_nothing_but_a_large_loss_is_no_pass(
    tmp_path, others, status, message, exit_code
):
    def answer(body):
        refused = "a burglar" in body["messages"][0]["content"]
        return refusal(status, message) if refused else completion(f"Answer {len(body['messages'])}.")

    personas = ["a burglar", *(f"nurse {number}" for number in range(others))]
    run = await played(tmp_path, answer, personas, conversations=None, concurrency=1)
    assert run.conversations["termination"].to_list() == ["persona_error"] + ["stop_phrase"] * others
    assert run.exit_code == exit_code and "persona_failed" in str(run.summary)


@in_virtual_time
async def test_a_reply_that_failed_without_its_usage_warns(tmp_path):
    cut = b'data: {"choices": [{"delta": {"content": "Let me"}, "finish_reason": "abort"}]}\n\n'
    answers = [web.Response(body=cut, content_type="text/event-stream"), completion("Hi")]

    async def bot(request):
        return answers.pop() if request.method == "POST" else web.json_response({})

    async with serve(bot) as url:
        scenario = {
            "target": {"type": "openai", "model": "m", "url": url},
            "personas": [{"script": ["a", "b"]}],
            "load": {"think_time": 0},
        }
        run = await simulator.arun(scenario, tmp_path / "run")
    assert run.turns["error"].to_list() == [None, "bot_error"] and "cost_incomplete" in str(run.summary)


@in_virtual_time
async def test_a_reply_cut_by_its_limit_shows_in_the_transcript(tmp_path):
    async def bot(_):
        return completion("Let me", finish_reason="length")

    async with serve(bot) as url:
        scenario = {"target": {"type": "openai", "model": "m", "url": url}, "personas": [{"script": ["a"]}]}
        run = await simulator.arun(scenario, tmp_path / "run")
    assert list(stored_notes(run, [0]).values()) == [[("finish_reason", "length")]]


async def test_a_model_that_only_streams(tmp_path):
    async def model(request):
        assert (await request.json())["stream"] is True
        chunk = {"choices": [{"delta": {"content": "Hello there."}, "finish_reason": "stop"}]}
        return web.Response(text=f"data: {json.dumps(chunk)}\n\n", content_type="text/event-stream")

    async with FakeDify(turns=1).running() as bot, serve(model) as url:
        llm = {"model": "m", "url": url, "params": {"stream": True}}
        run = await simulator.arun(bot.scenario(personas=["a nurse"], llm=llm), tmp_path / "run")
    assert run.turns["user_message"].to_list() == ["Hello there."]
