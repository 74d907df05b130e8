"""The questions of a run, and the words in which they are asked."""

from collections.abc import Iterator
from pathlib import Path

from simulator.core.language import english
from simulator.scenario.model import MAX_PERSONAS, Scenario
from simulator.scenario.questions import NEED_TWO_TURNS, Question
from simulator.scenario.template import placeholders


def load_questions(scenario: Scenario) -> list[Question]:
    if not scenario.questions:
        return []
    # The readers are imported here, so that a worker never loads them.
    from simulator.scenario.files.questions import distinct, read_questions

    if isinstance(scenario.questions, str):
        used = set(placeholders(scenario.model_dump()))
        return read_questions(Path(scenario.questions), scenario.encoding, used)
    return distinct((f"questions[{place}]", question) for place, question in enumerate(scenario.questions))


def asking_problems(scenario: Scenario, questions: list[Question]) -> Iterator[str]:
    ask = scenario.ask
    if not questions and ask.model_fields_set:
        yield english("ask: says how to ask `questions`, but there are none. Add them, or remove `ask`.")
    if len(questions) * len(ask.forms) * ask.times > MAX_PERSONAS:
        yield english(
            "ask: makes more than the limit of {most:,} conversations. Lower `ask.times`.", most=MAX_PERSONAS
        )
    one_turn = scenario.stop.max_turns < 2 or any(t.single_turn for t in scenario.named_targets.values())
    for form in NEED_TWO_TURNS:
        if form in ask.forms and one_turn:
            yield english(
                "ask.forms: `{form}` needs two turns, but a conversation has one here. Remove it, or see "
                "`stop.max_turns` and `history_input`.",
                form=form,
            )
    if "after_another" in ask.forms and len(questions) == 1:
        yield english("ask.forms: `after_another` needs at least two questions. Add one, or remove the form.")
