"""`doppelsim init` and `doppelsim schema`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Lang
from simulator.core.language import tr
from simulator.core.shell import command_line

Unreached = Annotated[
    Path | None, typer.Option(metavar="RUN", help="With --dsl: aim only at what this run did not reach.")
]


def init(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="The file to write.")] = Path(
        "scenario.yaml"
    ),
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Read the inputs of this Dify app; the key is DIFY_API_KEY."
        ),
    ] = None,
    dsl: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A Dify export: write a persona for each of its routes."),
    ] = None,
    unreached: Unreached = None,
    lang: Lang = None,
) -> None:
    """Write a commented scenario, and its JSON Schema for your editor.

    Example: doppelsim init --url http://localhost/v1
    """
    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.init import SCHEMA_FILE, init_scenario
    from simulator.targets.dify.app import FILE_KINDS
    from simulator.views.aims import aim_lines
    from simulator.views.text import console, safe

    choose_language(lang)
    had_schema = (schema_file := file.parent / SCHEMA_FILE).is_file()
    draft = run_sync(init_scenario(file, url, dsl, unreached))
    lines = [tr("Wrote {file}.", file=file)]
    if had_schema:
        lines.append(tr("Replaced the earlier {file}.", file=schema_file))
    if draft.aims and not draft.personas:
        console().print(safe("\n".join(aim_lines(draft.aims))), soft_wrap=True)
        return
    if draft.aims:
        lines += [tr("Scripted personas: {n:,}.", n=len(draft.personas)), *aim_lines(draft.aims)]
        if not url:
            lines.append(tr("Set `target.url` to your Dify's API, and put the app's key in DIFY_API_KEY."))
    if draft.inputs:
        lines.append(
            tr(
                "It has the app's inputs: {names}.",
                names=", ".join((field.variable for field, _ in draft.inputs)),
            )
        )
    if selects := [name for name, values in draft.population.items() if isinstance(values, list)]:
        lines.append(tr("`population` varies the options of: {names}.", names=", ".join(selects)))
    if draft.has_questions:
        lines.append(tr("Its script begins with one of the app's suggested questions."))
    for field in draft.to_fill:
        lines.append(
            tr(
                "Fill in `target.inputs.{variable}`: the app requires a file there. Write its path or URL.",
                variable=field.variable,
            )
            if field.kind in FILE_KINDS
            else tr(
                "Fill in `target.inputs.{variable}`: the app requires a value there.", variable=field.variable
            )
        )
    for line in (*lines, tr("Edit it, then try: {command}", command=command_line("check", file))):
        console().print(safe(line), soft_wrap=True)


def schema() -> None:
    """Print the JSON Schema of a scenario.

    Example: doppelsim schema > scenario.schema.json
    """
    from simulator.jobs.init import scenario_schema

    print(json.dumps(scenario_schema(), indent=2))
