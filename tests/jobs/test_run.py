"""Whole runs against a server on a socket."""

import asyncio
import json
import time

import polars as pl
import pytest
from aiohttp import web

import simulator
from simulator.runner.setup import prepare
from simulator.store.schema import SCHEMAS
from tests.support.commands import doppelsim, until, write_scenario
from tests.support.dify import CLOSING, KEY, FakeDify, frame, streaming
from tests.support.servers import completion, serve
from tests.support.turns import rows_of

AWKWARD = [
    'a "quoted" word',
    "two\nlines",
    "back\\slash \\u3042",
    "絵文字😀👨‍👩‍👧",
    "\u2028'); --",
    "[red]x[/] \x1b[2J",
]


async def test_300_conversations_of_12_turns_at_150_at_once(tmp_path):
    full = asyncio.Event()

    async def wait_until_full(request, body):
        if bot.active == 150:
            full.set()
        await full.wait()

    async with FakeDify(turns=12, interfere=wait_until_full).running() as bot:
        scenario = bot.scenario(
            {"conversations": 300, "concurrency": 150}, personas=[{"script": AWKWARD * 3}]
        )
        run = await simulator.arun(scenario, tmp_path / "run")
    assert (bot.peak_active, bot.peak_live) == (150, 150)
    assert list(bot.by_user.values()) == [AWKWARD * 2] * 300
    assert run.conversations.select("conversation", "termination", "turns").rows() == [
        (number, "stop_phrase", 12) for number in range(300)
    ]
    replies = [f"{turn}: {line}{CLOSING * (turn == 12)}" for turn, line in enumerate(AWKWARD * 2, 1)]
    assert run.turns["bot_message"].to_list() == replies * 300
    assert (run.exit_code, run.summary["targets"]["default"]["bot_tokens"]) == (0, 3600 * 60)
    assert [getattr(run, name).schema for name in SCHEMAS] == list(SCHEMAS.values())
    assert sorted(file.name for file in run.folder.glob("[!.]*")) == [
        *(
            "checks.parquet",
            "conversations.parquet",
            "files.parquet",
            "nodes.parquet",
            "report.html",
            "run.json",
            "sentences.json",
            "summary.json",
            "tags.parquet",
            "turns.parquet",
        )
    ]
    shown = await doppelsim("show", run.folder, "--number", 7, env={"FORCE_COLOR": "1"})
    assert r"[red]x[/] \x1b[2J" in shown.out and "\x1b[2J" not in shown.out


async def test_a_server_never_sees_more_than_the_rate_limit_allows():
    async with FakeDify(turns=1).running() as bot:
        began = time.monotonic()
        await rows_of(bot.scenario({"conversations": 150, "concurrency": 150, "rate_limit": "100/s"}))
    # By the server's clock. A busy machine can delay an arrival, but cannot make it early.
    arrivals = [moment - began for moment in bot.times]
    assert len(arrivals) == 150
    assert all(seconds >= place * 0.01 - 0.003 for place, seconds in enumerate(arrivals))


async def test_the_one_line_form_has_a_model_play_each_persona_once_a_turn(tmp_path):
    prompts = []

    async def model(request):
        prompts.append((await request.json())["messages"])
        return completion(
            f"I am {'a nurse' if 'nurse' in prompts[-1][0]['content'] else 'a pilot'}, {len(prompts)}."
        )

    async with (
        FakeDify(parameters={"opening_statement": "Welcome!"}).running() as bot,
        serve(model) as model_url,
    ):
        ended = await doppelsim(
            *(
                "run",
                "--url",
                bot.url,
                "--persona",
                "A nurse: tired",
                "--persona",
                "A pilot",
                "--until",
                CLOSING,
            ),
            *("--model", "m", "-n", 4, "-c", 4, "--set", "load.think_time=0"),
            env={"OPENAI_BASE_URL": model_url},
            cwd=tmp_path,
        )
    (folder,) = (tmp_path / "reports").iterdir()
    run = simulator.load(folder)
    assert (ended.code, len(prompts)) == (0, 12)
    assert "think_time" in ended.err and "(stop_phrase): 4 (100%)" in ended.out
    assert run.conversations.select("persona", "greeting", "persona_tokens").rows() == [
        (name, "Welcome!", 120) for name in ("A nurse: tired", "A pilot") * 2
    ]
    for text in map(json.dumps, prompts):
        assert "Welcome!" in text and ("a nurse," in text) + ("a pilot," in text) <= 1


