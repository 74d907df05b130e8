"""What a played persona does with its files and with the bot's starter questions."""

import pytest

from simulator.personas.played import PlayedPersona
from simulator.protocols import Attachment, Exchange, Person, Transcript
from simulator.scenario.model import PersonaSpec
from tests.support.models import FakeModel

FILES = (Attachment("mug [1].png", b"m"), Attachment("領収書 (2).pdf", b"r"))
STARTERS = ["返品したい", "届かない"]


def person(number=0, **keys):
    return Person(number, "Aki", PersonaSpec(description="a customer", **keys), {})


@pytest.mark.parametrize(
    ("written", "text", "file"),
    [
        ("Here it is. [ATTACH: mug _1_.png]", "Here it is.", 0),
        ("**[attach: Mug]** Here it is.", "Here it is.", 0),
        ("これです【添付：領収書.pdf】", "これです", 1),
        ("これです (ATTACH: 領収書 (2).pdf)", "これです", 1),
        ("Here. [ATTACH: 領収書", "Here.", 1),
        ("Here. ATTACH: mug.png", "Here.", 0),
        ("Here. [ATTACH: mug.png] [ATTACH: 領収書.pdf] [DONE]", "Here.", 0),
        ("[ATTACH: 領収書 (2).pdf]", "領収書 (2).pdf", 1),
        ("<think>[ATTACH: mug.png]?</think>Not yet.", "Not yet.", None),
        (
            "Can I attach a photo (attached to my order)?",
            "Can I attach a photo (attached to my order)?",
            None,
        ),
    ],
)
async def test_a_marker_attaches_its_file_and_never_reaches_the_bot(written, text, file):
    async with FakeModel(written).connected() as model:
        message = await PlayedPersona(model, None).speak(person(), Transcript(files=FILES))
    assert (message.text, message.files) == (text, () if file is None else (FILES[file],))


async def test_the_model_is_told_its_files_and_what_each_side_has_sent():
    transcript = Transcript(
        None, [Exchange("look", "")], files=FILES, attached={0: FILES[:1]}, received={0: ["a.pdf"]}
    )
    async with (fake := FakeModel("thanks")).connected(output="text") as model:
        await PlayedPersona(model, None).speak(person(), transcript)
    system, _, own, bot = (message["content"] for message in fake.bodies[0]["messages"])
    assert "[ATTACH: 領収書 (2).pdf]" in system and ">look [ATTACH: mug _1_.png]<" in own and "a.pdf" in bot


@pytest.mark.parametrize("goal", [None, "get a refund"])
async def test_some_people_begin_with_a_starter_question(goal):
    def answer(body):
        prompt = body["messages"][0]["content"]
        assert STARTERS[1] in prompt
        return STARTERS[0] if "word for word" in prompt else "hello"

    async with FakeModel(answer).connected() as model:
        speak = PlayedPersona(model, None).speak
        said = [(await speak(person(n, goal=goal), Transcript(starters=STARTERS))).text for n in range(40)]
    assert 20 < said.count("hello") < 36 and set(said) == {"hello", STARTERS[0]}
