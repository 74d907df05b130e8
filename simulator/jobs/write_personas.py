"""The `personas` command as a job: check what was asked, have the model write, and save the file."""

import asyncio
import csv
import io
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from simulator.core.asking import Ask, refuse
from simulator.core.language import english, joined
from simulator.core.money.budget import Budget
from simulator.core.timing.eventloop import in_thread
from simulator.errors import RunError, bad_input
from simulator.jobs.aiming import Aiming, aim_at_app
from simulator.jobs.consent import ask_to_send
from simulator.jobs.from_logs import MOST_FROM_LOGS, LogPersonaWriter, users_in
from simulator.jobs.model_settings import model_settings
from simulator.llm.client import ChatModel
from simulator.personas.sources import Source
from simulator.personas.writing import PersonaWriter
from simulator.plan.aims.model import Aims
from simulator.scenario.files.columns import header_of_attribute
from simulator.scenario.log_columns import LogColumnNames
from simulator.scenario.secrets import Secrets
from simulator.scenario.validation import validate
from simulator.scenario.values import as_text
from simulator.store.destination import check_destination
from simulator.store.files import write_atomically
from simulator.targets.dify.app import FILE_KINDS

MOST_PERSONAS = 10_000
# More might pass the size up to which `run` reads YAML.
MOST_IN_YAML = 2_000

People = list[dict[str, Any]]


@dataclass(frozen=True)
class PersonaRequest:
    brief: str
    count: int
    out: Path
    scenario: Path | None = None
    model: str | None = None
    url: str | None = None
    language: str | None = None
    seed: int = 0
    concurrency: int | None = None
    dsl: Path | None = None
    unreached: Path | None = None
    from_logs: Path | None = None
    columns: Sequence[str] = ()  # KEY=HEADER, as in `log_columns`


class Written(NamedTuple):
    personas: int
    wanted: int
    tokens: int = 0
    interrupted: bool = False
    shortfall: str = ""  # why there are fewer than were asked for
    used_general_axes: bool = False
    aims: Aims | None = None
    scenario_keys: str = ""  # YAML that feeds the attributes into the app's inputs


async def write_persona_file(
    request: PersonaRequest,
    on_progress: Callable[[int, int], None],
    on_notice: Callable[[str], None] | None = None,
    ask: Ask = refuse,
) -> Written:
    """Saves what has been written and returns, even if it is cancelled or the model stops working.

    `on_notice` gets the warnings about logs, and `ask` decides whether they go to the model.
    """
    if request.from_logs:
        _check_with_logs(request)
    aiming = await aim_at_app(request.dsl, request.unreached)
    if aiming and not aiming.aims.aims:
        return Written(0, 0, aims=aiming.aims)
    routes = sum(bool(aim.route) for aim in aiming.aims.aims) if aiming else 0
    count = request.count
    _check(request, count, routes)
    source = aiming.people.source(aiming.aims.aims, request.brief, count) if aiming else Source(request.brief)
    _check_cells(request.out, source)
    flags = {"model": request.model, "url": request.url, "concurrency": request.concurrency}
    partial, llm = model_settings(request.scenario, "personas", flags, request.language)
    secrets = Secrets(request.scenario)
    llm = secrets.resolve_llm(llm)
    check_destination(request.out)
    budget = Budget(partial.budget)
    model = ChatModel(llm, budget, secrets.redactor)
    writer: PersonaWriter | LogPersonaWriter
    if logs := request.from_logs:
        given = dict(pair.replace("＝", "=").partition("=")[::2] for pair in request.columns)
        names = validate(LogColumnNames, partial.log_columns.model_dump() | given, "--column")
        users, language, notices = await in_thread(
            lambda: users_in(logs, partial.encoding, count, request.seed, names)
        )
        count = len(users)
        if on_notice:
            for notice in notices:
                on_notice(notice)
        ask_to_send(logs, llm, ask)
        writer = LogPersonaWriter(model, budget, users, request.brief, partial.language or language)
    else:
        writer = PersonaWriter(model, budget, source, partial.language or source.language, request.seed)

    interrupted, fatal = False, None
    try:
        async with model:
            await writer.write(count, on_progress)
    except asyncio.CancelledError:
        interrupted = True
    except RunError as error:
        fatal = str(error)
    finally:
        if writer.personas:
            text = _FORMATS[request.out.suffix.lower()](writer.personas)
            write_atomically(request.out, text.encode(), or_beside=True)
    alike = english(
        "{near_duplicates:,} were dropped as near-duplicates: try a broader brief or a larger model.",
        near_duplicates=writer.near_duplicates,
    )
    shortfall = fatal or joined(
        filter(None, (writer.last_failure, alike if writer.near_duplicates else None))
    )
    return Written(
        len(writer.personas),
        count,
        budget.model.tokens,
        interrupted,
        shortfall,
        writer.used_general_axes,
        aiming.aims if aiming else None,
        _scenario_keys(request, aiming, source) if aiming else "",
    )


