"""The words that a model writes for the questions. They are written once, and kept in a file beside them."""

import asyncio
from dataclasses import replace
from pathlib import Path

from simulator.core.language import english, english_plural
from simulator.core.records import Spend
from simulator.errors import ModelError, RunError, bad_input
from simulator.personas.askings import Wording, scripts_for
from simulator.runner.kept import budget_left, planning_model, read_kept
from simulator.runner.setup import Setup
from simulator.store.folder import write_json

_SUFFIX = ".rewordings.json"
_PEOPLE_EACH = 3


async def with_rewordings(setup: Setup) -> Setup:
    """Puts the stored words into the scripts of the questions. A model first writes any that are missing."""
    scenario, questions = setup.scenario, setup.questions
    ask = scenario.ask
    if not (forms := ask.model_forms):
        return setup
    file = _file_of(setup)
    stored = read_kept(file, dict[str, Wording]) or {}
    missing = to_reword(setup)
    spent = await _write(setup, missing, stored, file) if missing else Spend()
    scripts = scripts_for(questions, ask, scenario.seed, stored)
    if unasked := [form for form in forms if not any(getattr(stored[q.ask], form) for q in questions)]:
        raise bad_input(
            "{file}: has no usable words for `{form}`. Write some, or delete the file and use a "
            "larger model.",
            file=file,
            form=unasked[0],
        )
    warnings = setup.log_warnings
    if left_out := {q.ask for q in questions if not all(getattr(stored[q.ask], form) for form in forms)}:
        warnings += (
            english_plural(
                "{n:,} question is not asked in every form, as the model wrote no usable words for it. "
                "You can write them in {file}.",
                "{n:,} questions are not asked in every form, as the model wrote no usable words for them. "
                "You can write them in {file}.",
                len(left_out),
                file=file,
            ),
        )
    own = setup.personas[: -len(questions) * len(ask.forms) * ask.times]
    return replace(setup, personas=[*own, *scripts], log_warnings=warnings, planning_spent=spent)


def to_reword(setup: Setup) -> list[str]:
    """One that the model failed to reword is not tried again, or two runs would ask different things."""
    if not setup.scenario.ask.model_forms:
        return []
    stored = read_kept(_file_of(setup), dict[str, Wording]) or {}
    return list(dict.fromkeys(question.ask for question in setup.questions if question.ask not in stored))


def _file_of(setup: Setup) -> Path:
    sheet = setup.scenario.questions
    beside = Path(sheet) if isinstance(sheet, str) else setup.source or Path("questions")
    return beside.with_name(beside.stem + _SUFFIX)


async def _write(setup: Setup, missing: list[str], stored: dict[str, Wording], file: Path) -> Spend:
    """Adds to `stored`. What has been paid for is saved, however this ends."""
    # The openai package takes most of a second to import.
    from simulator.personas.rewording import PEOPLE, write_wording

    if not setup.scenario.llm:
        raise bad_input(
            "ask.forms: `reworded` and `follow_up` need a model for the questions that are not in "
            "{file}. Add `llm: {{model: NAME}}`.",
            file=file,
        )
    budget = budget_left(setup)
    # A folder that cannot be written is found out before the model is paid.
    write_json(file, stored)
    described = (persona.description for persona in setup.personas)
    people = [text for text in described if text and "{{" not in text] or PEOPLE
    waiting = iter(enumerate(missing))

    async def work() -> None:
        for place, text in waiting:
            some = [people[(place + step) % len(people)] for step in range(_PEOPLE_EACH)]
            stored[text] = await write_wording(model, text, some)

    try:
        async with planning_model(setup, budget) as (model, at_once), asyncio.TaskGroup() as tasks:
            for _ in range(at_once):
                tasks.create_task(work())
    except* (ModelError, RunError) as failures:
        raise RunError(
            english("The questions could not be reworded. {error}", error=failures.exceptions[0])
        ) from None
    finally:
        write_json(file, dict(sorted(stored.items())))
    return budget.model
