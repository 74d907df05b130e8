"""Plans what each conversation is about, over the whole run. The plan becomes the personas' own `topics`."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from simulator.core.language import english
from simulator.core.money.admission import Admission
from simulator.core.money.budget import Budget
from simulator.errors import BudgetSpent, ModelError, RunError
from simulator.personas.prompt import language_name
from simulator.plan.sampling import StratifiedSampler
from simulator.runner.kept import budget_left, in_batches, keep_if_possible, planning_model, read_kept
from simulator.runner.setup import Setup
from simulator.runner.targets import preflight
from simulator.scenario.model import PersonaSpec

_SUFFIX = ".topics.json"
# Later conversations take the same errands again.
_MOST_PLANNED, _PLANNED_FOR_A_DURATION = 2000, 200
_BATCH, _MOST_SHOWN, _LONGEST_SHOWN = 25, 30, 300
_SHARE_OF_BUDGET = 0.2
# They make conversations take different courses. The weights are a guess.
_KINDS = {
    "wants one fact": 3,
    "wants to know how to do it": 3,
    "has an unusual case": 2,
    "something has gone wrong": 2,
    "has two connected questions": 2,
    "weighs two options": 1,
    "believes something that may be wrong": 1,
    "can hardly say what they need": 1,
    "wants an exception, or a human": 1,
}


class _Plan(msgspec.Struct):
    """Kept beside the scenario, so that the next run holds the same conversations."""

    subjects: list[str] = []
    # By the text of a persona, and the number of the conversation.
    errands: dict[str, dict[int, str]] = {}


async def with_topics(setup: Setup, only: int | None = None) -> Setup:
    """`only` is the number of the one conversation that will be held."""
    scenario, played = setup.scenario, _played(setup)
    given = scenario.topics if isinstance(scenario.topics, list) else []
    if only is not None:
        played = {only: played[only]} if only in played else {}
    if not (played or _wants_subjects(setup)):
        return _with(setup, _Plan(given), {}) if given else setup
    bot = await _about_the_bot(setup)
    file = (setup.source or Path("scenario")).with_suffix(_SUFFIX)
    plans = read_kept(file, dict[str, _Plan]) or {}
    name = (bot.get("name"), scenario.language, f"seed {scenario.seed}", *dict.fromkeys(given))
    plan = plans.setdefault(" / ".join(filter(None, name)), _Plan(given))
    texts = {place: _text_of(setup.personas[place]) for place in set(played.values())}

    def missing() -> dict[int, int]:
        return {n: place for n, place in played.items() if n not in plan.errands.get(texts[place], ())}

    budget = budget_left(setup, _SHARE_OF_BUDGET)
    if missing() or not plan.subjects:
        try:
            await _write(setup, bot, plan, missing(), budget)
        finally:
            if plan.subjects:
                keep_if_possible(file, plans)
    errands = defaultdict(list)
    for number, place in played.items():
        if errand := plan.errands.get(texts[place], {}).get(number):
            errands[place].append(errand)
    warnings = setup.log_warnings
    if not plan.subjects:
        warnings += (english("The model planned no `topics`, so the conversations may be much alike."),)
    elif left := len(missing()):
        warnings += (
            english(
                "{left:,} of {total:,} conversations have no topic of their own. The model wrote none for "
                "them, or the plan had used its fifth of `budget`.",
                left=left,
                total=len(played),
            ),
        )
    spent = setup.planning_spent + budget.model
    return replace(_with(setup, plan, errands), log_warnings=warnings, planning_spent=spent)


def to_plan(setup: Setup) -> tuple[int, int]:
    """How many lists of subjects and how many errands the model writes, if none is stored."""
    count = len(_played(setup))
    return setup.scenario.topics == "auto" and bool(count or _wants_subjects(setup)), count


def _played(setup: Setup) -> dict[int, int]:
    """The conversations that need an errand, each with the place of its persona."""
    if not (setup.scenario.topics and setup.llm):
        return {}
    plan = setup.plan()
    places = list(map(plan.place, range(min(plan.conversations or _PLANNED_FOR_A_DURATION, _MOST_PLANNED))))
    times = Counter(places)

    def is_open(place: int) -> bool:
        one = setup.personas[place]
        is_settled = one.script or one.opening or one.topics or one.off_topic
        return not is_settled and (times[place] > 1 or not one.goal)

    return {number: place for number, place in enumerate(places) if is_open(place)}


def _wants_subjects(setup: Setup) -> bool:
    explores = any(one.explore and not one.topics for one in setup.personas)
    return explores and setup.scenario.topics == "auto" and setup.scenario.llm is not None


def _with(setup: Setup, plan: _Plan, errands: dict[int, list[str]]) -> Setup:
    personas = list(setup.personas)
    for place, one in enumerate(personas):
        if not one.topics and (topics := plan.subjects if one.explore else errands.get(place)):
            personas[place] = one.model_copy(update={"topics": topics})
    return replace(setup, personas=personas)


def _text_of(persona: PersonaSpec) -> str:
    own = (f"{name}: {value}" for name, value in (persona.attributes | persona.facts).items())
    parts = (persona.goal and f"Goal: {persona.goal}", persona.description or persona.name, *own)
    return "\n".join(part[:_LONGEST_SHOWN] for part in parts if part)[: 3 * _LONGEST_SHOWN]


async def _about_the_bot(setup: Setup) -> dict[str, Any]:
    """Of the first target. The preflight also finds a wrong key before the model is paid."""
    name, settings = next(iter(setup.scenario.named_targets.items()))
    facts, graph = (await preflight(setup))[name], setup.graphs.get(name)
    about = {
        "name": (facts.app and facts.app.name) or setup.scenario.name,
        "description": (facts.app and facts.app.description) or settings.system,
        "greeting": facts.greeting,
        "suggested questions": facts.app and facts.app.suggested_questions,
        "classes": graph and [branch.label for node, branch in graph.branches if node.is_classifier],
        "known questions": [question.ask for question in setup.questions],
    }
    mask = setup.redactor.text
    return {
        key: mask(value)[: 3 * _LONGEST_SHOWN] if isinstance(value, str) else _some(list(map(mask, value)))
        for key, value in about.items()
        if value
    }


def _some(texts: list[str]) -> list[str]:
    """From all over the list."""
    return [text[:_LONGEST_SHOWN] for text in texts[:: -(-len(texts) // _MOST_SHOWN) or 1]]


async def _write(
    setup: Setup, bot: dict[str, Any], plan: _Plan, missing: dict[int, int], budget: Budget
) -> None:
    """Adds to `plan`. A model that fails here will fail in the run or its review too, which explains it."""
    # The openai package takes most of a second to import.
    from simulator.personas.errands import Line, write_errands, write_subjects

    scenario = setup.scenario
    assert scenario.llm
    language = language_name(scenario.language) if scenario.language else "the language of these texts"
    brief = {"chatbot": bot, "write in": language}

    def lines() -> list[tuple[Line, int]]:
        subjects = StratifiedSampler([1.0] * len(plan.subjects), f"{scenario.seed}/subject")
        kinds, names = StratifiedSampler([*_KINDS.values()], f"{scenario.seed}/errand"), [*_KINDS]
        found = []
        for number, place in missing.items():
            one = setup.personas[place]
            subject = "" if one.goal else plan.subjects[subjects.choice(number)]
            found.append((Line(_text_of(one), subject, names[kinds.choice(number)]), number))
        return sorted(found, key=lambda pair: (pair[0].subject or pair[0].person, pair[0].kind))

    async def write(batch: list[tuple[Line, int]]) -> None:
        async with admission.call():
            written = await write_errands(model, brief, [line for line, _ in batch])
        for place, errand in written.items():
            line, number = batch[place]
            plan.errands.setdefault(line.person, {})[number] = errand

    async with planning_model(setup, budget) as (model, at_once):
        if not plan.subjects:
            users = _some([_text_of(one) for one in setup.personas if one.description or one.goal])
            with suppress(ModelError, RunError, BudgetSpent):
                plan.subjects = await write_subjects(model, brief | {"people": users})
        if plan.subjects:
            admission = Admission.for_calls(budget, scenario.llm.price, at_once)
            await in_batches(lines(), _BATCH, at_once, write)
