"""The `personas` command as a job: check what was asked, have the model write, and save the file."""

import csv
import io
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from simulator.budget import Budget
from simulator.errors import InputError, RunError
from simulator.host import run_to_end
from simulator.llm import ChatModel
from simulator.personas.writing import PersonaWriter
from simulator.scenario.loading import scenario_data
from simulator.scenario.model import LlmSettings, Scenario
from simulator.scenario.secrets import Secrets
from simulator.scenario.sense import problems_of
from simulator.scenario.validation import problems_in, validate
from simulator.store.destination import check_destination
from simulator.store.files import write_whole

MOST_PERSONAS = 10_000
# More might pass the size up to which `run` reads YAML.
MOST_IN_YAML = 2_000
_DEFAULT_CONCURRENCY = 8

People = list[dict[str, Any]]


@dataclass(frozen=True)
class Commission:
    brief: str
    count: int
    out: Path
    scenario: Path | None = None
    model: str | None = None
    url: str | None = None
    language: str | None = None
    seed: int = 0
    concurrency: int | None = None


class Written(NamedTuple):
    personas: int
    tokens: int
    interrupted: bool
    shortfall: str  # why there are fewer than were asked for
    used_general_axes: bool


def write_persona_file(asked: Commission, on_progress: Callable[[int, int], None]) -> Written:
    """Whatever has been written is saved, even after Ctrl-C or a model that stops working."""
    _check(asked)
    borrowed, llm = _settings(asked)
    secrets = Secrets(asked.scenario)
    llm = secrets.resolve_llm(llm)
    check_destination(asked.out)
    budget = Budget(borrowed.budget)
    model = ChatModel(llm, budget, secrets.redactor)
    writer = PersonaWriter(model, asked.brief, borrowed.language, asked.seed)

    async def write() -> None:
        async with model:
            await writer.write(asked.count, on_progress)

    interrupted, fatal = False, None
    try:
        run_to_end(write())
    except KeyboardInterrupt:
        interrupted = True
    except RunError as error:
        fatal = str(error)
    finally:
        if writer.personas:
            write_whole(asked.out, _SPELLINGS[asked.out.suffix.lower()](writer.personas).encode())
    alike = (
        f"{writer.near_duplicates:,} were dropped as near-duplicates: try a broader brief or a larger model."
    )
    shortfall = fatal or " ".join(
        filter(None, (writer.last_failure, alike if writer.near_duplicates else None))
    )
    return Written(
        len(writer.personas), budget.model.tokens, interrupted, shortfall, writer.used_general_axes
    )


def _check(asked: Commission) -> None:
    out, spelling = asked.out, _SPELLINGS.get(asked.out.suffix.lower())
    if not asked.brief.strip():
        raise InputError('BRIEF: is empty. Say who the people are, such as "Convenience store shoppers".')
    if not 1 <= asked.count <= MOST_PERSONAS:
        raise InputError(f"--count: should be from 1 to {MOST_PERSONAS:,}. `population` varies them further.")
    if spelling is None:
        raise InputError(f"--out {out}: should end in .yaml, .json, .jsonl or .csv.")
    if spelling is _as_yaml and asked.count > MOST_IN_YAML:
        raise InputError(f"--out {out}: YAML is for up to {MOST_IN_YAML:,} personas. Use .jsonl or .csv.")
    if os.path.lexists(out):
        raise InputError(f"--out {out}: exists already, and is never overwritten. Choose another name.")


def _settings(asked: Commission) -> tuple[Scenario, LlmSettings]:
    """Only what is borrowed gets checked: the scenario may name the very file that is being written."""
    data = scenario_data(asked.scenario) if asked.scenario else {}
    where = str(asked.scenario or "personas")
    flags = {"model": asked.model, "url": asked.url, "concurrency": asked.concurrency}
    llm = data.get("llm", {})
    if isinstance(llm, dict):
        llm = {"concurrency": _DEFAULT_CONCURRENCY} | llm | {key: flag for key, flag in flags.items() if flag}
        if "model" not in llm:
            raise InputError("--model: is required. Name a model, or give a --scenario that has `llm.model`.")
        if asked.scenario and isinstance(ca_file := llm.get("ca_file"), str):
            llm["ca_file"] = str(asked.scenario.parent / Path(ca_file).expanduser())
    language = asked.language or data.get("language")
    borrowed = validate(Scenario, {"llm": llm, "language": language, "budget": data.get("budget", {})}, where)
    if problems := [problem for problem in problems_of(borrowed) if problem.startswith(("llm", "budget"))]:
        raise problems_in(where, problems)
    assert borrowed.llm
    return borrowed, borrowed.llm


def _as_yaml(people: People) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(people, text)
    return text.getvalue()


def _as_json(people: People) -> str:
    return json.dumps(people, ensure_ascii=False, indent=2) + "\n"


def _as_jsonl(people: People) -> str:
    return "".join(json.dumps(person, ensure_ascii=False) + "\n" for person in people)


def _as_csv(people: People) -> str:
    text = io.StringIO()
    table = csv.DictWriter(
        text, ["name", "description", "goal", *people[0]["attributes"]], extrasaction="ignore"
    )
    table.writeheader()
    table.writerows(person | person["attributes"] for person in people)
    return "\ufeff" + text.getvalue()


_SPELLINGS = {".yaml": _as_yaml, ".yml": _as_yaml, ".json": _as_json, ".jsonl": _as_jsonl, ".csv": _as_csv}