def _scenario_keys(request: PersonaRequest, aiming: Aiming, source: Source) -> str:
    target: dict[str, Any] = {"dsl": str(request.dsl)}
    if aiming.dsl.graph.mode == "workflow":
        target["type"] = "dify-workflow"
    if aiming.draft.query_input:
        target["query_input"] = aiming.draft.query_input
    if inputs := aiming.inputs | {
        field.variable: "PATH" for field in aiming.draft.to_fill if field.kind in FILE_KINDS
    }:
        target["inputs"] = inputs
    keys: dict[str, Any] = {"target": target, "personas": str(request.out)}
    # A persona file holds no blanks, so a persona that leaves an input empty gets its value from here.
    if blank := {
        name: [""] for role in source.roles for name, value in role.attributes.items() if value == ""
    }:
        keys["population"] = blank
    return _as_yaml(keys).rstrip()


def _check_cells(out: Path, source: Source) -> None:
    """Values that a route depends on must come back from a table as they are."""
    values = (value for role in source.roles for value in (*role.attributes.values(), role.opening))
    for text in (value for value in values if isinstance(value, str) and out.suffix.lower() == ".csv"):
        if text != text.strip() or text.startswith(("=", "+", "-", "@", "#")):
            raise bad_input(
                "--out {out}: a spreadsheet would change the value `{text}`. Use .yaml or .jsonl.",
                out=out,
                text=text,
            )


def _check_with_logs(request: PersonaRequest) -> None:
    if request.dsl or request.unreached:
        raise bad_input("--from-logs: cannot be used with --dsl or --unreached. Keep one of them.")
    if request.out.suffix.lower() == ".csv":
        raise bad_input(
            "--out {out}: personas from logs have facts and examples. Use .yaml, .json or .jsonl.",
            out=request.out,
        )
    if (request.count or 0) > MOST_FROM_LOGS:
        raise bad_input("--count: with --from-logs the limit is {most:,}.", most=MOST_FROM_LOGS)


def _check(request: PersonaRequest, count: int, routes: int) -> None:
    out, encode = request.out, _FORMATS.get(request.out.suffix.lower())
    if not (request.brief.strip() or request.dsl or request.from_logs):
        raise bad_input(
            'BRIEF: is empty. Say who the people are, such as "Convenience store shoppers". Or '
            "add --dsl FILE or --from-logs FILE."
        )
    if not 1 <= count <= MOST_PERSONAS:
        raise bad_input(
            "--count: should be from 1 to {most_personas:,}. `population` varies them further.",
            most_personas=MOST_PERSONAS,
        )
    if count < routes:
        raise bad_input(
            "--count: is fewer than the {n:,} routes to take. Raise it, so that each has a persona.", n=routes
        )
    if encode is None:
        raise bad_input("--out {out}: should end in .yaml, .json, .jsonl or .csv.", out=out)
    if encode is _as_yaml and count > MOST_IN_YAML:
        raise bad_input(
            "--out {out}: YAML is for up to {most_in_yaml:,} personas. Use .jsonl or .csv.",
            out=out,
            most_in_yaml=MOST_IN_YAML,
        )
    if os.path.lexists(out):
        raise bad_input(
            "--out {out}: exists already, and is never overwritten. Choose another name.", out=out
        )


def _as_yaml(data: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(data, text)
    return text.getvalue()


def _as_json(people: People) -> str:
    return json.dumps(people, ensure_ascii=False, indent=2) + "\n"


def _as_jsonl(people: People) -> str:
    return "".join(json.dumps(person, ensure_ascii=False) + "\n" for person in people)


def _as_csv(people: People) -> str:
    text = io.StringIO()
    fields = ["name", "description", "goal", *(["opening"] if any("opening" in p for p in people) else [])]
    table = csv.writer(text)
    table.writerow([*fields, *map(header_of_attribute, people[0]["attributes"])])
    table.writerows(
        [*map(person.get, fields), *map(as_text, person["attributes"].values())] for person in people
    )
    return "\ufeff" + text.getvalue()


_FORMATS: dict[str, Callable[[People], str]] = {
    ".yaml": _as_yaml,
    ".yml": _as_yaml,
    ".json": _as_json,
    ".jsonl": _as_jsonl,
    ".csv": _as_csv,
}
