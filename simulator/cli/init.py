"""`doppelsim init` and `doppelsim schema`."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Lang
from simulator.cli.printing import print_json, say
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

    choose_language(lang)
    had_schema = (schema_file := file.parent / SCHEMA_FILE).is_file()
    draft = run_sync(init_scenario(file, url, dsl, unreached))
    if draft.aims and not draft.personas:
        say("\n".join(aim_lines(draft.aims)))
        return
    say(tr("Wrote {file}.", file=file))
    if had_schema:
        say(tr("Replaced the earlier {file}.", file=schema_file))
    if draft.aims:
        say("\n".join([tr("Scripted personas: {n:,}.", n=len(draft.personas)), *aim_lines(draft.aims)]))
        if not url:
            say(tr("Set `target.url` to your Dify's API, and put the app's key in DIFY_API_KEY."))
    if inputs := [field.variable for field, _ in draft.inputs]:
        say(tr("It has the app's inputs: {names}.", names=", ".join(inputs)))
    if selects := [name for name, values in draft.population.items() if isinstance(values, list)]:
        say(tr("`population` varies the options of: {names}.", names=", ".join(selects)))
    if draft.has_questions:
        say(tr("Its script begins with one of the app's suggested questions."))
    for field in draft.to_fill:
        say(
            tr(
                "Fill in `target.inputs.{variable}`: the app requires a file there. Write its path or URL.",
                variable=field.variable,
            )
            if field.kind in FILE_KINDS
            else tr(
                "Fill in `target.inputs.{variable}`: the app requires a value there.", variable=field.variable
            )
        )
    say(tr("Edit it, then try: {command}", command=command_line("check", file)))


def schema() -> None:
    """Print the JSON Schema of a scenario.

    Example: doppelsim schema > scenario.schema.json
    """
    from simulator.jobs.init import scenario_schema

    print_json(scenario_schema())
