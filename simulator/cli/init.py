"""`doppelsim init` and `doppelsim schema`."""

import json
from pathlib import Path
from typing import Annotated

import typer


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
) -> None:
    """Write a commented scenario, and its JSON Schema for your editor.

    Example: doppelsim init --url http://localhost/v1
    """
    from simulator.core.eventloop import run_sync
    from simulator.jobs.init import init_scenario
    from simulator.views.text import console, safe

    app = run_sync(init_scenario(file, url))
    found = ", with the app's inputs and suggested questions" if app else ""
    console().print(safe(f"Wrote {file}{found}. Edit it, then try: doppelsim check {file}"), soft_wrap=True)


def schema() -> None:
    """Print the JSON Schema of a scenario.

    Example: doppelsim schema > scenario.schema.json
    """
    from simulator.jobs.init import scenario_schema

    print(json.dumps(scenario_schema(), indent=2))
