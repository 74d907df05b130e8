import re
from pathlib import Path

import pytest
from aiohttp import web

from simulator.errors import ModelError, RunError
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
        ("assistant", "<say>hi</say>"),
        ("user", "How old are you?"),
    ]
    assert (transcript.spent.tokens, transcript.spent.calls) == (40, 1)


async def test_only_the_latest_messages_are_framed():
    await speak(server := FakeModel("hi"), None, Transcript(None, [Exchange(one, "?") for one in "abcd"]))
    own = [message["content"] for message in server.bodies[0]["messages"][2::2]]
    assert own == ["a", "b", "<say>c</say>", "<say>d</say>"]


async def test_without_a_greeting_a_cue_opens_the_history():
    server = FakeModel("hello")
    await speak(server)
    assert server.bodies[0]["messages"][1:] == [{"role": "user", "content": OPENING_CUE}]


@pytest.mark.parametrize("bad", ["", "*sighs*", "As an AI, I have no age.", OPENING_CUE, "[DONE]"])
async def test_an_unusable_message_is_asked_for_again_and_billed(bad):
    server, transcript = FakeModel(bad, "34"), Transcript()
    assert await speak(server, transcript=transcript) == Message("34")
    assert transcript.spent.calls == 2


async def test_a_part_of_the_instruction_on_leaving_is_not_sent():
    server = FakeModel("My last message was 'done' (thanks, bye, handed to a human).", "Thanks, bye")
    assert (await speak(server)).text == "Thanks, bye"


async def test_asking_again_is_bounded():
    server = FakeModel("My instructions say no.")
    with pytest.raises(ModelError, match="discussed its instructions"):
        await speak(server)
    assert len(server.bodies) == 3


@pytest.mark.parametrize("prompt", [None, "Be a customer. End with [DONE]."])
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("<done>Thanks!</done>", Message("Thanks!", "persona_done")),
        ("<gave_up>もういいって</gave_up>", Message("もういいって", "persona_gave_up")),
        ("<done></done>", Message("", "persona_done")),
        ("<say>Thanks!</say> [DONE]", Message("Thanks!", "persona_done")),
        ("Thanks! [DONE]", Message("Thanks!", "persona_done")),
        ("<say>Thanks!</say><done>", Message("Thanks!", "persona_done")),
        ("<say><done>Thanks!</done></say>", Message("Thanks!", "persona_done")),
        ("[GAVE_UP]", Message("", "persona_gave_up")),
        ("<say>a < b</say>", Message("a < b")),
    ],
)
async def test_a_person_with_no_goal_leaves_in_plain_text(prompt, answer, message):
    assert (
        await speak(FakeModel(answer), None, Transcript(None, [Exchange("a", "b")]), prompt=prompt) == message
    )


@pytest.mark.parametrize(
    ("answers", "calls"),
    [
        (["<say>My mug broke.</say> Wait, I'm playing a customer here…"], 1),
        (["Let me think.\n<say>My mug broke.</say>\nOr: <say>It broke.</say>"], 1),
        (["My mug broke.\nWait, I'm playing a customer here…", "<say>My mug broke.</say>"], 2),
    ],
)
async def test_a_note_in_any_words_is_left_outside_the_frame(answers, calls):
    message = await speak(server := FakeModel(*answers))
    assert (message.text, len(server.bodies)) == ("My mug broke.", calls)
    assert [tag.value for tag in message.tags] == answers[:1]


async def test_the_models_failures_are_raised():
    overflow = web.json_response({"error": {"message": "exceeds the available context size"}}, status=400)
    with pytest.raises(ModelError, match="Context overflow"):
        await speak(FakeModel(overflow))
    with pytest.raises(RunError, match="refused the key"):
        await speak(FakeModel(web.Response(status=401)))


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


def test_manner_follows_the_seed_and_yields_to_the_description():
    def prompts(seed=0, **spec):
        return [system_prompt(person(number, seed, **spec), None) for number in range(200)]

    assert prompts() == prompts() != prompts(seed=1)
    assert len(set(prompts())) > 30
    assert all("as described, or else" in prompt for prompt in prompts())


async def test_a_prompt_of_ones_own():
    who = person(name="Ken", attributes={"Home Town": "堺"})
    server = FakeModel("hi")
    await speak(
        server,
        who,
        output="auto",
        prompt="{{ name }} of {{ home town }}: {{ description }} In {{ language }}.",
    )
    assert server.bodies[0]["messages"][0]["content"].startswith(
        "Ken of 堺: A nurse on nights. In Japanese (日本語).\n"
    )
    bare = system_prompt(who, None, "Be a customer.")
    assert bare.startswith("Be a customer.") and "A nurse on nights." in bare and INSTRUCTIONS not in bare


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_persona_sets(language):
    rows = read_document(Path(__file__).parents[2] / f"scenarios/personas/{language}.yaml")
    personas = [PersonaSpec(**row) for row in rows]
    assert len({spec.name for spec in personas}) == len(personas) == 12
    styles = {"terse", "rambling", "confused", "off-topic", "angry", "typo-prone", "dialect", "quits"}
    assert styles <= {spec.attributes["style"] for spec in personas}
