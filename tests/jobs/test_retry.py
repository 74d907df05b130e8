"""`resume --retry`, and what a resume does about judging."""

import asyncio
import json
import shutil

import pytest
from aiohttp import web

import simulator
from simulator.analysis.compare.result import compare_runs
from simulator.core.asking import agree
from simulator.core.records import Check, File, Node, Tag
from simulator.errors import BotError, InputError
from simulator.jobs.export import export_folder
from simulator.jobs.judge.scoring import BY_CRITERIA, score_folder
from simulator.store.journal import JournalIndex
from simulator.store.restore import restore_journal
from simulator.store.schema import SCHEMAS
from simulator.store.tables import write_tables
from tests.jobs.test_budget import codes
from tests.support.commands import doppelsim, started, until, write_scenario
from tests.support.dify import FakeDify
from tests.support.models import FakeModel
from tests.support.runs import conversation, stored_run, turn
from tests.support.servers import serve
from tests.support.simulation import SleepingBot

PASS = json.dumps({"reason": "fine", "passed": True})


def failing(cause_of, at_turn=1):
    """`cause_of` gives the failure for a conversation's number, or None."""

    def answer(person, number, reply):
        if number == at_turn and (cause := cause_of(person.number)):
            raise BotError("no", cause)
        reply.add(f"reply {number}")

    return SleepingBot(0.002, answer)


def scenario(load=None, **keys):
    load = {"think_time": 0, **(load or {"conversations": 12})}
    return {"personas": [{"script": ["a", "b"]}], "load": load, **keys}


def endings(run):
    return run.conversations["termination"].to_list()


async def test_a_resume_does_not_hide_that_the_bot_had_stalled(tmp_path):
    keys = scenario({"conversations": 3, "duration": 0.2, "grace": 0.6})
    await simulator.arun(keys, tmp_path / "run", target=SleepingBot(60))
    for _ in range(2):
        run = await simulator.aresume(tmp_path / "run", target=SleepingBot(0))
        said = [item["message"] for item in run.summary["warnings"] if item["code"] == "retried"]
        assert endings(run) == ["script_end"] * 3 and "requests (3) were cancelled" in said[0]


def test_a_restored_journal_gives_the_same_tables(tmp_path):
    details = {
        "nodes": [Node("n", "題", "llm", "succeeded", 0.1 + 0.2), Node(None, None, None, None, None)],
        "tags": [Tag(name="branch", value="z", node_id="n"), Tag(name="citation", value='{"a":"\u2028\n"}')],
        "files": [File(direction="sent", name="a.png", bytes=3)],
        "checks": [Check(check="contains", passed=False), Check(check="node", passed=None)],
    }
    requests = [turn(error="rate_limited"), turn(attempt=2, bot_cost=1e-7, **details), turn(2, at=1.000001)]
    rows = [
        conversation(n, requests, target=t, tags=[Tag(name="a", value=t)]) for n in (0, 1, 5) for t in "ba"
    ]
    # More turns than one batch holds.
    rows += [conversation(n, [turn(k) for k in range(1, 51)], target="a") for n in range(7, 97)]
    run = stored_run(tmp_path / "run", [*rows, conversation(6, [], target="b", termination="dropped")])
    before = {name: run.scan(name).collect() for name in SCHEMAS}
    restore_journal(run)
    write_tables(run.paths, "run", JournalIndex(run.paths.journal, run.manifest.targets).lines())
    assert len(before["tags"]) == 18
    for name, table in before.items():
        assert run.scan(name).collect().equals(table), name


