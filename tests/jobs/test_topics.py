"""What people ask about: planned over the whole run by a model, or found in the bot's own sources."""

import json

import polars as pl
import pytest

import simulator
from simulator.analysis.model import Summary
from simulator.analysis.summary import summarise
from simulator.errors import DoppelsimError
from simulator.jobs.check import check_scenario
from simulator.jobs.init import init_scenario
from simulator.jobs.stored_people import stored_people
from simulator.personas.leads import subjects_in
from simulator.practice.knowledge.dsl import knowledge_dsl
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings
from simulator.runner import planning
from simulator.runner.setup import prepare
from simulator.runner.topics import with_topics
from simulator.views.diversity import over_represented, topics_line
from tests.support.findings import talk
from tests.support.models import FakeModel
from tests.support.runs import stored_run


def help_desk(*bugs, lang="en", latency=0):
    return serving(BotSettings(lang, latency=latency, chunk_delay=0, app="knowledge", bugs=bugs))


def planned(tmp_path, url, **keys):
    scenario = {
        "target": {"url": url, "api_key": "${DIFY_API_KEY}"},
        "llm": {"url": url.replace("/v1", "/stand-in/v1"), "model": "stand-in"},
        "topics": "auto",
        "personas": ["A new employee.", {"description": "A manager.", "goal": "Get it done."}],
        "load": {"conversations": 20, "think_time": 0},
    }
    (file := tmp_path / "plan.json").write_text(json.dumps(scenario | keys))
    return file


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("DIFY_API_KEY", "app-practice")


async def test_a_plan_is_paid_for_once_and_holds_through_a_resume(tmp_path):
    async with help_desk() as url:
        file = planned(tmp_path, url, budget={"tokens": 10_000})
        run = await simulator.arun(file, tmp_path / "run")
        assert run.status == "budget" and run.manifest.rewording_spent.calls == 2
        again = await with_topics(prepare(file))
        assert not again.planning_spent.calls and again.plan_id == run.manifest.plan_id
        longer = await with_topics(prepare(file, {"load.conversations": 30}))
        (tmp_path / "plan.topics.json").unlink()
        run = await simulator.aresume(run.folder, changes=["budget.tokens=999999"])
    people = list(map(stored_people(run), range(20)))
    assert len({person.topic for person in people}) == 20
    assert [person.topic for person in people] == [longer.plan().person(n).topic for n in range(20)]
    assert people[1].goal == f"Get it done.\n{people[1].topic}"
    asked = run.turns.filter(turn=1).sort("conversation")["user_message"]
    for person, message in zip(people, asked, strict=True):
        assert message.removeprefix("Tell me about ")[:-1] in person.topic
    assert Summary.of(run).targets["default"].diversity.asked.distinct >= 7


async def test_planning_is_in_the_estimate_and_keeps_to_a_part_of_the_budget(tmp_path):
    async with help_desk() as url:
        load = {"conversations": 1000, "think_time": 0}
        file = planned(tmp_path, url, load=load, budget={"tokens": 20_000})
        setup = await with_topics(prepare(file))
        assert 2_000 < setup.planning_spent.tokens < 6_000
        assert "of 1,000 conversations have no topic of their own" in setup.log_warnings[0]
        explorer = {"script": ["Hello"], "explore": 1}
        estimate, _ = await check_scenario(planned(tmp_path, url, personas=[explorer]))
        assert estimate.persona_tokens > 0


async def test_rewordings_and_fitting_are_in_the_estimate_until_they_are_stored(tmp_path):
    words = json.dumps({"reworded": ["How much is it?"], "limits": []})
    questions = [{"ask": f"What is the fee for {letter}?"} for letter in "abcdefghij"]
    people = [{"description": f"Customer {n}", "opening": "Hello"} for n in range(10)]
    async with help_desk() as url, (model := FakeModel(words)).connected():
        keys = {"llm": {"model": "m", "url": model.url}, "topics": [], "stop": {"max_turns": 1}}
        for more in (
            {"personas": None, "questions": questions, "ask": {"forms": "reworded"}},
            {"personas": people, "population": {"age": [20, 60]}},
        ):
            file = planned(tmp_path, url, **keys, **more)
            before, _ = await check_scenario(file)
            await planning.planned(prepare(file))
            after, _ = await check_scenario(file)
            assert before.persona_tokens > 1000 and not after.persona_tokens


