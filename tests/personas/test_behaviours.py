"""Behaviours: which messages show them, what they do to a text, and how a run shows them."""

import io
from collections import Counter
from zlib import crc32

import polars as pl
import pytest
from rich.console import Console

import simulator
from simulator.analysis.transcripts.picking import Selection, pick
from simulator.errors import InputError
from simulator.personas.behaviours import chosen
from simulator.personas.editing import shortened
from simulator.personas.played import PlayedPersona
from simulator.personas.router import PersonaRouter
from simulator.personas.typos import mistyped
from simulator.protocols import Exchange, Person, Transcript
from simulator.runner.persona_warnings import persona_warnings
from simulator.runner.setup import prepare
from simulator.scenario.behaviours import Behaviours
from simulator.scenario.files.personas import read_personas
from simulator.scenario.model import PersonaSpec
from simulator.views.transcripts import print_transcript
from tests.support.models import FakeModel

LINE = "I would like to return my jacket"
NOWHERE = {"url": "http://127.0.0.1:9/v1", "api_key": "k"}


def person(number=0, seed=0, verbatim=False, **spec):
    return Person(number, "Aki", PersonaSpec(**spec), {}, seed, verbatim)


def shown(message):
    return [tag.value for tag in message.tags if tag.name == "behaviour"]


async def scripted(who, shares=None, said=0, **transcript):
    router = PersonaRouter(behaviours=shares and Behaviours(**shares))
    return await router.speak(who, Transcript(None, [Exchange("a", "b")] * said, **transcript))


def test_shares_come_out_as_set_and_follow_the_seed():
    shares = Behaviours(terse="30%", typo="10%", digress=0.2, unsupported="７％")

    def drawn(seed):
        return [chosen(shares, person(number, seed), turn) for number in range(100) for turn in (1, 2, 3, 4)]

    counts = Counter(name for names in drawn(0) for name in names)
    assert (counts["terse"], counts["typo"], counts["digress"]) == (120, 40, 80)
    assert abs(counts["unsupported"] - 28) <= 6 and len(counts) == 4
    assert max(len(set(names) - {"typo"}) for names in drawn(0)) == 1
    assert drawn(0) == drawn(0) != drawn(1)


def test_shares_over_a_whole_overlap():
    drawn = [chosen(Behaviours(terse=0.8, impatient=0.7), person(number), 1) for number in range(40)]
    assert Counter(name for names in drawn for name in names) == {"terse": 32, "impatient": 28}


@pytest.mark.parametrize("shares", [{"typo": 30}, {"typo": "often"}, {"typo": True}, {"typos": "5%"}])
def test_a_wrong_share_names_its_key(shares):
    with pytest.raises(InputError, match=r"behaviours\.typo"):
        prepare({"target": NOWHERE, "personas": [{"script": ["hi"]}], "behaviours": shares})


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("I would like to return my order A-1024.", "return order A-1024"),
        ("I do not want the premium plan", "not premium plan"),
        ("It is for Ken Ito, as I said earlier", "Ken Ito earlier"),
        ("注文した商品がまだ届いていません。", "届いていません"),
        ("返品したいのですが、どうすればいいですか？", "返品したいのですが"),
        ("だいたい週3回くらいは来ていますね。", "週3回"),
        ("仕事の帰りに週に2回くらい利用しています。", "週に2回"),
        ("いつもはブレンドコーヒーを注文します。", "ブレンドコーヒー"),
        ("夜にはもうコーヒーはほとんど飲みません。", "飲みません"),
        ("はい、番号はA-1024になります。", "A-1024"),
    ],
)
def test_terse(text, short):
    assert shortened(text, ["Ken Ito"]) == short


@pytest.mark.parametrize("text", ["send A-1024 to ken@example.com for Ito", "商品を返したいA-1024、Itoです"])
def test_a_typo_changes_one_place_and_never_a_number_or_a_fact(text):
    typed = {mistyped(text, person(number).draw, ["Ito"]) for number in range(200)}
    exact = [part for part in ("A-1024", "ken@example.com", "Ito") if part in text]
    assert text not in typed and len(typed) >= 5
    assert all(part in one for part in exact for one in typed)


def test_japanese_typos_are_those_of_an_input_method():
    typed = {mistyped("この商品を見ました", person(number).draw) for number in range(300)}
    ends = {"まいた", "まｓた", "まっした", "まさた"}
    assert typed == {
        *("この賞品を見ました", "このしょうひんを見ました", "kono商品を見ました"),
        *(f"この商品を見{end}" for end in ends),
    }
    assert "くっしょん" in {mistyped("クッション", person(number).draw) for number in range(9)}


