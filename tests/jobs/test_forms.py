"""Forms from the scenario to the report, with the practice expense app."""

import json

import pytest

from simulator.errors import InputError
from simulator.jobs.aiming import aim_at_app
from simulator.jobs.run import run_scenario
from simulator.jobs.scripts import scripts_of
from simulator.personas.replay import read_replay
from simulator.practice.dsl import write_dsl
from simulator.practice.expense.app import expense_dsl
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.web.setup.persona_rows import persona_of, row_of
from tests.support.models import FakeModel
from tests.support.servers import serve


@pytest.fixture
async def target(tmp_path):
    write_dsl(dsl := tmp_path / "expense.yml", expense_dsl("en"))
    async with serving(BotSettings(app="expense", latency=0, chunk_delay=0)) as url:
        yield {"url": url, "api_key": "app-practice", "dsl": str(dsl)}


async def test_aimed_scripts_take_every_action_and_can_be_run_again(target, tmp_path):
    aiming = await aim_at_app(tmp_path / "expense.yml", None)
    assert [missed.obstacle for missed in aiming.aims.missed] == ["timeout", "timeout"]
    personas = aiming.people.scripted(aiming.aims.aims, [])
    run = await run_scenario(
        {"target": target, "personas": personas, "load": {"think_time": 0}}, tmp_path / "run"
    )
    found = run.summary["coverage"]["targets"]["default"]
    assert (found["nodes"], {branch["branch"] for branch in found["unreached_branches"]}) == (
        1,
        {"__timeout"},
    )
    assert set(run.conversations["termination"]) == {"script_end"}
    # That its forms came is no evidence about a bot's answers.
    assert run.summary["verdict"]["targets"]["default"]["answers"]["level"] == "unchecked"
    assert not run.summary["findings"]

    scripts, _ = scripts_of(run, {(number, "default") for number in range(len(personas))})
    written = sorted(json.dumps(persona["script"]) for persona in personas)
    assert sorted(json.dumps(script.as_persona()["script"]) for script in scripts) == written
    replayed = (spec.model_dump(exclude_defaults=True)["script"] for spec in read_replay(run.folder))
    assert sorted(map(json.dumps, replayed)) == written


async def test_each_action_is_taken_though_the_model_always_agrees(target, tmp_path):
    def agree(body):
        if '"buttons"' not in (request := body["messages"][-1]["content"]):
            return "A taxi home, 24 dollars."
        first = next(iter(json.loads(request)["form"]["buttons"]))
        return json.dumps({"inputs": {"kind": "no such option", "comment": "Fine."}, "action": first})

    async with serve(FakeModel(agree).handle) as url:
        scenario = {
            "target": target,
            "personas": [{"description": "Took a taxi."}],
            "llm": {"model": "fake", "url": url, "output": "text"},
            "stop": {"max_turns": 1},
            "load": {"conversations": 18, "concurrency": 18, "think_time": 0},
        }
        run = await run_scenario(scenario, tmp_path / "run")
    taken = {
        b["branch"]: b["requests"] for b in run.summary["coverage"]["targets"]["default"]["taken_branches"]
    }
    assert (taken["submit"], taken["cancel"], taken["approve"] + taken["reject"]) == (15, 3, 15)
    assert "The claim is approved. Comment: Fine." in run.turns["bot_message"]
    # Each call to the model used 40 tokens.
    assert run.conversations["persona_tokens"].sum() == 40 * len(run.turns)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (
            ["hi", {"form": "aprove"}],
            "no form with the action `aprove`. It has: submit, cancel, approve, reject",
        ),
        ([{"form": "submit"}], "needs a message before it"),
        (["hi", {"form": "submit", "say": "yes"}], "has both `say` and `form`"),
    ],
)
async def test_a_wrong_form_step_is_refused_before_the_run(target, tmp_path, script, said):
    with pytest.raises(InputError, match=said):
        await run_scenario({"target": target, "personas": [{"script": script}]}, tmp_path / "run")


def test_the_web_app_writes_a_form_step_as_one_line():
    row = row_of({"script": ["hi", {"form": {"action": "approve", "inputs": {"comment": "ok"}}}]})
    assert row.script == "hi\nform: approve | comment=ok"
    row.script = "hi\nform: reject | comment=a=b"
    assert persona_of(row)["script"][1] == {"form": {"action": "reject", "inputs": {"comment": "a=b"}}}
