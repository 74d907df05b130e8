import re
from pathlib import Path

import pytest
from aiohttp import web

from simulator.errors import ModelError, RunError
from simulator.personas.farewells import only_pleasantries_left
from simulator.personas.played import PlayedPersona
from simulator.personas.prompt import INSTRUCTIONS, OPENING_CUE, REMINDER, system_prompt
from simulator.protocols import Exchange, Message, Person, Transcript
from simulator.scenario.files.documents import read_document
from simulator.scenario.model import PersonaSpec
from tests.support.models import FakeModel


def person(number=0, seed=0, **spec):
    spec = PersonaSpec(**{"description": "A nurse on nights."} | spec)
    return Person(number, spec.name or "persona-1", spec, spec.attributes, seed)


async def speak(server, who=None, transcript=None, **settings):
    async with server.connected(**{"output": "text"} | settings) as model:
        return await PlayedPersona(model, "ja").speak(who or person(), transcript or Transcript())


async def test_one_call_with_roles_swapped_and_no_extra_parameters():
    server = FakeModel('Ken: "34歳です"')
    transcript = Transcript("Welcome!", [Exchange("hi", "How old are you?")])
    assert await speak(server, person(name="Ken"), transcript) == Message("34歳です")
    (body,) = server.bodies
    assert body.keys() == {"model", "messages"}
    assert [(message["role"], message["content"]) for message in body["messages"][1:]] == [
        ("user", "Welcome!"),
        ("assistant", "hi"),
        ("user", "How old are you?"),
    ]
    assert (transcript.spent.tokens, transcript.spent.calls) == (40, 1)


async def test_without_a_greeting_a_cue_opens_the_history():
    server = FakeModel("hello")
    await speak(server)
    assert server.bodies[0]["messages"][1:] == [{"role": "user", "content": OPENING_CUE}]


@pytest.mark.parametrize("bad", ["", "*sighs*", "As an AI, I have no age.", OPENING_CUE, "[DONE]"])
async def test_an_unusable_message_is_asked_for_again_and_billed(bad):
    server, transcript = FakeModel(bad, "34"), Transcript()
    assert await speak(server, transcript=transcript) == Message("34")
    assert transcript.spent.calls == 2


async def test_asking_again_is_bounded():
    server = FakeModel("My instructions say no.")
    with pytest.raises(ModelError, match="discussed its instructions"):
        await speak(server)
    assert len(server.bodies) == 3


@pytest.mark.parametrize(
    ("goal", "answer", "message"),
    [
        ("Get a refund", "Thanks! [DONE]", Message("Thanks!", "persona_done")),
        ("Get a refund", "[GAVE_UP]", Message("", "persona_gave_up")),
        (None, "Thanks! [DONE]", Message("Thanks!")),
    ],
)
async def test_only_a_persona_with_a_goal_leaves_by_marker(goal, answer, message):
    server = FakeModel(answer)
    assert await speak(server, person(goal=goal)) == message
    (body,) = server.bodies
    assert ("[DONE]" in body["messages"][0]["content"]) is bool(goal)


async def test_the_models_failures_are_raised():
    overflow = web.json_response({"error": {"message": "exceeds the available context size"}}, status=400)
    with pytest.raises(ModelError, match="Context overflow"):
        await speak(FakeModel(overflow))
    with pytest.raises(RunError, match="refused the key"):
        await speak(FakeModel(web.Response(status=401)))


async def test_farewells_from_both_sides_end_without_a_call():
    server = FakeModel("bye again")
    transcript = Transcript(None, [Exchange("ok, bye", "Goodbye!")])
    assert await speak(server, transcript=transcript) == Message("", "persona_done")
    assert server.bodies == []


@pytest.mark.parametrize(
    ("exchanges", "over"),
    [
        ([("Thanks, goodbye!", "Have a great day!")], True),
        ([("Bye!", "Goodbye! Please come again.")], True),
        ([("では、失礼します。", "ありがとうございました。さようなら。")], True),
        ([("ほなまたな！", "またね！")], True),
        ([("Thank you!", "You're welcome!"), ("Thanks again", "My pleasure.")], True),
        ([("ありがとう", "こちらこそ。"), ("ありがとうございました", "どういたしまして。")], True),
        ([("Thank you!", "You're welcome!")], False),
        ([("ほなまたな！", "ご職業を教えてください。")], False),
        ([("Goodbye.", "Before you say goodbye, how old are you?")], False),
        ([("Bye", "Bye! Anything else?")], False),
        ([("34", "Goodbye!")], False),
        ([("おやすみの日はよく行きます", "おやすみの日にご利用なんですね。")], False),
        ([("Thanks", "Thanks! Now rate the price from 1 to 5.")] * 2, False),
        ([("I take care of my mother", "Take care!")], False),
        ([("Thanks, a nurse", "Thank you. Your age?"), ("Thanks", "Thank you! And your town?")], False),
        ([("ありがとう", "ありがとうございます。ご年齢は何歳ですか。")] * 2, False),
        ([("Thanks, I am a nurse", "Thank you. Next, your town.")] * 2, False),
    ],
)
def test_farewells(exchanges, over):
    assert only_pleasantries_left([Exchange(*pair) for pair in exchanges]) is over


def test_the_prompt_says_who_and_begins_alike_for_all():
    ken = person(name="Ken", description="Aged {{ age }}.", goal="A refund", attributes={"age": 34})
    prompt, unnamed = system_prompt(ken, "ja"), system_prompt(person(1), None)
    for part in ("Ken", "Aged 34.", "A refund", "age: 34", "Japanese"):
        assert part in prompt
    assert "persona-1" not in unnamed
    assert prompt.startswith(INSTRUCTIONS) and unnamed.startswith(INSTRUCTIONS)


def test_our_own_words_stay_within_200_tokens():
    """Words and signs, with a tenth to spare; tests/real_model counts with a real tokenizer."""
    for number in range(100):
        who = person(number, name="x", description="x", goal="x", attributes={"x": 1})
        ours = f"{system_prompt(who, None)} {REMINDER} {OPENING_CUE}"
        assert len(re.findall(r"\w+|[^\w ]", ours)) <= 180


def test_manner_follows_the_seed_and_never_contradicts():
    def prompts(seed=0, **spec):
        return [system_prompt(person(number, seed, **spec), None) for number in range(200)]

    assert prompts() == prompts() != prompts(seed=1)
    assert len(set(prompts())) > 30
    for description in ("Terse and tired.", "忙しくて返事は短い。", "Rambles on."):
        assert len(set(prompts(description=description))) == 1
    assert not any("friendly" in prompt for prompt in prompts(description="An angry customer."))


async def test_a_prompt_of_ones_own():
    who = person(name="Ken", attributes={"Home Town": "堺"})
    server = FakeModel("hi")
    await speak(
        server,
        who,
        output="auto",
        prompt="{{ name }} of {{ home town }}: {{ description }} In {{ language }}.",
    )
    assert server.bodies[0]["messages"][0]["content"] == "Ken of 堺: A nurse on nights. In Japanese (日本語)."
    bare = system_prompt(who, None, "Be a customer.")
    assert bare.startswith("Be a customer.") and "A nurse on nights." in bare and INSTRUCTIONS not in bare


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_persona_sets(language):
    rows = read_document(Path(__file__).parents[2] / f"scenarios/personas/{language}.yaml")
    personas = [PersonaSpec(**row) for row in rows]
    assert len({spec.name for spec in personas}) == len(personas) == 12
    styles = {"terse", "rambling", "confused", "off-topic", "angry", "typo-prone", "dialect", "quits"}
    assert styles <= {spec.attributes["style"] for spec in personas}
