"""`doppelsim judge`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Lang, RunArgument, Yes
from simulator.cli.practice_scenario import start_practice
from simulator.cli.printing import say, warn
from simulator.core.language import tr

if TYPE_CHECKING:
    from simulator.jobs.judge.scoring import Scored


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
    yes: Yes = False,
) -> None:
    """Have a model score each transcript against the scenario's `judge` criteria.

    Run it again to go on after an interruption: no judgment is paid for twice.

    Example: doppelsim judge reports/survey --set "judge.criteria.polite=The bot stays polite."
    """
    from simulator.analysis.model import Summary
    from simulator.errors import RunError
    from simulator.jobs.judge.scoring import BY_CRITERIA
    from simulator.views.judged import judged_view
    from simulator.views.text import console
    from simulator.views.verdict import print_verdict

    choose_language(lang, run=run)
    judged = score(run, BY_CRITERIA, changes, scenario, yes)
    summary = Summary.of(judged.run)
    console().print(judged_view(summary), "")
    print_verdict(summary.verdict, console())
    if judged.failure:
        raise RunError(judged.failure)
    raise typer.Exit(judged.exit_code)


def score(
    run: Path, checks: Sequence[str], changes: list[str] | None, file: Path | None, yes: bool
) -> "Scored":
    from simulator.cli.asking import asker
    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.judge.scoring import score_folder
    from simulator.scenario.overrides import parse_changes
    from simulator.views.progress_bar import progress_bar

    start_practice(run=run)
    ask = asker(yes, unattended=False)
    try:
        with progress_bar(tr("Judged")) as on_progress:
            scored = run_sync(score_folder(run, checks, ask, parse_changes(changes), file, on_progress))
    except KeyboardInterrupt:
        say(tr("Interrupted. What was judged is kept: the same command goes on from there."), stderr=True)
        raise typer.Exit(130) from None
    warn(*(warning for warning in scored.warnings if warning != scored.failure))
    return scored