async def test_retries_add_up_by_cause_and_show_everywhere(tmp_path):
    causes = {1: "timeout", 2: "http_error", 3: "timeout"}
    first = await simulator.arun(scenario(), tmp_path / "run", target=failing(causes.get))
    other = simulator.load(shutil.copytree(first.folder, tmp_path / "other"))
    with pytest.raises(InputError, match="Did you mean `timeout`"):
        await simulator.aresume(first.folder, retry=["timeuot"])
    bot = failing({3: "timeout"}.get)
    run = await simulator.aresume(first.folder, retry="timeout", target=bot)
    assert ({number for _, number, _ in bot.sent}, run.summary["retried"]) == ({1, 3}, {"timeout": 2})
    run = await simulator.aresume(first.folder, retry=["failed"], target=failing({}.get))
    assert (endings(run), run.summary["retried"]) == (["script_end"] * 12, {"timeout": 3, "http_error": 1})
    assert run.conversations["segment"].to_list() == [0, 1, 2, 2] + [0] * 8
    again = await simulator.aresume(first.folder, retry=["failed"])
    assert (again.summary["retried"], len(again.manifest.segments)) == (run.summary["retried"], 3)
    assert "3 × timeout, 1 × http_error" in run.paths.report_file.read_text()
    assert "retried" in [item.code for item in compare_runs(other, run).warnings]
    assert (codes(run).count("retried"), run.paths.journal.exists()) == (1, False)


@pytest.mark.parametrize(
    "load",
    [
        {"duration": 0.3, "concurrency": 4, "think_time": 0.05, "warm_up": 0.1},
        {"duration": 0.3, "arrival_rate": 100},
        {"conversations": 9, "order": "alternate", "block": 2},
    ],
)
async def test_a_retry_holds_the_failed_ones_and_nothing_else(tmp_path, load):
    def every_third(number):
        return "bot_error" if number % 3 == 0 else None

    bots = {"a": failing({}.get), "b": failing(every_third)}
    before = (await simulator.arun(scenario(load), tmp_path / "run", target=bots)).conversations
    failed = before.filter(termination="bot_error")
    bots = {"a": failing({}.get), "b": failing({}.get)}
    run = await simulator.aresume(tmp_path / "run", retry=["bot_error"], target=bots)
    assert (bots["a"].sent, {number for _, number, _ in bots["b"].sent}) == ([], set(failed["conversation"]))
    assert endings(run) == ["script_end"] * len(before)
    assert run.summary["retried"] == {"bot_error": len(failed)}
    assert (run.conversations["measured"] >= before["measured"]).all()


async def test_an_interrupted_retry_keeps_the_failures_and_a_plain_resume_goes_on(tmp_path):
    folder = tmp_path / "run"
    await simulator.arun(scenario(), folder, target=failing(lambda n: "timeout" if n else None))
    slow = SleepingBot(600)
    retrying = asyncio.create_task(simulator.aresume(folder, retry=["failed"], target=slow))
    await until(lambda: len(slow.sent) == 10)
    retrying.cancel()
    await asyncio.wait([retrying])
    run = simulator.load(folder)
    assert (run.status, endings(run).count("timeout"), run.summary["retried"]) == ("interrupted", 11, {})
    run = await simulator.aresume(folder, target=failing({}.get))
    assert (set(endings(run)), run.summary["retried"], run.manifest.retry) == (
        {"script_end"},
        {"timeout": 11},
        None,
    )


async def test_the_printed_command_mends_an_outage_even_if_it_is_killed(tmp_path):
    state, folder = {"down": range(9, 24), "hang_from": 10**6}, tmp_path / "my run"

    async def interfere(request, body):
        await asyncio.sleep(600 if len(bot.bodies) > state["hang_from"] else 0)
        return web.Response(status=502) if len(bot.bodies) in state["down"] else None

    async with FakeDify(turns=1, interfere=interfere).running() as bot:
        file = write_scenario(
            tmp_path, bot.scenario({"conversations": 30, "concurrency": 1, "outage_wait": 0})
        )
        result = await doppelsim("run", file, "--out", folder)
        assert f"doppelsim resume '{folder}' --retry lost" in result.out
        state["hang_from"] = 36
        async with started("resume", folder, "--retry", "lost"):
            await until(lambda: len(bot.bodies) == 37)
        run = simulator.load(folder)
        assert (endings(run).count("http_error"), run.summary["retried"]) == (9, {"http_error": 6})
        state["hang_from"] = 10**6
        result = await doppelsim("resume", folder, "--workers", 2, "--set", "load.concurrency=2")
    run = simulator.load(folder)
    assert (endings(run), len(bot.bodies)) == (["stop_phrase"] * 30, 46)
    assert ("15 × http_error" in result.out, "bot_down" in codes(run)) == (True, False)
    assert "killed" in result.err


