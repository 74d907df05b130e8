"""`doppelsim compare`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Lang
from simulator.cli.printing import print_json
from simulator.errors import bad_input


def compare(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run with several targets, or the baseline run.")
    ],
    other: Annotated[
        Path | None, typer.Argument(metavar="OTHER_RUN", help="A second run, to compare with the first.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Compare only this, such as latency_ms.p95. Repeat it for more."),
    ] = None,
    margin: Annotated[
        str,
        typer.Option(
            metavar="PERCENT",
            help="A difference within this part of the baseline is `same`. Shares: 2 points.",
        ),
    ] = "5%",
    as_json: AsJson = False,
    as_markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown for a pull request.")
    ] = False,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 1 if answers, speed or errors are worse.")
    ] = False,
    lang: Lang = None,
) -> None:
    """Say what got better or worse between two versions of a bot.

    Compares the targets of one run, or two runs. The first is the baseline.

    Example: doppelsim compare reports/before reports/after --fail-on-regression
    """

    from simulator.core.timing.eventloop import run_sync
    from simulator.errors import ExitCode, RunError
    from simulator.jobs.compare import compare_folders
    from simulator.views.compare import markdown, print_comparison
    from simulator.views.names import warning_text
    from simulator.views.text import console, safe

    choose_language(lang, run=run)
    if as_json and as_markdown:
        raise bad_input("--json and --markdown both write to standard output. Choose one.")
    relative_margin = _parse_margin(margin)
    result, verdict = run_sync(
        compare_folders(run, other, metric or (), relative_margin, fail_on_regression=fail_on_regression)
    )
    if as_json:
        print_json(result, verdict=verdict)
    elif as_markdown:
        # A pull request takes UTF-8, whatever this machine's locale is.
        typer.echo(markdown(result).encode(), nl=False)
    else:
        print_comparison(result, console(), verdict=verdict)
    sys.stdout.flush()
    for item in result.warnings:
        console(stderr=True).print(safe(warning_text(item), "yellow"))
    if verdict.exit_code == ExitCode.COULD_NOT_RUN and result.doubt:
        raise RunError(result.doubt)
    raise typer.Exit(verdict.exit_code)


def _parse_margin(text: str) -> float:
    from simulator.scenario.values import NUMBER, plain

    if match := re.fullmatch(rf"({NUMBER}) ?(%)?", plain(text)):
        margin = float(match[1]) / (100 if match[2] else 1)
        if margin < 1:
            return margin
    raise bad_input("--margin {text}: write a percentage below 100%, such as 5%.", text=text[:40])
