"""The commands that a new user runs, and those that only read."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from typer.testing import CliRunner

import simulator
from simulator.cli.commands import app
from simulator.jobs.init import init_scenario
from simulator.practice.variables import BOT, KEYS, MODEL
from simulator.runner.setup import prepare
from simulator.runner.targets import preflight
from simulator.scenario.files.documents import read_document
from simulator.store.schema import SCHEMAS
from tests.support.commands import doppelsim, ended, started
from tests.support.dify import KEY, FakeDify
from tests.support.runs import conversation, stored_run, turn

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1"


async def test_the_demo_runs_300_conversations_among_several_personas(tmp_path):
    result = await doppelsim("demo", "--lang", "ja", cwd=tmp_path, env={"HTTP_PROXY": "http://127.0.0.1:9"})
    (folder,) = (tmp_path / "reports").iterdir()
    run = simulator.load(folder)
    assert (result.code, len(run.conversations), run.conversations["fault"].count()) == (0, 300, 0)
    assert run.conversations["persona"].n_unique() >= 5
    assert run.turns["bot_message"].str.contains("ほなまたな！").sum() == 270
    assert "回答の内容は未確認です" in result.out.splitlines()[0] and run.verdict["level"] == "unchecked"
    assert len(result.out.splitlines()) <= 26 and "\x1b" not in result.out + result.err
    assert re.search(r"完了 300/300 +会話中 0 .* 件/秒 +p95 .* エラー 0", result.err)


async def test_the_bot_serves_until_it_is_interrupted():
    async with started("bot", "--port", 0, "--lang", "ja") as process:
        url = re.search(r"http://\S+", (await process.stdout.readline()).decode())[0]
        scenario = {"target": {"url": url, "api_key": "any"}, "personas": [{"script": ["hi"]}]}
        assert "まいど" in (await preflight(prepare(scenario)))["default"].greeting
        process.send_signal(signal.SIGINT)
        assert (await ended(process)).code == 130


async def test_retest_and_personas_start_the_practice_bots_that_a_scenario_names(tmp_path):
    quick = json.dumps({"latency": 0, "chunk_delay": 0, "bugs": ["template=100%"]})
    scenario = {
        "target": {"url": BOT, "api_key": KEYS["support"], "headers": {"X-Practice-Settings": quick}},
        "llm": {"url": MODEL, "model": "stand-in"},
        "personas": [{"script": ["Where is my parcel?"]}],
    }
    (tmp_path / "s.json").write_text(json.dumps(scenario))
    await doppelsim("run", "s.json", "--out", "run", cwd=tmp_path)
    retested = await doppelsim("retest", "run", cwd=tmp_path)
    assert (retested.code, "1 still failing" in retested.out) == (1, True)
    asked = ("Shoppers", "--count", 2, "--scenario", "s.json", "--out", "people.yaml")
    assert (await doppelsim("personas", *asked, cwd=tmp_path)).code == 0


def test_help_loads_nothing_heavy():
    code = "import sys, simulator.cli.commands; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"polars", "aiohttp", "pydantic", "openai", "numpy", "rich"} & set(loaded)


@pytest.mark.parametrize("command", [command.callback.__name__ for command in app.registered_commands])
def test_each_commands_help_has_an_example(command):
    assert re.search(
        rf"Examples?:\s+doppelsim {command}", CliRunner().invoke(app, [command, "--help"]).output
    )


def test_the_shell_completes_commands():
    asked = {"_DOPPELSIM_COMPLETE": "complete_bash", "COMP_WORDS": "doppelsim re", "COMP_CWORD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "simulator"], env=asked, capture_output=True, text=True, check=True
    )
    assert sorted(done.stdout.split()) == ["report", "resume", "retest"]


@pytest.mark.parametrize("mode", ["chat", "workflow"])
async def test_init_writes_a_scenario_that_fits_the_app(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("DIFY_API_KEY", KEY)
    form = [
        {"text-input": {"variable": "nickname", "required": True}},
        {"select": {"variable": "plan", "required": True, "options": ["no", "x: #1\n"]}},
        {"paragraph": {"variable": "question", "required": True}},
    ]
    parameters = {"user_input_form": form, "suggested_questions": ['はじめる "now"\u2028😀', "{{ odd }}"]}
    file = tmp_path / "new" / "scenario.yaml"
    async with FakeDify(parameters=parameters, info={"name": "a: b\n# c", "mode": mode}).running() as bot:
        await init_scenario(file, bot.url)
        await preflight(setup := prepare(file))
    target = setup.scenario.target
    assert (
        setup.scenario.name,
        setup.plan().person(0).fill(target.inputs["plan"]) in form[1]["select"]["options"],
        target.single_turn,
    ) == (
        "a: b\n# c",
        True,
        mode == "workflow",
    )
    assert (target.query_input == "question") == (mode == "workflow")
    assert setup.personas[0].script[0][0] == parameters["suggested_questions"][0]
    assert KEY not in file.read_text("utf-8")
    jsonschema.validate(
        read_document(file), json.loads((file.parent / "scenario.schema.json").read_text("utf-8"))
    )


async def test_init_without_a_url_is_valid_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("DIFY_API_KEY", KEY)
    await init_scenario(tmp_path / "s.yaml", None)
    assert prepare(tmp_path / "s.yaml").plan().conversations == 25
    with pytest.raises(simulator.InputError, match="already exists"):
        await init_scenario(tmp_path / "s.yaml", None)


@pytest.mark.parametrize(
    ("flags", "numbers"),
    [
        ([], list(range(10))),
        (["--cause", "timeout"], [3]),
        (["--persona", "odd", "--limit", "2"], [1, 3]),
        (["--number", "11", "--number", "2"], [2, 11]),
        (["--slowest", "2", "--persona", "even"], [10, 8]),
    ],
)
def test_show_filters(tmp_path, flags, numbers):
    rows = [
        conversation(
            n,
            [turn(latency_ms=float(n), error="timeout" if n == 3 else None)],
            persona=["even", "odd"][n % 2],
        )
        for n in range(12)
    ]
    output = CliRunner().invoke(app, ["show", str(stored_run(tmp_path / "run", rows).folder), *flags]).output
    assert list(map(int, re.findall(r"^#(\d+)", output, re.M))) == numbers


def test_a_folder_of_format_1_opens_whole(tmp_path):
    run = simulator.load(shutil.copytree(FORMAT_1, tmp_path / "run"))
    stored = run.summary["targets"]["default"]
    assert run.conversations["termination"].to_list() == ["stop_phrase"] * 2 + ["budget"]
    assert run.turns["bot_message"][4].endswith("ほなまたな！") and len(run.nodes) > len(run.turns) > 10
    assert all(set(SCHEMAS[name]) >= set(getattr(run, name).columns) for name in SCHEMAS)
    assert [(table.height, table.columns[0]) for table in (run.tags, run.files, run.checks)] == [
        (0, "run")
    ] * 3

    # From the journal alone, as after a kill.
    run.paths.table_file("turns").unlink()
    again = simulator.load(run.folder).summary["targets"]["default"]
    assert all(
        again[name] == pytest.approx(stored[name]) for name in ("requests", "latency_ms", "termination")
    )


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 2, "layout": "unknown"}')
    with pytest.raises(simulator.InputError, match=r"format version 2.*Upgrade"):
        simulator.load(tmp_path)
