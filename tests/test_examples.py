"""The scenarios, scripts and recipes that the docs point to."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest

import simulator
from simulator.jobs.init import scenario_schema
from simulator.practice.process import background_bot
from simulator.practice.settings import BotSettings
from simulator.scenario.files.documents import read_document
from tests.support.servers import completion, serve

ROOT = Path(__file__).parents[1]
SCENARIOS = sorted((ROOT / "scenarios").glob("*.yaml"))
SHORT = ["load.conversations=8", "load.think_time=0", "load.stages=", "load.arrival_rate=", "load.duration="]


@pytest.fixture(scope="module")
def bots():
    quick = {"latency": 0.001, "chunk_delay": 0}
    with (
        background_bot(BotSettings(**quick)) as english,
        background_bot(BotSettings("ja", **quick)) as japanese,
        background_bot(BotSettings(app="support", **quick)) as support,
        background_bot(BotSettings(app="photo", **quick)) as photo,
        background_bot(BotSettings(app="knowledge", **quick)) as knowledge,
        background_bot(BotSettings(app="expense", **quick)) as expense,
    ):
        yield {
            "en": english,
            "ja": japanese,
            "support": support,
            "photo": photo,
            "knowledge": knowledge,
            "expense": expense,
        }


@pytest.mark.parametrize("file", SCENARIOS, ids=lambda file: file.name)
async def test_a_scenario_reaches_the_closing_phrase(file, bots, tmp_path):
    async def model(request):
        return completion(f"Answer {len((await request.json())['messages'])}.")

    data = read_document(file)
    jsonschema.validate(json.loads(json.dumps(data)), scenario_schema())
    targets = {f"targets.{name}": target for name, target in data.get("targets", {}).items()}
    bot = bots.get(file.stem.partition("-")[0]) or bots[data.get("language", "en")]
    changes = [
        f"{key}.url={re.sub('^.*?/v1', bot, target['url'])}"
        for key, target in (targets or {"target": data["target"]}).items()
    ]
    async with serve(model) as url:
        if "llm" in data:
            changes += [f"llm.url={bot.replace('/v1', '/stand-in/v1') if 'topics' in data else url}"]
        # A plan is stored beside its scenario.
        file = shutil.copy(file, tmp_path) if "topics" in data else file
        run = await simulator.arun(file, tmp_path / "run", changes=changes + SHORT)
    ending = "script_end" if "stop" not in data else "stop_phrase"
    endings = run.conversations["termination"].replace({"persona_done": ending} if "topics" in data else {})
    assert endings.to_list() == [ending] * 8 * (len(targets) or 1)


@pytest.mark.parametrize(
    ("script", "count", "ending"),
    [("own_target", 20, ("stop_phrase", 2)), ("own_persona", 5, ("persona_gave_up", 3))],
)
def test_a_python_example(script, count, ending, bots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, bots["en"]])
    run = runpy.run_path(str(ROOT / "scenarios" / f"{script}.py"), run_name="__main__")["run"]
    assert run.conversations.select("termination", "turns").rows() == [ending] * count


def test_the_recipes(bots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        run = simulator.run(ROOT / "scenarios" / "stress.yaml", changes=[f"target.url={bots['en']}", *SHORT])
    made = {}
    for recipe in re.findall(
        r"```python\n(.*?)```", (ROOT / "reports" / "README.md").read_text("utf-8"), re.S
    ):
        exec(recipe, made)
    assert made["p95"] == run.summary["targets"]["default"]["latency_ms"]["p95"]
    assert made["endings"].rows() == [("newcomer", "stop_phrase", 2), ("regular", "stop_phrase", 6)]
    assert (made["by_age"]["age"].null_count(), len(made["history"])) == (0, 2)
    assert len(made["by_load"]) and "Write the reply" in made["nodes"]["title"]


def test_a_run_can_be_replayed_at_no_model_cost(bots, tmp_path):
    first = simulator.run(
        ROOT / "scenarios" / "stress.yaml", tmp_path / "a", changes=[f"target.url={bots['en']}", *SHORT]
    )
    target = {"url": bots["en"], "api_key": "app-practice"}
    again = simulator.run(
        {"target": target, "replay": first.folder, "load": {"think_time": 0}}, tmp_path / "b"
    )
    assert again.turns["user_message"].to_list() == first.turns["user_message"].to_list()


async def test_run_inside_an_event_loop_names_arun():
    with pytest.raises(simulator.InputError, match="arun"):
        simulator.run({})
