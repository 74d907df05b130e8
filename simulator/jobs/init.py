"""`init`: a commented scenario to start from, and its JSON Schema for editors."""

import json
from pathlib import Path

import jinja2

from simulator.errors import DoppelsimError, InputError
from simulator.scenario.model import Scenario, TargetSettings
from simulator.scenario.secrets import Secrets
from simulator.store.files import write_atomically
from simulator.store.folder import write_json
from simulator.targets.dify import DifyTarget
from simulator.targets.dify_app import TEXT_KINDS, App, FormField, read_app

SCHEMA_FILE = "scenario.schema.json"
_KEY = "${DIFY_API_KEY}"
_QUERY_NAMES = ("query", "message", "question", "input", "text")


def scenario_schema() -> dict[str, object]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Scenario.model_json_schema()}


async def init_scenario(file: Path, url: str | None) -> App | None:
    """Returns what the Dify app at `url` said of itself."""
    if file.exists():
        raise InputError(f"{file} already exists, and is never overwritten. Name another file.")
    if file.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{file}: a commented scenario is YAML. End the name in .yaml.")
    app = await _ask_app(file, url) if url else None
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, _render(url, app).encode())
    write_json(file.with_name(SCHEMA_FILE), scenario_schema())
    return app


async def _ask_app(file: Path, url: str) -> App:
    secrets = Secrets(file)
    async with DifyTarget(
        secrets.resolve(TargetSettings(url=url, api_key=_KEY, headers={}), "target")
    ) as target:
        try:
            app = await read_app(target)
            if not app.mode and await target.is_wrong_kind(app):
                app.mode = "workflow"
        except DoppelsimError as error:
            raise type(error)(secrets.redactor.detail(str(error))) from None
    return app


def _render(url: str | None, app: App | None) -> str:
    form = app.form if app else []
    query = None
    if app and app.mode == "workflow":
        texts = [field.variable for field in form if field.kind in TEXT_KINDS]
        query = next((name for name in _QUERY_NAMES if name in texts), texts[0] if texts else "query")
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["quoted"] = _quoted
    template = environment.from_string(Path(__file__).with_name("init.yaml.j2").read_text("utf-8"))
    return template.render(
        schema=SCHEMA_FILE,
        name=app and app.name,
        url=url or "http://localhost/v1",
        key=_KEY,
        query_input=query,
        inputs=[(field, _example(field)) for field in form if field.variable != query],
        # Braces from the app would be read as placeholders.
        questions=[q.replace("{{", "{ {") for q in (app.suggested_questions if app else []) if q.strip()],
    )


def _example(field: FormField) -> object:
    if field.default not in (None, ""):
        return field.default
    if field.options:
        return field.options[0]
    return {"number": 1, "checkbox": False}.get(field.kind, "{{ name }}" if field.kind in TEXT_KINDS else "")


def _quoted(value: object) -> str:
    """JSON is YAML, once the characters that YAML reads as line breaks or forbids are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(
        character if character.isprintable() else json.dumps(character)[1:-1] for character in text
    )
