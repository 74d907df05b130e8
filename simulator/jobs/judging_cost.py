"""What the judge's model is expected to use when a run ends."""

import math
from collections.abc import Sequence

from simulator.core.records import Conversation
from simulator.jobs.judging import checks_asked
from simulator.scenario.model import Scenario
from simulator.scenario.person import Person
from simulator.scenario.steps import questions_of
from simulator.store.scores import ANSWER, JUDGE, REVIEW

_INSTRUCTION_TOKENS = {JUDGE: 250, ANSWER: 450, REVIEW: 1100}
_ANSWER_TOKENS, _BYTES_PER_TOKEN = 100, 3


def judging_tokens(
    scenario: Scenario, people: Sequence[Person], rows: Sequence[Conversation], count: float
) -> tuple[int, int] | None:
    """Prompt and completion, if `count` people talked as in `rows` and the rule could grade no answer."""
    asked = checks_asked(scenario)
    keys = [len(questions_of(person.spec.script, None)) for person in people]
    sample = math.inf if isinstance(scenario.review, bool) else scenario.review.sample
    calls = {
        JUDGE: count * len(scenario.criteria),
        ANSWER: count * sum(keys) / len(keys),
        REVIEW: min(count * keys.count(0) / len(keys), sample),
    }
    prompt = completion = 0.0
    for row in rows:
        said = sum(len(f"{turn.user_message}{turn.bot_message}".encode()) for turn in row.requests)
        tags = (
            tag for turn in row.requests for tag in turn.tags or () if tag.name in ("passage", "tool_call")
        )
        whole = said + sum(len(value.encode()) for value in {tag.value for tag in tags})
        for check in asked:
            size = 2 * said / max(len(row.requests), 1) if check == ANSWER else whole
            prompt += calls[check] * (_INSTRUCTION_TOKENS[check] + size // _BYTES_PER_TOKEN)
            completion += calls[check] * _ANSWER_TOKENS
    return (round(prompt), round(completion)) if prompt else None
