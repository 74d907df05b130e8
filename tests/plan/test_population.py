"""Attributes that go together, and that do not contradict a persona's text."""

import json
from collections import Counter

import pytest
import xlsxwriter

import simulator
from simulator.errors import InputError
from simulator.jobs.stored_people import stored_people
from simulator.plan.variants import Variants
from simulator.runner.fitting import with_fitting_people
from simulator.runner.setup import prepare
from tests.support.commands import doppelsim, write_scenario
from tests.support.dify import KEY, FakeDify
from tests.support.models import FakeModel

NOWHERE = {"url": "http://127.0.0.1:9/v1", "api_key": "k"}
CUSTOMERS = (
    "顧客一覧\n\n年齢;職業;番号;人数\n"
    '１７;高校生;007;"1,000"\n70.0;無職;008;3000\n40;医師;009;0\n合計;;;4000\n'
)
PUPIL = {"年齢": 17, "職業": "高校生", "番号": "007"}
RETIRED = {"年齢": 70, "職業": "無職", "番号": "008"}


def with_table(file, personas=({"script": ["hi"]},), **entry):
    population = {"customer": {"table": str(file), **entry}}
    return prepare({"target": NOWHERE, "personas": list(personas), "population": population})


def drawn(setup, count=40):
    return [person.attributes for person in map(setup.plan().person, range(count))]


def test_rows_are_drawn_whole_and_by_weight(tmp_path):
    (file := tmp_path / "t.csv").write_text(CUSTOMERS, "cp932")
    setup = with_table(file, [{"script": ["{{ 職業 }} {{ 年齢 }} {{ 番号 }}"]}], weight="人数")
    assert (drawn(setup).count(PUPIL), drawn(setup).count(RETIRED)) == (10, 30)
    checked = Variants(setup.scenario, setup.personas).using(lambda spec: spec.script)
    assert [person.attributes for person in checked] == [PUPIL, RETIRED]


def test_a_long_workbook_keeps_its_weights(tmp_path):
    with xlsxwriter.Workbook(file := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("odd", "重み"), *((n % 2, 1 + n % 2 * 2) for n in range(1200))]):
            sheet.write_row(number, 0, row)
    assert abs(Counter(row["odd"] for row in drawn(with_table(file), 2000))[1] - 1500) < 60


@pytest.mark.parametrize(
    ("own", "row"),
    [
        ({"attributes": {"職業": "高校生"}}, PUPIL),
        ({"population": {"年齢": {"range": [60, 99]}}}, RETIRED),
        ({"population": {"年齢": [70], "職業": ["農家"]}}, RETIRED | {"職業": "農家"}),
    ],
)
def test_a_persona_gets_the_rows_that_fit_it(tmp_path, own, row):
    (file := tmp_path / "t.csv").write_text(CUSTOMERS, "utf-8")
    assert drawn(with_table(file, [{"script": ["hi"], **own}], weight="人数")) == [row] * 40


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a,b\n", "no rows"),
        ("a,A\n1,2\n", "line 1: is not a header"),
        ("Ann,34\nBo,50\n", "line 1: is not a header"),
        ("a,b\n1,2,3\n", "line 2: `3` has no header"),
        ("a,weight\n1,often\n", "`often`"),
        ("a,weight\n1,0\n", "only weights of 0"),
    ],
)
def test_a_wrong_table_names_its_file(tmp_path, text, problem):
    (file := tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=rf"t\.csv.*{problem}"):
        with_table(file)


def limit(person, attribute, quote, *values):
    return {"person": person, "attribute": attribute, "quote": quote, "values": values}


LIMITS = [
    limit(1, "age", "17歳", "17", "17"),
    limit(1, "town", "大阪", "大阪"),
    limit(2, "mood", "furious", "Annoyed"),
    limit(2, "age", "retiree", "60", "110"),
    limit(2, "town", "words that are not there", "York"),
]


def scenario_for(url, **more):
    return {
        "llm": {"model": "fake", "url": url},
        "personas": ["大阪の17歳の高校生", "A furious retiree"],
        "population": {"age": {"range": [18, 79]}, "mood": ["calm", "annoyed"], "town": ["York", "Bath"]},
        "load": {"conversations": 20, "think_time": 0},
        "stop": {"max_turns": 1},
    } | more


class Bot:
    def open(self, person, user):
        return self

    async def send(self, message, reply):
        reply.add("Yes?")


