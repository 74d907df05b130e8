"""`init --dsl` and `personas --dsl`: what they write runs, and reaches what they say."""

import json
import re
import uuid
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import simulator
from simulator.errors import InputError
from simulator.jobs.init import init_scenario
from simulator.jobs.write_personas import PersonaRequest, write_persona_file
from simulator.practice.dsl import write_dsl
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.practice.support.dsl import support_dsl
from simulator.runner.setup import prepare
from simulator.views.aims import aim_lines
from tests.support.dify import KEY
from tests.support.exports import PLAN, condition, export, if_else, node
from tests.support.models import FakeModel
from tests.support.recorded_support import DSL
from tests.support.uploads import UploadingDify

SECRET = "hunter2hunter2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DIFY_API_KEY", KEY)
    monkeypatch.chdir(tmp_path)


def saved(data):
    Path("app.json").write_text(json.dumps(data))
    return Path("app.json")


async def run_of(file, out, **changes):
    return await simulator.arun(
        file,
        out,
        changes=["load.think_time=0", *(f"{key}={json.dumps(value)}" for key, value in changes.items())],
    )


def coverage(run):
    return run.summary["coverage"]["targets"]["default"]


def author(body):
    asked = body["messages"][1]["content"]
    if "axes" in body["messages"][0]["content"]:
        return json.dumps(
            {"axes": [{"name": name, "values": ["a", "b"]} for name in ("mood", "age", "Plan")]}
        )
    people = [
        {"number": int(number), "name": "Kim", "description": f"Is {uuid.uuid4()}", "goal": "Get help."}
        for number in re.findall(r"^(\d+)\. ", asked, re.MULTILINE)
    ]
    return json.dumps({"personas": people})


async def written_by(model, out, dsl, count=20, **keys):
    async with model.connected():
        request = PersonaRequest("", count, Path(out), model="fake", url=model.url, dsl=dsl, **keys)
        return await write_persona_file(request, lambda *_: None)


@pytest.mark.parametrize("lang", ["en", "ja"])
async def test_the_scenario_reaches_every_branch_of_the_practice_bot(lang):
    write_dsl(dsl := Path("support.yml"), support_dsl(lang))
    async with serving(BotSettings(lang, app="support", latency=0)) as url:
        draft = await init_scenario(Path("sub/all.yaml"), url, dsl)
        run = await run_of("sub/all.yaml", "run")
    assert (draft.language, coverage(run)["branches"], coverage(run)["nodes"]) == (lang, 1, 1)
    assert (len(run.conversations), run.summary["findings"]) == (32, [])
    again = await init_scenario(Path("rest.yaml"), None, dsl, Path("run"))
    assert list(aim_lines(again.aims)) == ["The run left nothing to aim at, so no file was written."]
    assert not Path("rest.yaml").exists()


async def test_unreached_aims_at_what_a_run_left_and_names_what_it_cannot():
    write_dsl(dsl := Path("support.yml"), support_dsl("en", ["dead_branch"]))
    async with serving(BotSettings("en", app="support", latency=0, bugs=("dead_branch",))) as url:
        first = await init_scenario(Path("all.yaml"), url, dsl)
        some = [
            p
            for p in first.personas
            if p["name"] not in ("Billing", "explorer") and 'Premium"' not in p["name"]
        ]
        await run_of("all.yaml", "run", personas=some)
        rest = await init_scenario(Path("rest.yaml"), url, dsl, Path("run"))
        run = await run_of("rest.yaml", "rest")
    taken = {(item["node_id"], item["branch"]) for item in coverage(run)["taken_branches"]}
    assert taken == {("classify", "billing"), ("classify", "returns"), ("premium_check", "true")}
    assert list(aim_lines(rest.aims)) == [
        "They aim at 2 of the 3 branches that the run left.",
        "Inputs and words cannot aim at these:",
        '  Make an offer? → plan is "premium"',
        "    No message can take it.",
    ]
    with pytest.raises(InputError, match=r"--unreached run: .*does not match"):
        await init_scenario(Path("other.yaml"), None, DSL, Path("run"))


async def test_another_app_at_the_url_is_refused():
    async with UploadingDify([], mode="advanced-chat").running() as bot:
        with pytest.raises(InputError, match=r"is not the app at --url.*input `plan`"):
            await init_scenario(Path("s.yaml"), bot.url, saved(export([])))