@pytest.mark.parametrize(
    ("thresholds", "broken", "code"),
    [
        (["error_rate < 1%"], False, 0),
        (["turns.mean > 5", "queue_ms.p95 < 1s"], False, 1),
        (["queue_ms.p95 < 1s"], False, 3),
        ([], True, 1),
    ],
)
async def test_exit_codes(tmp_path, thresholds, broken, code):
    async def fail(request, body):
        return web.Response(status=502) if broken else None

    async with FakeDify(interfere=fail).running() as bot:
        ended = await doppelsim(
            "run", write_scenario(tmp_path, bot.scenario(thresholds=thresholds)), cwd=tmp_path
        )
    assert ended.code == code
    assert ("No reply came" in ended.out, "A proxy could not reach" in ended.out) == (broken, broken)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ("load.concurency=5", 2, "load.concurency: unknown key. Did you mean `concurrency`?"),
        ("target.api_key=${NO_SUCH_KEY}", 2, "NO_SUCH_KEY is not set"),
        ("personas=nobody.csv", 2, "nobody.csv"),
        ("target.api_key=app-wrong-0123456789", 3, "refused the key"),
    ],
)
async def test_a_bad_start_sends_no_message_and_leaves_no_folder(tmp_path, change, code, words):
    async with FakeDify().running() as bot:
        ended = await doppelsim(
            "run", write_scenario(tmp_path, bot.scenario()), "--set", change, "--out", tmp_path / "run"
        )
    assert (ended.code, ended.out, bot.bodies, (tmp_path / "run").exists()) == (code, "", [], False)
    assert words in ended.err


async def test_abort_when_stops_a_failing_run(tmp_path):
    async def fail_later(request, body):
        return web.Response(status=500) if len(bot.bodies) > 30 else None

    async with FakeDify(interfere=fail_later).running() as bot:
        run = await simulator.arun(
            bot.scenario({"duration": 100, "abort_when": "error_rate > 50%"}), tmp_path / "run"
        )
    assert (run.status, run.exit_code) == ("aborted", 3)
    assert run.summary["targets"]["default"]["error_rate"] > 0.5


async def test_cancelling_arun_writes_the_run_first(tmp_path):
    async with FakeDify(delay=60).running() as bot:
        task = asyncio.create_task(simulator.arun(bot.scenario({"conversations": 4}), tmp_path / "run"))
        await until(lambda: len(bot.bodies) == 4)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    turns = pl.read_parquet(tmp_path / "run" / "turns.parquet")
    assert (turns["error"].to_list(), simulator.load(tmp_path / "run").status) == (
        ["cancelled"] * 4,
        "interrupted",
    )


async def test_a_threshold_on_a_criterion_has_the_run_judged(tmp_path):
    async def judge(request):
        assert request.headers["Authorization"] == "Bearer sk-written-out"
        return completion('{"reason": "It was rude.", "passed": false}')

    async with FakeDify().running() as bot, serve(judge) as url:
        keys = {"judge": {"criteria": {"polite": "The bot is polite."}}, "thresholds": ["judge.polite > 90%"]}
        scenario = bot.scenario(llm={"model": "m", "url": url, "api_key": "sk-written-out"}, **keys)
        run = await simulator.arun(scenario, tmp_path / "run")
    assert (run.exit_code, run.judgments["passed"].to_list()) == (1, [False])