async def test_a_replaced_conversation_is_judged_afresh(tmp_path):
    model = FakeModel(lambda body: json.dumps({"passed": "reply 2" in body["messages"][1]["content"]}))
    async with serve(model.handle) as url:
        data = scenario(judge={"criteria": {"whole": "It ends."}, "llm": {"model": "m", "url": url}})
        await simulator.arun(data, tmp_path / "run", target=failing({4: "timeout"}.get, at_turn=2))
        assert (await score_folder(tmp_path / "run", BY_CRITERIA, agree)).run.judgments["passed"].sum() == 11
        run = await simulator.aresume(tmp_path / "run", retry=["timeout"], target=failing({}.get))
    assert (run.judgments["passed"].to_list(), len(model.bodies)) == ([True] * 12, 13)


@pytest.mark.parametrize("command", ["run", "judge"])
async def test_a_resume_finishes_judging_that_a_kill_cut_short(tmp_path, command):
    model, folder = FakeModel(*[PASS] * 3, lambda _: asyncio.sleep(600), PASS), tmp_path / "run"
    async with FakeDify(turns=1).running() as bot, serve(model.handle) as url:
        llm, judge = {"model": "m", "url": url, "concurrency": 1}, {"criteria": {"kind": "It is kind."}}
        own = {"judge": judge, "thresholds": ["judge.kind > 90%"]} if command == "run" else {}
        file = write_scenario(tmp_path, bot.scenario({"conversations": 8}, llm=llm, **own))
        arguments = ("run", file, "--out", folder)
        if command == "judge":
            await doppelsim(*arguments)
            arguments = ("judge", folder, "--set", "judge.criteria.kind=Kind.", "--set", "llm.model=other")
        async with started(*arguments):
            await until(lambda: len(model.bodies) == 4)
        for _ in range(2):
            run = await simulator.aresume(folder)
            assert (run.exit_code, run.judgments["passed"].to_list(), len(model.bodies)) == (0, [True] * 8, 9)
    assert {body["model"] for body in model.bodies} == {"m" if command == "run" else "other"}
    assert (len(bot.bodies), run.manifest.judge_spent.calls, "cost_incomplete" in codes(run)) == (8, 8, True)


async def test_workers_wait_for_the_bot_and_a_resume_finishes_once_it_is_back(tmp_path):
    state, folder = {"down_from": 20}, tmp_path / "run"

    async def interfere(request, body):
        return web.Response(status=503) if len(bot.bodies) > state["down_from"] else None

    async with FakeDify(turns=2, delay=0.02, interfere=interfere).running() as bot:
        load = {"conversations": 60, "concurrency": 4, "outage_wait": "1.5s"}
        file = write_scenario(tmp_path, bot.scenario(load))
        result = await doppelsim("run", file, "--out", folder, "--workers", 2)
        assert (result.code, "The bot is down. The run waits" in result.err) == (3, True)
        assert "still down after 2 s" in result.out and f"doppelsim resume {folder}" in result.out
        assert 0 < endings(simulator.load(folder)).count("http_error") <= 8
        state["down_from"] = 10**6
        await doppelsim("resume", folder, "--retry", "lost")
    assert endings(simulator.load(folder)) == ["stop_phrase"] * 60


async def test_what_export_leaves_out_is_held_again_until_every_log_is_usable(tmp_path):
    def bot(spoiled):
        def answer(person, number, reply):
            if person.number == 1 and spoiled:
                raise BotError("no", "empty_reply")
            reply.add(f"reply {person.number} {number}")
            if person.number == 2 and spoiled:
                reply.tags.append(Tag(name="finish_reason", value="length"))

        return SleepingBot(0, answer)

    run = await simulator.arun(scenario(), tmp_path / "run", target=bot(spoiled=True))
    result = await doppelsim("export", run.folder, "--out", tmp_path / "logs.jsonl")
    assert f"the 2 that `export` leaves out: doppelsim resume {run.folder} --retry unusable" in result.out
    run = await simulator.aresume(run.folder, retry="unusable", target=bot(spoiled=False))
    assert run.conversations["segment"].to_list() == [0, 1, 1] + [0] * 9
    assert (await export_folder(run.folder, tmp_path / "all.jsonl")).conversations == 12
    assert run.summary["verdict"]["level"] == "unclear"
