"""`doppelsim findings`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Lang, RunArgument
from simulator.core.language import english, plain, tr, tr_plural, translate

if TYPE_CHECKING:
    from simulator.jobs.judge.review import Reviewed


def findings(
    run: RunArgument,
    as_json: AsJson = False,
    with_model: Annotated[
        bool, typer.Option("--with-model", help="Also have the judge's model note each transcript's failure.")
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
) -> None:
    """Print what is wrong with the bot, worst first.

    Example: doppelsim findings reports/support
    """
    import json

    import msgspec

    from simulator.analysis.findings.noted import note_warnings
    from simulator.core.timing.eventloop import run_sync
    from simulator.errors import InputError, RunError
    from simulator.jobs.findings import findings_in
    from simulator.views.findings import print_findings
    from simulator.views.text import console, safe

    choose_language(lang, run=run)
    if (changes or scenario) and not with_model:
        raise InputError(english("--set and --scenario choose the model. Add --with-model, or remove them."))
    reviewed = _review(run, changes, scenario) if with_model else None
    failure = reviewed and reviewed.failure
    opened, found = run_sync(findings_in(run))
    # After a model has failed, an empty list would read as a healthy bot.
    if found or not failure:
        if as_json:
            data = {"findings": msgspec.to_builtins(found, enc_hook=plain), "verdict": opened.verdict}
            print(json.dumps(data, indent=2))
        else:
            print_findings(found, opened, console())
    if failure:
        raise RunError(failure)
    if reviewed and not as_json:
        said = tr_plural(
            "The model read {n:,} transcript.", "The model read {n:,} transcripts.", reviewed.read
        )
        console().print(safe(said), soft_wrap=True)
    for warning in note_warnings(opened):
        console(stderr=True).print(safe(translate(warning.message), "yellow"), soft_wrap=True)


def _review(run: Path, changes: list[str] | None, scenario: Path | None) -> "Reviewed":
    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.judge.review import review_folder
    from simulator.scenario.overrides import parse_changes
    from simulator.views.progress_bar import progress_bar
    from simulator.views.text import console

    try:
        with progress_bar(tr("Transcripts read")) as on_progress:
            return run_sync(review_folder(run, parse_changes(changes), scenario, on_progress))
    except KeyboardInterrupt:
        console(stderr=True).print(
            tr("Interrupted. The notes are kept: the same command goes on from there.")
        )
        raise typer.Exit(130) from None