async def test_real_logs_give_the_subjects_in_their_shares_and_no_message_reaches_the_model(tmp_path):
    asked = [f"I am Ito{n}, where is my parcel? {letter * 5}" for n, letter in enumerate("abcdef")]
    asked += [f"{name}です。返品したい。me@shop.jp" for name in ("佐藤", "鈴木", "田中")]
    rows = [f'{n},hello\n{n},"{text}"' for n, text in enumerate(asked)]
    (logs := tmp_path / "logs.csv").write_text("\n".join(["conversation_id,query", *rows]), "utf-8")
    async with help_desk() as url, (model := FakeModel("{}")).connected():
        keys = {"topics": "logs", "personas": ["A customer."], "load": {"conversations": 18}}
        with pytest.raises(DoppelsimError, match="Add `reference"):
            prepare(planned(tmp_path, url, **keys))
        file = planned(tmp_path, url, **keys, reference="logs.csv", llm={"model": "m", "url": model.url})
        await with_topics(prepare(file))
    [sent] = [body["messages"][-1]["content"] for body in model.bodies]
    assert (sent.count("; parcel;"), sent.count("; 返品;")) == pytest.approx((12, 6), abs=1)
    assert not any(word in sent for word in ("Ito", "aaaaa", "佐藤", "shop"))
    logs.write_text("query\nparcel")
    with pytest.raises(DoppelsimError, match="no subject that 3 conversations share"):
        prepare(file)


async def test_the_model_is_paid_after_the_checks_from_one_budget_and_sees_no_key(tmp_path):
    words = json.dumps({"reworded": ["How much is it?"]})
    async with help_desk() as url, (model := FakeModel(words)).connected():
        keys = {
            "llm": {"model": "m", "url": model.url},
            "questions": [{"ask": "What is the fee for app-practice?"}],
            "ask": {"forms": "reworded"},
            "population": {"age": [20, 60]},
            "budget": {"tokens": 1},
        }
        file = planned(tmp_path, url, **keys)
        with pytest.raises(DoppelsimError, match="is a file"):
            await simulator.arun(file, file)
        with pytest.raises(DoppelsimError, match=r"target\.url"):
            await simulator.arun(file, tmp_path / "run", changes=[f"target.url={url}/mistaken"])
        assert not model.bodies
        run = await simulator.arun(file, tmp_path / "run")
    assert run.status == "budget" and len(model.bodies) == 1
    assert "What is the fee" in str(model.bodies) and "app-practice" not in str(model.bodies)


async def test_init_has_people_meet_in_a_back_end_and_accuses_no_refused_greeting(tmp_path):
    (dsl := tmp_path / "app.yml").write_text(json.dumps(knowledge_dsl("en", {})))
    async with help_desk("cross_talk", latency=0.2) as url:
        await init_scenario(file := tmp_path / "scenario.yaml", url, dsl)
        run = await simulator.arun(file, tmp_path / "run", changes=["load.think_time=0"])
    assert [finding.kind for finding in Summary.of(run).findings] == ["cross_talk"]


async def test_sources_lead_to_new_subjects_and_only_a_due_answer_is_missed(tmp_path):
    people = [
        {"script": ["Who won the match?"], "off_topic": True, "in_a_row": 4},
        {"script": ["Where is the gym?"], "in_a_row": 4},
        {"script": ["Tell me about allowances."], "explore": 6, "in_a_row": 8},
    ]
    async with help_desk() as url:
        file = planned(tmp_path, url, personas=people, load={"think_time": 0}, topics=[])
        run = await simulator.arun(file, tmp_path / "run")
    [finding] = Summary.of(run).findings
    assert finding.title == "“Where is the gym?” got no answer in 4 of 16 conversations."
    assert run.turns.filter(pl.col("user_message").str.contains("remote work")).height


def test_a_passage_gives_its_heading_and_what_its_sentences_are_about():
    assert subjects_in("【返品】返品の期限は30日です。送料は無料です。") == ("返品", "返品の期限")
    english = "## Refunds\nThe fee for a return is $5. Your card will be credited."
    assert subjects_in(english) == ("Refunds", "The fee for a return", "my card")


def test_rewordings_are_one_thing_and_a_common_one_is_named(tmp_path):
    asks = ["When does my parcel arrive?"] * 5 + ["my parcel, when will it arrive"] * 3
    asks += [f"What about {letter * 5}?" for letter in "abcdefghijkl"]
    run = stored_run(tmp_path, [talk(number, (ask, "Soon.")) for number, ask in enumerate(asks)])
    diversity = summarise(run).targets["default"].diversity
    assert topics_line(diversity) == "different things asked: 13; different courses: 1 (in 20 conversations)"
    assert over_represented(diversity)[0] == "40% asked “When does my parcel arrive?”"
    assert over_represented(diversity)[1].startswith("100% took the course")
