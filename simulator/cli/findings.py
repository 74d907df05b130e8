"""`doppelsim findings`."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.judge import score
from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Lang, RunArgument, Yes
from simulator.cli.printing import print_json, warn
from simulator.errors import bad_input


def findings(
    run: RunArgument,
    as_json: AsJson = False,
    with_model: Annotated[
        bool, typer.Option("--with-model", help="Also have a model review the replies and grade answers.")
    ] = False,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="With --with-model: change `judge.llm`, `llm` or `budget`."
        ),
    ] = None,
    scenario: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --with-model: take `judge.llm`, `llm` and `budget` from it."),
    ] = None,
    lang: Lang = None,
    yes: Yes = False,
) -> None:
    """Print what is wrong with the bot, worst first.

    Example: doppelsim findings reports/support
    """

    from simulator.analysis.findings.noted import note_warnings
    from simulator.core.timing.eventloop import run_sync
    from simulator.errors import RunError
    from simulator.jobs.reading import findings_in
    from simulator.views.findings import print_findings
    from simulator.views.text import console

    choose_language(lang, run=run)
    if (changes or scenario) and not with_model:
        raise bad_input("--set and --scenario choose the model. Add --with-model, or remove them.")
    failure = None
    if with_model:
        from simulator.jobs.judge.scoring import FOR_FINDINGS

        failure = score(run, FOR_FINDINGS, changes, scenario, yes).failure
    opened, found = run_sync(findings_in(run))
    # After a model has failed, an empty list would read as a healthy bot.
    if found or not failure:
        if as_json:
            print_json({"findings": found}, verdict=opened.verdict)
        else:
            print_findings(found, opened, console())
    if failure:
        raise RunError(failure)
    warn(*(warning.message for warning in note_warnings(opened)))
