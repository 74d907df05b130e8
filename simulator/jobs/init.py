"""`init`: a commented scenario to start from, and its JSON Schema for editors."""

import json
import os
from pathlib import Path

import jinja2

from simulator.core.language import english
from simulator.errors import DoppelsimError, InputError, bad_input
from simulator.jobs.aiming import Aiming, aim_at_app
from simulator.jobs.init_draft import (
    EXPLORATIONS,
    OWN_NUMBERS,
    Draft,
    Input,
    draft_for,
    example_path,
    explorer,
    kinds_taken,
)
from simulator.runner.graphs import form_differences
from simulator.scenario.model import Scenario, TargetSettings
from simulator.scenario.secrets import Secrets
from simulator.store.files import write_atomically
from simulator.store.folder import write_json
from simulator.targets.dify.app import App
from simulator.targets.dify.target import DifyTarget

SCHEMA_FILE = "scenario.schema.json"
_KEY = "${DIFY_API_KEY}"


def scenario_schema() -> dict[str, object]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Scenario.model_json_schema()}


async def init_scenario(
    file: Path, url: str | None, dsl: Path | None = None, unreached: Path | None = None
) -> Draft:
    """Returns what it wrote, from the export and from what the Dify app at `url` said of itself.

    It writes nothing if the run `unreached` left nothing to aim at.
    """
    if file.exists():
        raise bad_input("{file} already exists, and is never overwritten. Name another file.", file=file)
    if file.suffix.lower() not in (".yaml", ".yml"):
        raise bad_input("{file}: a commented scenario is YAML. End the name in .yaml.", file=file)
    aiming = await aim_at_app(dsl, unreached)
    app = await _ask_app(file, url) if url else App()
    if app.mode == "completion":
        raise bad_input("DIFY_API_KEY: belongs to a completion app. Use a chat or workflow app's key.")
    draft = _aimed_draft(aiming, app if url else None, dsl, file) if aiming and dsl else draft_for(app)
    if aiming and not draft.personas:
        return draft
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, _render(url, draft).encode())
    write_json(file.with_name(SCHEMA_FILE), scenario_schema())
    return draft


def _aimed_draft(aiming: Aiming, running: App | None, dsl: Path, file: Path) -> Draft:
    own = aiming.own_inputs
    draft, templates = aiming.draft, aiming.inputs | own
    graph = aiming.dsl.graph
    if running and (differences := form_differences(graph, running, is_workflow=running.mode == "workflow")):
        raise InputError(
            english("{path}: is not the app at --url. Publish it, and export it again.", path=dsl)
            + " "
            + differences[0]
        )
    try:
        draft.dsl = Path(os.path.relpath(dsl.resolve(), file.resolve().parent)).as_posix()
    except ValueError:  # on another drive
        draft.dsl = dsl.resolve().as_posix()
    draft.inputs = [Input(field, templates.get(field.variable, value)) for field, value in draft.inputs]
    draft.personas = aiming.scripted()
    draft.aims, draft.population, draft.has_questions = aiming.aims, {**OWN_NUMBERS} if own else {}, False
    return draft


async def _ask_app(file: Path, url: str) -> App:
    secrets = Secrets(file)
    async with DifyTarget(
        secrets.resolve(TargetSettings(url=url, api_key=_KEY, headers={}), "target")
    ) as target:
        try:
            return await target.identify()
        except DoppelsimError as error:
            raise type(error)(secrets.redactor.detail(str(error))) from None


def _render(url: str | None, draft: Draft) -> str:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["quoted"] = _quoted
    template = environment.from_string(Path(__file__).with_name("init.yaml.j2").read_text("utf-8"))
    return template.render(
        schema=SCHEMA_FILE,
        url=url or "http://localhost/v1",
        key=_KEY,
        draft=draft,
        explorer=explorer(draft.language, draft.script[0]),
        explorations=EXPLORATIONS,
        example_path=example_path,
        kinds_taken=kinds_taken,
    )


def _quoted(value: object) -> str:
    """JSON is YAML, once the characters that YAML reads as line breaks or forbids are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(
        character if character.isprintable() else json.dumps(character)[1:-1] for character in text
    )
