"""`doppelsim report`."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Lang, RunArgument
from simulator.cli.printing import print_json


def report(
    run: RunArgument,
    as_json: AsJson = False,
    dsl: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Store this DSL's graph in the run, and draw it.")
    ] = None,
    lang: Lang = None,
) -> None:
    """Print a run's summary and rewrite its report.html.

    On a killed run it first builds the Parquet files from what is there.

    Example: doppelsim report reports/survey --json
    """
    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.coverage import report_with_dsl
    from simulator.jobs.report import report_folder

    choose_language(lang, run=run)
    opened = run_sync(report_with_dsl(run, dsl) if dsl else report_folder(run))
    if as_json:
        print_json(opened.summary)
    else:
        from simulator.cli.terminal import print_run

        print_run(opened)