async def test_a_rate_of_few_judgments_is_no_pass(tmp_path):
    answers = iter(['{"reason": "It said "hi".", "passed": true}'])

    async def judge(request):
        assert request.query["api-version"] == "1"
        return completion(next(answers, "Hard to say."))

    async with FakeDify().running() as bot, serve(judge) as url:
        keys = {"judge": {"criteria": {"polite": "The bot is polite."}}, "thresholds": ["judge.polite > 90%"]}
        scenario = bot.scenario(
            {"conversations": 5}, llm={"model": "m", "url": f"{url}?api-version=1"}, **keys
        )
        run = await simulator.arun(scenario, tmp_path / "run")
    assert (run.exit_code, run.summary["thresholds"][0]["value"]) == (3, 1)
    assert run.judgments.filter("passed")["reason"].to_list() == ['It said "hi".']
    assert "unjudged" in [warning["code"] for warning in run.summary["warnings"]]


async def test_a_model_that_fails_every_conversation_fails_the_run(tmp_path):
    async def refuse(request):
        return web.json_response({"error": {"message": "Unsupported parameter."}}, status=400)

    async with FakeDify().running() as bot, serve(refuse) as url:
        personas = [{"description": "a nurse", "opening": "hi"}]
        scenario = bot.scenario(
            personas=personas, llm={"model": "m", "url": url}, thresholds=["error_rate < 1%"]
        )
        run = await simulator.arun(scenario, tmp_path / "run")
    assert run.exit_code == 3 and "refuses every request (HTTP 400: Unsupported" in run.summary["detail"]


def test_one_of_each_persona_is_another_plan_than_a_count_by_weight():
    personas = [{"script": ["a"], "weight": 3}, {"script": ["b"]}]
    scenario = {"target": {"url": "http://127.0.0.1:9/v1", "api_key": KEY}, "personas": personas}
    none, two, nine = (prepare(scenario, {"load.conversations": n}).plan_id for n in (None, 2, 9))
    assert none != two == nine


async def test_keys_reach_neither_disk_nor_screen_even_when_echoed(tmp_path):
    secrets = (KEY, "sk-model-0123456789", "gateway-token-value", "query-secret-value")
    everything = " ".join(secrets)

    async def echo(request, body):
        number = int(body["user"].rpartition("-")[2])
        if number == 0:
            return web.json_response({"code": "unknown", "message": "x" * 470 + everything}, status=500)
        node = frame("node_finished", data={"node_id": "n", "title": everything})
        answer = [frame("message", answer=part, message_id=KEY) for part in (everything[:9], everything[9:])]
        ending = (
            frame("error", message=everything) if number == 1 else frame("message_end", conversation_id=KEY)
        )
        return await streaming(node, *answer, ending)(request)

    async def model(request):
        text = await request.text()
        assert KEY not in text
        return (
            web.json_response({"error": {"message": everything}}, status=400)
            if "redacted" in text
            else completion("Hi.")
        )

    async with (
        FakeDify(interfere=echo, parameters={"opening_statement": "Hi"}).running() as bot,
        serve(model) as url,
    ):
        target = {"url": f"{bot.url}?token={secrets[3]}", "headers": {"X-Gateway-Token": secrets[2]}}
        scenario = bot.scenario(
            {"conversations": 3}, target, personas=["a nurse"], llm={"model": "m", "url": url}
        )
        (tmp_path / "scenario.json").write_text(json.dumps(scenario))
        ended = await doppelsim(
            "run", "scenario.json", "--out", "run", cwd=tmp_path, env={"OPENAI_API_KEY": secrets[1]}
        )
    run = simulator.load(tmp_path / "run")
    assert run.conversations["termination"].to_list() == ["http_error", "bot_error", "persona_error"]
    tables = [getattr(run, name).write_csv() for name in SCHEMAS]
    files = [file.read_text("utf-8", "ignore") for file in run.folder.rglob("*") if file.is_file()]
    assert not [secret for secret in secrets for text in (*ended[1:], *tables, *files) if secret[:10] in text]
    assert "--set target.url=... --set target.api_key=..." in ended.out