@pytest.mark.parametrize("in_a_file", [False, True])
async def test_what_a_text_states_wins_after_a_resume_too_and_is_read_once(tmp_path, in_a_file):
    async with (fake := FakeModel(json.dumps({"limits": LIMITS}), "hello")).connected():
        scenario = scenario_for(fake.url)
        if in_a_file:
            (tmp_path / "p.json").write_text(json.dumps(scenario["personas"]))
            scenario["personas"] = "p.json"
        (file := tmp_path / "s.json").write_text(json.dumps(scenario))
        halted = await simulator.arun(file, tmp_path / "a", target=Bot(), changes=["budget.tokens=200"])
        assert 0 < len(halted.turns) < 20
        first = await simulator.aresume(halted.folder, target=Bot(), changes=["budget.tokens=9000"])
        again = await simulator.arun(file, tmp_path / "b", target=Bot())
    people = list(map(json.loads, first.conversations.sort("conversation")["attributes"]))
    assert {(one["age"], one["town"]) for one in people[::2]} == {(17, "大阪")}
    assert all(60 <= one["age"] <= 79 and one["mood"] == "annoyed" for one in people[1::2])
    assert len({one["mood"] for one in people[::2]}) == len({one["town"] for one in people[1::2]}) == 2
    assert [stored_people(again)(number).attributes for number in range(20)] == people
    assert sum("limits" in str(body) for body in fake.bodies) == 1


@pytest.mark.parametrize(
    ("answer", "warning"),
    [("I cannot say.", "could not check 2 personas"), (json.dumps({"limits": LIMITS}), "`population.town`")],
)
async def test_what_cannot_be_settled_is_said_before_the_run(answer, warning):
    async with (fake := FakeModel(answer)).connected():
        setup = prepare(scenario_for(fake.url, target=NOWHERE | {"inputs": {"town": "{{ town }}"}}))
        setup = await with_fitting_people(setup)
    assert warning in setup.log_warnings[0] and {one["town"] for one in drawn(setup)} == {"York", "Bath"}


def with_customers(tmp_path, bot, load, **keys):
    (tmp_path / "t.csv").write_text(CUSTOMERS, "cp932")
    people = {
        "personas": [{"script": ["{{ 職業 }} {{ 年齢 }} {{ 番号 }}"]}],
        "population": {"customer": {"table": "t.csv", "weight": "人数"}},
    }
    (tmp_path / ".env").write_text(f"DIFY_API_KEY={KEY}")
    return write_scenario(tmp_path, bot.scenario(load, **people, **keys))


def rows_sent(folder):
    turns = simulator.load(folder).turns.sort("conversation")
    return dict(turns.select("conversation", "user_message").iter_rows())


def rows_planned(file, numbers):
    plan = prepare(file).plan()
    return {
        n: " ".join(str(plan.person(n).attributes[key]) for key in ("職業", "年齢", "番号")) for n in numbers
    }


async def test_a_table_gives_the_same_people_with_workers_and_after_a_resume_without_its_file(tmp_path):
    async with FakeDify(turns=1).running() as bot:
        file = with_customers(tmp_path, bot, {"conversations": 40, "concurrency": 2}, budget={"tokens": 100})
        wanted = rows_planned(file, range(40))
        halted = await simulator.arun(file, tmp_path / "run")
        assert 0 < len(halted.turns) < 40
        refused = await doppelsim("export", halted.folder, "--out", tmp_path / "t.csv")
        assert refused.code == 2 and (tmp_path / "t.csv").read_text("cp932") == CUSTOMERS
        (tmp_path / "t.csv").unlink()
        await simulator.aresume(halted.folder, changes=["budget.tokens=99999999"], workers=2)
    assert rows_sent(halted.folder) == wanted
    assert Counter(wanted.values()) == {"高校生 17 007": 10, "無職 70 008": 30}


async def test_capacity_draws_from_a_table(tmp_path):
    async with FakeDify(turns=1, delay=0.02).running() as bot:
        file = with_customers(tmp_path, bot, None, thresholds=["error_rate < 1%"])
        flags = ("--min", 2, "--max", 4, "--step-duration", "0.5s", "--out", tmp_path / "run")
        await doppelsim("capacity", file, *flags)
    sent = rows_sent(tmp_path / "run")
    assert sent and sent == rows_planned(file, sent)
