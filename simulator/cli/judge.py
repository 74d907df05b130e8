"""`doppelsim judge`."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Lang, RunArgument
from simulator.cli.practice_scenario import start_practice
from simulator.core.language import tr, translate


def judge(
    run: RunArgument,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change `judge`, `llm`, `budget` or `thresholds`."),
    ] = None,
    scenario: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take `judge`, `llm`, `budget` and `thresholds` from this file."),
    ] = None,
    lang: Lang = None,
) -> None:
    """Have a model score each transcript against the scenario's `judge` criteria.

    Run it again to go on after an interruption: no judgment is paid for twice.

    Example: doppelsim judge reports/survey --set "judge.criteria.polite=The bot stays polite."
    """
    from simulator.analysis.model import Summary
    from simulator.core.timing.eventloop import run_sync
    from simulator.errors import RunError
    from simulator.jobs.judge import judge_folder
    from simulator.scenario.overrides import parse_changes
    from simulator.views.judged import judged_view
    from simulator.views.progress_bar import progress_bar
    from simulator.views.text import console, safe

    choose_language(lang, run=run)
    start_practice(run=run)
    try:
        with progress_bar(tr("Judged")) as on_progress:
            judged = run_sync(judge_folder(run, parse_changes(changes), scenario, on_progress))
    except KeyboardInterrupt:
        console(stderr=True).print(
            tr("Interrupted. What was judged is kept: the same command goes on from there.")
        )
        raise typer.Exit(130) from None
    console().print(judged_view(Summary.of(judged.run)))
    for warning in judged.warnings:
        console(stderr=True).print(safe(translate(warning), "yellow"), soft_wrap=True)
    if judged.failure:
        raise RunError(judged.failure)
    raise typer.Exit(judged.exit_code)