@pytest.mark.parametrize(
    "ending, slips",
    [("われ", "われ"), ("われよ", "わりよ"), ("わって", "わつて"), ("わってよ", "わつてよ わっちよ")],
)
def test_a_flick_never_gives_another_form_of_the_verb(ending, slips):
    typed = {mistyped(f"代{ending}", person(number).draw) for number in range(30)}
    assert typed == {f"代{slip}" for slip in slips.split()}


@pytest.mark.parametrize("name", ["terse", "typo", "ask_back", "impatient"])
@pytest.mark.parametrize("line", [LINE, "注文した上着を返品したいと思っています"])
async def test_a_script_shows_what_needs_no_model(name, line):
    message = await scripted(person(script=[line]), {name: 1, "digress": 1})
    assert message.text != line and shown(message) == [name] and message.leaving == "script_end"
    assert message.text.isascii() == line.isascii()


@pytest.mark.parametrize(
    ("who", "shares", "limit"),
    [
        (person(script=["34"]), {"terse": 1, "typo": 1}, None),
        (person(script=[LINE]), None, None),
        (person(script=["ok, bye"]), {"ask_back": 1}, None),
        (person(script=[LINE], verbatim=True), {"typo": 1}, None),
        (person(script=[LINE], behaviours={}), {"typo": 1}, None),
        (person(script=[LINE]), {"impatient": 1}, len(LINE)),
    ],
)
async def test_what_is_not_applied_is_not_tagged(who, shares, limit):
    message = await scripted(who, shares, longest_message=limit)
    assert (message.text, shown(message)) == (who.spec.script[0], [])


async def test_only_a_personas_own_behaviours_change_what_an_expectation_rests_on():
    script = [LINE, {"say": LINE, "expect": {"contains": "return"}}, LINE]
    inherited = [shown(await scripted(person(script=script), {"typo": 1}, said)) for said in range(3)]
    assert inherited == [[], [], ["typo"]]
    assert shown(await scripted(person(script=script, behaviours={"typo": 1}), said=1)) == ["typo"]


@pytest.mark.parametrize(
    ("name", "written", "is_shown"),
    [
        ("digress", "うちの孫がな", True),
        ("unsupported", "おふくろに電話かけてくれんか。", True),
        ("ask_back", "ほんで店どこにあんねん。", True),
        ("terse", "22cmへ変更希望です。", True),
        ("terse", LINE, False),
        ("digress", "ほな、さいなら[DONE]", False),
    ],
)
async def test_a_model_is_told_at_the_end_and_its_words_are_kept(name, written, is_shown):
    async with (fake := FakeModel(written)).connected(output="text") as model:
        for shares in (None, Behaviours(**{name: 1})):
            transcript = Transcript(None, [Exchange("hi", "How old?")])
            message = await PlayedPersona(model, None, shares).speak(person(), transcript)
    (*start, plain), (*same_start, told) = (body["messages"] for body in fake.bodies)
    assert start == same_start and told["content"].startswith(plain["content"] + "\n\n[")
    assert (message.text, shown(message)) == (written.removesuffix("[DONE]"), [name] * is_shown)


@pytest.mark.parametrize("name", ["digress", "change_mind", "impatient"])
async def test_a_first_message_has_nothing_to_take_back_or_drift_from(name):
    async with (fake := FakeModel("hi")).connected(output="text") as model:
        message = await PlayedPersona(model, None).speak(person(behaviours={name: 1}), Transcript("Hello"))
    assert (fake.bodies[0]["messages"][-1]["content"], shown(message)) == ("Hello", [])


class ForgetfulBot:
    """It fails at the message after one about a cat."""

    def open(self, person, user):
        return ForgetfulBot()

    last = ""

    async def send(self, message, reply):
        if "cat" in self.last:
            raise simulator.BotError("bot_error", "lost the thread")
        self.last = message
        reply.add(f"What else, after {len(message)} letters?")


