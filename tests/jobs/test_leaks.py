"""What must not leave: the user's keys, the bot's own, and real users' personal data."""

import json
import zipfile

import polars as pl
import pytest
from aiohttp import web

import simulator
from simulator.core.asking import refuse
from simulator.jobs.export import export_run
from simulator.jobs.judge.scoring import FOR_FINDINGS, score_folder
from simulator.jobs.retest import retest_run
from simulator.scenario.model import LlmSettings
from simulator.scenario.secrets import Secrets
from simulator.store.folder import RunFolder
from simulator.store.graphs import write_graphs
from tests.support.dify import FakeDify, frame, streaming
from tests.support.exports import condition, export, if_else, node, parse_dsl
from tests.support.models import FakeModel
from tests.support.servers import serve

IN_URL, IN_TOOL, IN_VARIABLE, SIGN = "crm4711x9", "tool-pass-77", "var-token-4711", "Qm9vX3NpZ24"
SHOWN = "sk-" + "Zq8Lm2Xv7Rt4Kp9Wd3Hs6Nb1"
# Nothing but the scenario says that this is a key.
MODEL_KEY = "blue-horse-7"
LINK = f"https://dify.test/files/a.png?timestamp=1&sign={SIGN}"


class LeakyDify(FakeDify):
    def __init__(self):
        super().__init__(interfere=self.leak, info={"name": "leaky", "mode": "advanced-chat"})

    async def handle(self, request):
        if request.path.endswith("/variables"):
            return web.json_response({"data": [{"name": "crm_token", "value": IN_VARIABLE}]})
        return await super().handle(request)

    async def leak(self, request, body):
        error = f"401 from https://crm.test/a?key={IN_URL} for {MODEL_KEY}"
        failed = {"node_id": "n", "title": "CRM", "node_type": "tool", "status": "exception", "error": error}
        given = json.dumps({"crm": {"city": "Oslo", "password": IN_TOOL}})
        answer = {"key?": f"It is {SHOWN}."}.get(body["query"], f"You said {body['query']} ![a]({LINK})")
        ids = {"conversation_id": "c-" + body["user"], "message_id": "m"}
        events = [
            frame("node_finished", data=failed, **ids),
            frame("agent_thought", id="t", tool="crm", tool_input=given, observation="ok", **ids),
            frame("message_file", url=LINK, type="image", **ids),
            frame("message", answer=answer, **ids),
            frame("message_end", **ids),
        ]
        return await streaming(b"".join(events))(request)


def everything_in(path):
    if path.is_dir():
        return "".join(map(everything_in, path.iterdir()))
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            return "".join(book.read(name).decode() for name in book.namelist())
    return pl.read_parquet(path).write_json() if path.suffix == ".parquet" else path.read_text()


@pytest.fixture(autouse=True)
def no_page(monkeypatch):
    """It shows only what the tables hold, and takes most of the time of such a small run."""
    monkeypatch.setattr("simulator.jobs.report.render_report", lambda run, summary: b"")


async def test_no_key_reaches_a_run_its_retest_or_an_export(tmp_path, monkeypatch):
    monkeypatch.setenv("FOR_THE_MODEL", MODEL_KEY)
    own = "app-" + "Mine2Xv7Rt4Kp9Wd3Hs6Nb1x"
    asks = {"say": "key?", "expect": {"not_contains": "sk-"}}
    async with LeakyDify().running() as bot:
        personas = [{"script": [asks]}, {"script": ["hello"]}, {"script": [own]}]
        scenario = bot.scenario(personas=personas, llm={"model": "m", "api_key": "${FOR_THE_MODEL}"})
        run = await simulator.arun(scenario, tmp_path / "run")
        again = await retest_run(
            run.folder, (), tmp_path / "again", {"target.api_key": scenario["target"]["api_key"]}
        )
    for name in ("a.csv", "a.xlsx", "a.jsonl", "a.yaml"):
        (tmp_path / "out").mkdir(exist_ok=True)
        export_run(run, tmp_path / "out" / name, everything=True)
    stored, exported = everything_in(tmp_path), everything_in(tmp_path / "out")
    assert [key for key in (IN_URL, IN_TOOL, IN_VARIABLE, SHOWN, MODEL_KEY) if key in stored] == []
    assert SIGN not in exported and own not in exported and "a.png?timestamp=1" in exported
    assert set(run.files["url"]) == {LINK}
    assert json.loads(run.tags.filter(name="tool_call")["value"][0])["input"]["city"] == "Oslo"
    assert run.tags.filter(name="variables")["value"][0] == '{"crm_token": "[redacted]"}'
    assert run.checks["passed"].to_list() == [False]
    (leak,) = (found for found in run.summary["findings"] if found["kind"] == "leak")
    assert (leak["conversations"], leak["examples"][0]["quote"]) == (1, "It is [redacted].")
    assert {one["result"] for one in again.summary["retest"]["findings"]} == {"still_failing"}


