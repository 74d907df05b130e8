"""Finds out what a dropped file is, and what it adds to the form."""

from pathlib import Path, PurePosixPath

from simulator.core.language import about, tr, translate
from simulator.core.timing.eventloop import in_thread
from simulator.errors import InputError, bad_input
from simulator.jobs.aiming import aim_at_app
from simulator.jobs.init_draft import OWN_NUMBERS
from simulator.scenario.files.documents import parse_json, parse_yaml
from simulator.scenario.files.dsl_package import is_wrapped, unwrapped
from simulator.scenario.files.logs.headers import ColumnsUnclear
from simulator.scenario.files.personas import read_personas
from simulator.scenario.files.population import read_rows
from simulator.scenario.files.text import MAX_YAML_BYTES
from simulator.scenario.loading import scenario_data
from simulator.scenario.log_columns import LogColumnNames
from simulator.scenario.population import Rows
from simulator.scenario.values import Data
from simulator.store.chat_logs import read_logs
from simulator.views.aims import aim_lines
from simulator.views.names import listed
from simulator.web.setup.again import store_dsl
from simulator.web.setup.files import SUFFIXES, with_header
from simulator.web.setup.kinds import guess_kind
from simulator.web.setup.persona_rows import MOST_ROWS, row_of
from simulator.web.setup.reading import opened_form
from simulator.web.workspace import Workspace, file_stem


async def take_upload(
    workspace: Workspace, given_name: str, content: bytes, kind: str, names: LogColumnNames
) -> Data:
    """`kind` is personas, population, logs, dsl, scenario, input, or "" if the user has not said."""
    given = PurePosixPath(given_name.replace("\\", "/"))
    name = f"{file_stem(given.stem) or 'file'}.{file_stem(given.suffix).lower()}".rstrip(".")
    if not content:
        raise bad_input("{name} is empty.", name=name)
    if kind == "input":
        return {"path": workspace.store(name, content)}
    # A workbook is an archive too.
    if is_wrapped(content) and (kind == "dsl" or name.endswith((".ifpkg", *SUFFIXES))):
        # It is kept as YAML, in which its keys can be masked.
        content = (await in_thread(lambda: unwrapped(content, name))).encode()
        name, kind = f"{PurePosixPath(name).stem}.yml", "dsl"
    document = await in_thread(lambda: _document(name, content, is_expected=kind in ("dsl", "scenario")))
    if kind == "scenario" or document.keys() & {"target", "targets"}:
        # It can hold keys, so it is never written to disk.
        form = opened_form(
            scenario_data({"name": given.stem, **document}), name, workspace.keys, workspace.folder
        )
        return {"form": with_header(form, content[:1000].decode(errors="replace"))}
    if kind == "dsl" or "app" in document:
        return await aimed_personas(workspace, store_dsl(workspace, name, content, document))
    if not kind and (guess := await in_thread(lambda: guess_kind(name, content))):
        return {"guess": guess}
    try:
        with workspace.stored_if_read(name, content) as path:
            file = workspace.path(path)
            return await in_thread(lambda: _people_in(file, path, kind, names))
    except ColumnsUnclear as unclear:
        columns = {"examples": list(unclear.examples.items()), "known": unclear.known}
        return {"columns": columns | {"problem": translate(about(name, unclear.problem))}}
    except InputError as error:
        raise InputError(str(error).replace(str(file), name)) from None


async def aimed_personas(workspace: Workspace, dsl: str, unreached: Path | None = None) -> Data:
    """A scripted persona for each route through the app, with the inputs that lead there."""
    aiming = await aim_at_app(workspace.path(dsl), unreached)
    assert aiming
    personas = aiming.scripted()
    numbers = OWN_NUMBERS if (own := aiming.own_inputs) else {}
    return {
        "dsl": dsl,
        "personas": list(map(row_of, personas)),
        "inputs": aiming.inputs | own,
        "population": aimed_population(personas, list(aiming.people.attribute_of.values())) | numbers,
        "notes": list(aim_lines(aiming.aims)),
    }


def aimed_population(personas: list[Data], attributes: list[str]) -> Data:
    """Values for a persona that lacks an attribute which an input uses, such as one that is typed later."""
    values = {name: [p.get("attributes", {}).get(name, "") for p in personas] for name in attributes}
    return {name: list(dict.fromkeys(found)) or [""] for name, found in values.items()}


def _document(name: str, content: bytes, *, is_expected: bool) -> Data:
    """The mapping in a YAML or JSON file. Any other file gives an empty one, unless it `is_expected`."""
    try:
        if not name.endswith(SUFFIXES) or len(content) > MAX_YAML_BYTES:
            raise bad_input("{name} is not a YAML file, or is too large for one.", name=name)
        parse = parse_json if name.endswith(".json") else parse_yaml
        document = parse(content.decode("utf-8-sig"), name)
    except (InputError, UnicodeDecodeError) as error:
        if is_expected and isinstance(error, InputError):
            raise
        if is_expected:
            raise bad_input("{name} is not saved as UTF-8. Save it again.", name=name) from None
        return {}
    return document if isinstance(document, dict) else {}


def _people_in(file: Path, path: str, kind: str, names: LogColumnNames) -> Data:
    if kind == "population":
        return {"population_file": path, "notes": [_drawn_from(read_rows(Rows(table=str(file)), None))]}
    if kind == "logs":
        return {"logs": path, "count": len(read_logs(file, None, names).conversations)}
    personas = [persona.model_dump(exclude_unset=True) for persona in read_personas(file)]
    if len(personas) <= MOST_ROWS:
        return {"personas": list(map(row_of, personas))}
    return {
        "persona_file": path,
        "count": len(personas),
        "all_scripted": all(persona.get("script") for persona in personas),
    }


def _drawn_from(rows: Rows) -> str:
    return tr(
        "Each conversation gets one of {n:,} rows, and the model sees its values: {columns}.",
        n=len(rows.weighted),
        columns=listed(rows.columns),
    )
