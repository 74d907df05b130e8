"""Rules meet in ways that no written case has."""

import json
from random import Random

import pytest

from simulator.analysis.summary import summarise
from tests.support.runs import conversation, stored_run, turn

MESSAGES = ("What is the fee?", "料金はいくらですか", "Where is order A-{}?", "thanks, bye", "I give up")
REPLIES = (
    *("Sorry, an error occurred.", "I do not know.", "お答えできません。", "Dear {{{{name}}}}", "…"),
    *("The fee is ${}.", "Order A-{} has shipped.", "Ask at the desk.", "Shoes are upstairs.", "Try again."),
)
ENDINGS = ("stop_phrase", "persona_gave_up", "persona_gave_up", "script_end", "max_turns", "loop", "paused")


def random_rows(rng):
    endings, failing = rng.sample(ENDINGS, rng.randint(1, 3)), rng.choice([0, 0, 0.1, 0.9])
    for number in range(rng.choice([1, 3, 12, 12, 40])):
        turns = []
        while len(turns) < rng.randint(1, 5) and not (turns and turns[-1].error):
            said, reply = (rng.choice(texts).format(rng.randrange(40)) for texts in (MESSAGES, REPLIES))
            reply = rng.choice([reply, "".join(rng.choices("abcdefg ", k=30))])
            result = {"error": "timeout"} if rng.random() < failing else {"bot_message": reply}
            turns.append(turn(len(turns) + 1, at=5 * number + len(turns), user_message=said, **result))
        ending = {} if turns[-1].error else {"termination": rng.choice(endings)}
        order = json.dumps({"order": f"A-{number}"})
        yield conversation(number, turns, persona=rng.choice("xy"), attributes=order, **ending)


@pytest.mark.parametrize("seed", range(12))
def test_any_run_gets_findings_within_its_size_and_no_green_without_a_check(tmp_path, seed):
    rows = list(random_rows(Random(seed)))
    summary = summarise(stored_run(tmp_path, rows))
    assert all(0 < finding.conversations <= len(rows) for finding in summary.findings)
    assert summary.verdict.level != "good"
