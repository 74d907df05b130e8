"""Personas, `personas` and `judge` on a real model. It is too small to be realistic.

`pytest tests/real_model -s` prints what the model wrote.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import simulator
from simulator.personas.prompt import OPENING_CUE, system_prompt
from simulator.practice.process import background_bot
from simulator.practice.settings import CLOSING_PHRASES, BotSettings
from simulator.protocols import Person
from simulator.scenario.files.personas import read_personas
from simulator.scenario.model import PersonaSpec
from tests.real_model.local_model import SLOTS, local_model

pytestmark = pytest.mark.timeout(900)
SETS = Path(__file__).parents[2] / "scenarios/personas"
JAPANESE = re.compile("[ぁ-んァ-ヶ一-龥]{2}")
LEFTOVER = re.compile(r"^(User|Customer|Bot|Assistant):|\[(DONE|GAVE_UP)\]|</?think>", re.MULTILINE)


@pytest.fixture(scope="module")
def llm():
    with local_model() as (url, model):
        yield {"url": url, "model": model, "api_key": "no-key-needed", "concurrency": SLOTS, "timeout": "5m"}


def survey(llm, out, language, personas, conversations):
    with background_bot(BotSettings(lang=language, turns=3, latency=0.01, chunk_delay=0)) as url:
        scenario = {
            "language": language,
            "target": {"url": url, "api_key": "app-practice"},
            "llm": llm | {"params": {"max_tokens": 32}},
            "personas": personas,
            "stop": {"phrases": [CLOSING_PHRASES[language]], "max_turns": 5},
            "load": {"conversations": conversations, "think_time": 0},
        }
        run = simulator.run(scenario, out=out)
    for number, persona, cause in run.conversations.select("conversation", "persona", "termination").rows():
        print(f"\n{persona} ({cause})")
        for user, bot in run.turns.filter(conversation=number).select("user_message", "bot_message").rows():
            print(f"  user: {user!r}\n  bot:  {bot!r}")
    return run


def doppelsim(*arguments):
    command = [sys.executable, "-c", "from simulator.cli import main; main()", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    print(done.stdout, done.stderr)
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def english(llm, tmp_path_factory):
    return survey(llm, tmp_path_factory.mktemp("english") / "run", "en", str(SETS / "en.yaml"), 4)


def test_personas_have_whole_conversations(english):
    messages = english.turns["user_message"].to_list()
    assert english.status == "finished" and len(english.conversations) == 4
    assert (english.conversations["termination"] == "stop_phrase").sum() >= 1
    assert english.turns["error"].null_count() == len(messages)
    assert [text for text in messages if not text.strip() or LEFTOVER.search(text)] == []
    assert len(set(messages)) > len(messages) / 2
    assert english.conversations["persona_tokens"].sum() == english.summary["spent"]["tokens"] - (
        english.turns["bot_tokens"].sum()
    )


def test_japanese_reaches_the_model_and_the_bot(llm, tmp_path):
    """This model often answers in English, and its Japanese makes no sense. So some must be Japanese."""
    run = survey(llm, tmp_path / "run", "ja", str(SETS / "ja.yaml"), 4)
    assert run.status == "finished" and set(run.conversations["fault"]) <= {None, "persona"}
    openings = {spec.opening for spec in read_personas(SETS / "ja.yaml")}
    written = [text for text in run.turns["user_message"] if text not in openings]
    assert any(JAPANESE.search(text) for text in written), written


def test_a_context_overflow_is_a_persona_error_that_says_so(llm, tmp_path):
    personas = [{"description": "Talks on and on. " * 1000}, {"script": ["hello"]}]
    cause, detail = (
        survey(llm, tmp_path / "run", "en", personas, 2).conversations["termination", "detail"].row(0)
    )
    assert cause == "persona_error" and "Context overflow" in detail


@pytest.mark.parametrize("as_fields", [False, True])
def test_our_own_words_are_at_most_200_tokens(llm, as_fields):
    spec = PersonaSpec(name="x", description="x", goal="x")
    people = (Person(n, "x", spec, {"x": 1}) for n in range(500))
    longest = max((system_prompt(person, None, as_fields=as_fields) for person in people), key=len)
    body = json.dumps({"content": f"{longest}\n{OPENING_CUE}"}).encode()
    request = Request(llm["url"].removesuffix("v1") + "tokenize", body, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        tokens = len(json.load(response)["tokens"])
    print(f"{tokens} tokens")
    assert tokens <= 200


def test_personas_writes_a_file_that_run_reads(llm, tmp_path):
    scenario, out = tmp_path / "scenario.json", tmp_path / "people.yaml"
    # Seeded, since a model this small often rambles past the limit without finishing one persona.
    scenario.write_text(json.dumps({"llm": llm | {"params": {"max_tokens": 250, "seed": 1}}}))
    done = doppelsim(
        "personas", "Shoppers at a corner store", "--count", 2, "--out", out, "--scenario", scenario
    )
    print(out.read_text("utf-8"))
    personas = read_personas(out)
    assert done.returncode == (0 if len(personas) == 2 else 3)
    assert len({spec.description for spec in personas}) == len(personas) > 0


def test_judge_gives_verdicts_with_reasons(english):
    changes = [
        "judge.criteria.french=The bot writes French.",
        "llm.params.max_tokens=120",
        "llm.api_key=none",
    ]
    done = doppelsim("judge", english.folder, *(f"--set={change}" for change in changes))
    judgments = simulator.load(english.folder).judgments
    print(*judgments.select("criterion", "passed", "reason").rows(), sep="\n")
    assert done.returncode == 0 and "model-judged" in done.stdout
    assert len(judgments) == len(english.conversations.filter(english.conversations["fault"].is_null()))
    assert judgments["passed"].count() > 0