async def test_a_finding_says_that_the_bot_fails_after_a_digression(tmp_path):
    def answer(body):
        return "my cat is ill" if "unrelated" in body["messages"][-1]["content"] else LINE

    async with (fake := FakeModel(answer)).connected():
        scenario = {
            "llm": {"model": "fake", "url": fake.url},
            "personas": ["a nurse"],
            "behaviours": {"digress": "25%", "typo": "0%"},
            "stop": {"max_turns": 3},
            "load": {"conversations": 40, "think_time": 0},
        }
        run = await simulator.arun(scenario, tmp_path / "run", target=ForgetfulBot())
    (finding,) = (item for item in run.summary["findings"] if item["kind"] == "request_failed")
    (trait,) = finding["shared"]
    assert (trait["attribute"], trait["value"], trait["turns_before"]) == ("behaviour", "digress", 1)
    assert (finding["conversations"], len(run.tags.filter(name="behaviour"))) == (10, 20)
    screen = Console(file=io.StringIO())
    print_transcript(pick(run, Selection(causes=["bot_error"]))[0][0], screen)
    assert "\nshows a digression (digress)" in screen.file.getvalue()


def test_a_table_sets_facts_examples_and_behaviours(tmp_path):
    (tmp_path / "p.csv").write_text(
        "description,Facts.Order No,examples.1,examples.2,behaviours.Typo,example_1\n"
        "a,007,hi,yo,10%,x\nb,,,,,\n"
    )
    first, second = read_personas(tmp_path / "p.csv")
    assert (first.facts, first.examples, first.behaviours.typo) == ({"Order No": "007"}, ["hi", "yo"], 0.1)
    assert first.attributes == {"example_1": "x"} and second == PersonaSpec(description="b")


def test_parquet_has_them_as_structs_and_a_list(tmp_path):
    row = {"description": "a", "facts": {"order": "7"}, "examples": ["hi", "yo"], "behaviours": {"typo": 0.1}}
    pl.DataFrame([row]).write_parquet(tmp_path / "p.parquet")
    assert read_personas(tmp_path / "p.parquet") == [PersonaSpec(**row)]


def test_behaviours_that_can_have_no_effect_are_named():
    scenario = {"target": NOWHERE, "personas": [{"script": ["hi"]}], "behaviours": {"typo": 1, "digress": 1}}
    (warning,) = persona_warnings(prepare(scenario))
    assert warning.endswith(": digress.")


@pytest.mark.parametrize("more", [{}, {"behaviours": {"terse": "30%", "typo": "10%"}}])
def test_the_same_seed_gives_the_people_of_the_release(more):
    """The values were printed by the first release."""
    scenario = {
        "seed": 7,
        "target": NOWHERE,
        "llm": {"model": "m", "url": NOWHERE["url"]},
        "personas": [
            {"name": "a", "weight": 2, "script": [["x", "y", "z"]]},
            {"description": "A nurse.", "goal": "A refund", "attributes": {"town": "Leeds"}},
        ],
        "population": {"age": {"range": [18, 79]}, "plan": {"weights": {"free": 3, "paid": 1}}},
        "load": {"conversations": 9, "think_time": "human"},
    }
    setup = prepare(scenario | more)
    plan = setup.plan()
    people = [plan.person(number) for number in range(6)]
    assert setup.plan_id == "0c6b1c4a01bebc8d"
    assert [(who.name, who.attributes["age"], who.attributes["plan"]) for who in people] == [
        ("a", 47, "free"),
        ("a", 73, "paid"),
        ("A nurse.", 70, "free"),
        ("a", 41, "free"),
        ("a", 39, "free"),
        ("A nurse.", 65, "free"),
    ]
    assert [round(plan.think_time(who, 1), 3) for who in people[:3]] == [77.418, 36.087, 12.379]


async def test_the_same_seed_gives_a_script_the_people_and_lines_of_the_release():
    """The digest was printed by the first release."""
    scenario = {
        "seed": 3,
        "target": NOWHERE,
        "behaviours": {"terse": "20%", "impatient": "20%", "ask_back": "20%", "typo": "30%"},
        "personas": [
            {"description": "A pupil of 17.", "weight": 3, "script": [[LINE, "I am {{ age }} years old"]]},
            {"attributes": {"Town": "Leeds"}, "script": ["I live in {{ town }} these days"]},
        ],
        "population": {
            "town": ["York", "Bath"],
            "age": {"range": [18, 79]},
            "x": {"weights": {"a": 3, "b": 1}},
        },
        "load": {"conversations": 200},
    }
    setup = prepare(scenario)
    people = list(map(setup.plan().person, range(200)))
    said = [(who.name, who.attributes, (await scripted(who, scenario["behaviours"])).text) for who in people]
    assert (setup.plan_id, crc32(repr(said).encode())) == ("5e810d71202bbff9", 2964036703)
    assert "town, age, x" in next(persona_warnings(setup))