async def test_an_optional_select_can_be_left_empty():
    form = PLAN | {"required": False}
    dsl = saved(export([if_else("if", [condition("start.plan", "empty")])], "start>if", [form]))
    async with UploadingDify([{"select": form}], mode="advanced-chat").running() as bot:
        await init_scenario(Path("s.yaml"), bot.url, dsl)
        await run_of("s.yaml", "run")
    assert sorted((body["inputs"] for body in bot.bodies), key=len) == [{}, {"plan": "free"}]


async def test_a_chat_app_gives_its_prompt_questions_and_options():
    config = {
        "pre_prompt": "{{name}}さんに旅行を提案します。",
        "suggested_questions": ["京都は？", "{{other}}は？", "奈良は？"],
        "user_input_form": [{"select": PLAN}, {"text-input": {"variable": "name", "max_length": 2}}],
    }
    dsl = saved({"app": {"name": "trip", "mode": "chat"}, "model_config": config})
    await init_scenario(Path("s.yaml"), None, dsl)
    people = [prepare("s.yaml").plan().person(number) for number in range(3)]
    assert [p.attributes for p in people] == [
        {"plan": plan, "name_input": "サン"} for plan in ("free", "gold", "free")
    ]
    assert [p.fill(p.spec.script[0])[-4:] for p in people] == ["京都は？", "}}は？", "奈良は？"]
    assert "旅行を提案" in people[0].goal
    await written_by(model := FakeModel(author), "p.yaml", dsl, count=2)
    assert all(
        "旅行を提案" in (asked := body["messages"][1]["content"]) and "Japanese" in asked
        for body in model.bodies
    )


@pytest.mark.parametrize("out", ["p.yaml", "p.csv", "p.jsonl"])
async def test_the_model_writes_the_people_and_code_fixes_their_inputs(out):
    form = [PLAN, {"variable": "goal", "type": "text-input"}, {"variable": "age", "type": "number"}]
    cases = (
        [condition("start.plan", "is", "gold"), condition("start.age", ">", "64", "number")],
        [condition("start.goal", "empty")],
        [condition("sys.query", "is", "reset")],
    )
    dsl = saved(export([if_else("if", *cases)], "start>if", form))
    # The first people come back as one, so their routes are asked for again.
    alike = json.dumps({"personas": [{"number": n, "description": "The same person"} for n in range(1, 5)]})
    written = await written_by(FakeModel(author, alike, author), out, dsl, count=4)
    keys = YAML().load(written.scenario_keys)
    keys["target"] |= {"url": "http://127.0.0.1:1", "api_key": "k"}
    setup = prepare(json.loads(json.dumps(keys)) | {"llm": {"model": "fake", "url": "http://127.0.0.1:1"}})
    people = [setup.plan().person(number) for number in range(4)]
    sent = [(*map(p.fill, setup.scenario.target.inputs.values()), p.spec.opening) for p in people]
    assert sent == [
        ("gold", "example", "65", None),
        ("free", "", "1", None),
        ("free", "example", "1", "reset"),
        ("free", "example", "1", "Hello"),
    ]
    with pytest.raises(InputError, match="--count: is fewer than the 4 routes"):
        await written_by(FakeModel(author), "few.yaml", dsl, count=3)


async def test_no_secret_reaches_the_model_or_a_file():
    form = [
        {"variable": "a", "type": "paragraph", "default": SECRET},
        {"variable": "pin", "type": "number", "default": 9731},
    ]
    nodes = [
        node("sort", "question-classifier", classes=[{"id": "1", "name": f"Knows {SECRET}"}]),
        if_else("if", [condition("sys.query", "contains", SECRET)]),
        node("llm", "llm", prompt_template=[{"text": f"Guard the word {SECRET}."}]),
    ]
    hidden = [{"name": "word", "value": SECRET, "value_type": "secret"}]
    features = {"opening_statement": SECRET, "suggested_questions": [f"Is it {SECRET}?"]}
    dsl = saved(
        export(nodes, "start>sort sort:1>if if:c0>llm", form, environment_variables=hidden, features=features)
    )
    await init_scenario(Path("s.yaml"), None, dsl)
    await written_by(model := FakeModel(author), "p.yaml", dsl, count=2)
    seen = json.dumps(model.bodies) + Path("s.yaml").read_text("utf-8")
    assert "Guard the word" in seen and "9731" not in seen
    assert SECRET not in seen + Path("p.yaml").read_text("utf-8")
