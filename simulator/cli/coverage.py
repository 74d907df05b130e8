"""`doppelsim coverage`."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Lang, RunArgument
from simulator.cli.printing import print_json


def coverage(
    run: RunArgument,
    dsl: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The app's DSL export. Default: the run's `target.dsl`."),
    ] = None,
    as_json: AsJson = False,
    lang: Lang = None,
) -> None:
    """Print which nodes and branches of the Dify app a run reached.

    Example: doppelsim coverage reports/support --dsl support.yml
    """

    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.coverage import coverage_of
    from simulator.jobs.snapshot import open_run_or_snapshot
    from simulator.views.coverage import print_coverage
    from simulator.views.text import console

    choose_language(lang, run=run)
    found = run_sync(coverage_of(run, dsl))
    if as_json:
        print_json(found, verdict=open_run_or_snapshot(run).verdict)
    else:
        print_coverage(found, console())
