"""What a run does when no option says otherwise."""

import asyncio
import os
import sys

import pytest

import simulator
from simulator.errors import InputError
from simulator.runner.forecast import confirm_large_run
from simulator.runner.setup import prepare, taking_turns
from tests.support.commands import write_scenario
from tests.support.dify import KEY, FakeDify
from tests.support.simulation import SleepingBot, simulate

SLOW_PATTERN = r"^(a|aa)+\.$"


def prepared(load, urls=("http://127.0.0.1:9/v1",), **keys):
    targets = {f"v{number}": {"url": url, "api_key": KEY} for number, url in enumerate(urls)}
    return prepare({"targets": targets, "personas": [{"script": ["a", "b"]}], "load": load, **keys})


@pytest.mark.parametrize(
    ("other", "load", "order", "block"),
    [
        ("127.0.0.1:8", {"conversations": 120}, "alternate", 20),
        ("localhost:9", {"conversations": 9000}, "alternate", 50),
        ("127.0.0.1:9", {"conversations": 900, "concurrency": 200}, "alternate", 200),
        ("127.0.0.1:9", {"duration": 60}, "alternate", 10),
        ("127.0.0.1:9", {"conversations": 120, "block": 7}, "alternate", 7),
        ("127.0.0.1:9", {"order": "together"}, "together", 50),
        ("127.0.0.1:9", {"conversations": 9, "arrival_rate": 5}, "together", 50),
        ("bot.example", {"conversations": 120}, "together", 50),
    ],
)
def test_the_order_of_two_targets(other, load, order, block):
    chosen = taking_turns(prepared(load, ("http://127.0.0.1:9/v1", f"http://{other}/v1"))).scenario.load
    assert (chosen.order, chosen.block) == (order, block)


@pytest.mark.parametrize(("released", "at_once"), [(False, 1), (True, 2)])
async def test_targets_on_one_host_take_turns_and_a_run_resumes_as_it_began(tmp_path, released, at_once):
    users = []

    async def note(request, body):
        users.append({user.rpartition("-")[2] for user in bot.live})

    async with FakeDify(turns=1, delay=0.02, interfere=note).running() as bot:
        data = bot.scenario({"conversations": 8, "concurrency": 2}, budget={"tokens": 200})
        target = data.pop("target")
        data["targets"] = {"old": target, "new": target}
        run = await simulator.arun(data, tmp_path / "run")
        assert (run.status, max(map(len, users))) == ("budget", 1)
        if released:
            del run.manifest.scenario["load"]["order"], run.manifest.scenario["load"]["block"]
            run.paths.write_manifest(run.manifest)
        keys = [f"targets.{name}.api_key={KEY}" for name in data["targets"]]
        run = await simulator.aresume(run.folder, changes=[*keys, "budget.tokens=1000000"])
    assert (run.status, len(run.conversations), max(map(len, users))) == ("finished", 16, at_once)


@pytest.mark.parametrize(
    ("load", "keys", "asked"),
    [
        ({"conversations": 100_000_000}, {}, "100,000,000 conversations"),
        ({"duration": "1h", "concurrency": 700}, {}, "360,000 conversations"),
        ({"duration": "1h", "arrival_rate": 2}, {}, "14,400 messages"),
        ({"conversations": 300}, {}, None),
        ({"duration": "1h", "concurrency": 700, "rate_limit": 1}, {}, None),
        ({"conversations": 100_000_000}, {"budget": {"usd": 5}}, None),
    ],
)
def test_a_large_run_without_a_budget_is_asked_about(load, keys, asked):
    questions = []
    confirm_large_run(prepared(load, **keys), lambda question: questions.append(question) or True)
    assert [asked in question for question in questions] == [True] * bool(asked)


@pytest.mark.skipif(os.name != "posix", reason="It needs a pseudo-terminal.")
async def test_on_a_terminal_no_sends_nothing(tmp_path):
    ours, theirs = os.openpty()
    os.write(ours, b"n\n")
    async with FakeDify().running() as bot:
        command = ("-m", "simulator", "run", write_scenario(tmp_path, bot.scenario()), "-n", "100000000")
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            *command,
            stdin=theirs,
            stderr=theirs,
            cwd=tmp_path,
            env=os.environ | {"DIFY_API_KEY": KEY},
        )
        try:
            code = await asyncio.wait_for(process.wait(), 60)
        finally:
            if process.returncode is None:
                process.kill()
    shown = os.read(ours, 2**16).decode()
    os.close(ours), os.close(theirs)
    assert (code, bot.bodies, "Start it? [y/N]" in shown) == (2, [], True)
    assert not (tmp_path / "reports").exists()


def replying(text):
    return SleepingBot(answer=lambda person, turn, reply: reply.add(text))


def test_a_pattern_that_hangs_re_is_answered():
    pattern = r"^(\w+\s?)+\.$"
    script = [{"say": "hi", "expect": {"matches": pattern}}]
    bot = replying("Thank you for your question about our opening hours today!")
    (row,) = simulate(bot, {}, personas=[{"script": script}], stop={"patterns": [pattern]})
    assert (row.termination, row.requests[0].checks[0].passed) == ("script_end", False)


@pytest.mark.parametrize(
    "keys",
    [
        {"stop": {"patterns": [SLOW_PATTERN]}},
        {"personas": [{"script": [{"say": "hi", "expect": {"matches": SLOW_PATTERN}}]}]},
    ],
)
def test_a_slow_pattern_stops_the_run_and_is_named(keys):
    rows = simulate(replying("a" * 80 + "!."), {"conversations": 900, "concurrency": 300}, **keys)
    assert (rows[0].termination, SLOW_PATTERN in rows[0].detail) == ("simulator_error", True)
    assert len(rows) == 300


def test_a_repeat_that_would_fill_the_memory_is_refused():
    with pytest.raises(InputError, match="too many repeats"):
        prepared({}, stop={"patterns": ["a{100000000}"]})