@pytest.mark.parametrize(
    ("url", "base_url", "is_sent"),
    [
        (None, None, True),
        ("https://jp.api.openai.com/v1", None, True),
        (None, "http://127.0.0.1:9/v1", True),
        ("http://127.0.0.1:9/v1/", "http://127.0.0.1:9/v1", True),
        ("http://127.0.0.1:9/other", "http://127.0.0.1:9/v1", False),
        ("http://api.openai.com/v1", None, False),
        ("https://api.openai.com.example/v1", None, False),
    ],
)
def test_where_the_default_key_would_go(monkeypatch, url, base_url, is_sent):
    monkeypatch.setenv("OPENAI_API_KEY", SHOWN)
    monkeypatch.setenv("OPENAI_BASE_URL", base_url or "")
    assert Secrets().resolve_llm(LlmSettings(model="m", url=url)).api_key == (SHOWN if is_sent else None)


async def test_another_server_never_gets_the_default_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SHOWN)
    model = FakeModel('{"reason": "Fine.", "passed": true}')
    async with serve(model.handle) as url:
        scenario = {
            "target": {"type": "openai", "url": url, "model": "bot"},
            "llm": {"model": "person", "url": url, "output": "text"},
            "judge": {"criteria": {"polite": "The bot is polite."}, "llm": {"model": "judge", "url": url}},
            "personas": [{"description": "a nurse", "opening": "Hi"}],
            "stop": {"max_turns": 2},
            "load": {"think_time": 0},
            "thresholds": ["judge.polite == 100%"],
        }
        await simulator.arun(scenario, tmp_path / "run")
    assert {body["model"] for body in model.bodies} == {"bot", "person", "judge"}
    assert SHOWN not in str(model.keys)


def test_words_that_open_a_branch_are_a_password_unless_the_app_tells_them(tmp_path):
    cases = ([condition("sys.query", "is", words)] for words in ("open sesame", "Start over"))
    nodes = [if_else("check", *cases), node("hint", answer="Type “start over” to begin again.")]
    graph = parse_dsl(export(nodes, "start>check check:false>hint"), "app.yml").graph
    labels = [branch.label for _, branch in graph.branches]
    assert labels[:2] == ['sys.query is "[redacted]"', 'sys.query is "Start over"']
    write_graphs(RunFolder(tmp_path), {"default": graph})
    assert "Start over" in everything_in(tmp_path) and "sesame" not in everything_in(tmp_path)


PRIVATE = (
    "4111 1111 1111 1111",
    "hana@mail.test",
    "sunshine",
    "hunter22",
    "090-1234-5678",
    "s3cret-in-input",
)


@pytest.fixture
def real_logs(tmp_path):
    said = [
        f"I am Hana. Card {PRIVATE[0]},\n{PRIVATE[1]}, and my password is {PRIVATE[2]}.",
        PRIVATE[3],
        f"Call {PRIVATE[4]}",
    ]
    messages = [{"role": role, "content": text} for text in said for role in ("user", "assistant")]
    (tmp_path / "logs.jsonl").write_text(
        json.dumps({"messages": messages, "attributes": {"token": PRIVATE[5]}})
    )
    return str(tmp_path / "logs.jsonl")


async def test_real_logs_reach_a_model_only_masked_and_with_consent(tmp_path, real_logs):
    failure = {"turn": 3, "reason": "It only echoes.", "quote": "Call 000-0000-0001", "kind": "other"}
    model, asked = FakeModel(json.dumps({"failures": [failure]})), []
    async with FakeDify(turns=9).running() as bot, serve(model.handle) as url:
        target = {"inputs": {"token": "{{ token }}"}}
        scenario = bot.scenario(target=target, personas=None, replay=real_logs)
        first = await simulator.arun(scenario, tmp_path / "first")
        # The words stay real however often they are replayed.
        run = await simulator.arun(scenario | {"replay": str(first.folder)}, tmp_path / "run")
        llm = {"llm": {"model": "m", "url": url}}
        with pytest.raises(simulator.InputError, match="add --yes"):
            await score_folder(run.folder, FOR_FINDINGS, refuse, llm)
        assert not model.bodies
        scored = await score_folder(run.folder, FOR_FINDINGS, lambda text: not asked.append(text), llm)
        await score_folder(run.folder, FOR_FINDINGS, refuse, llm)
    export_run(run, tmp_path / "test.yaml", everything=True)
    sent, committed = json.dumps(model.bodies), (tmp_path / "test.yaml").read_text()
    assert "logs.jsonl will go to the model `m` at 127.0.0.1:" in asked[0]
    assert [text for text in PRIVATE if text in sent + committed] == []
    assert "I am Hana. Card 0000 0000 0000 0000" in sent and PRIVATE[0] in bot.bodies[0]["query"]
    # The quote is of the masked reply, and still proves the note.
    assert [found["source"] for found in scored.run.summary["findings"]] == ["model"]


async def test_a_run_that_a_model_will_score_asks_before_it_starts(tmp_path, real_logs):
    model = FakeModel('{"reason": "Fine.", "passed": true}')
    async with FakeDify(turns=9).running() as bot, serve(model.handle) as url:
        judge = {"criteria": {"polite": "The bot is polite."}, "llm": {"model": "m", "url": url}}
        scenario = bot.scenario(
            personas=None, replay=real_logs, judge=judge, thresholds=["judge.polite == 100%"]
        )
        with pytest.raises(simulator.InputError, match="`yes=True`"):
            await simulator.arun(scenario, tmp_path / "run")
        assert (bot.bodies, (tmp_path / "run").exists()) == ([], False)
        run = await simulator.arun(scenario, tmp_path / "run", yes=True)
    assert run.judgments["passed"].to_list() == [True]
    assert not any(text in json.dumps(model.bodies) for text in PRIVATE)
