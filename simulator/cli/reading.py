"""The commands that read a run: `report` and `show`."""

import json
from typing import Annotated

import typer

from simulator.cli.options import AsJson, RunArgument

_SHOWN = 10


def report(run: RunArgument, as_json: AsJson = False) -> None:
    """Print a run's summary and rewrite its report.html.

    On a killed run it first builds the Parquet files from what is there.

    Example: doppelsim report reports/survey --json
    """
    from simulator.report import open_run

    opened = open_run(run, rewrite=True)
    if as_json:
        print(json.dumps(opened.summary, indent=2))
    else:
        from simulator.cli.attend import print_run

        print_run(opened)


def show(
    run: RunArgument,
    cause: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Ended this way, such as loop.")
    ] = None,
    persona: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Of this persona.")] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="NAME", help="With this target.")] = None,
    number: Annotated[
        list[int] | None,
        typer.Option("--number", "--conversation", metavar="N", min=0, max=2**62, help="This conversation."),
    ] = None,
    slowest: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The N with the slowest replies, slowest first.")
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", metavar="N", min=0, help="At most N; 0 is all.")
    ] = _SHOWN,
) -> None:
    """Print transcripts. Each filter can be repeated.

    Example: doppelsim show reports/survey --cause timeout --slowest 3
    """
    from simulator.analysis.transcripts import Selection, pick
    from simulator.report import open_run
    from simulator.views.text import console
    from simulator.views.transcripts import print_transcript

    selection = Selection(
        cause or (), persona or (), target or (), number or (), bool(slowest), slowest or limit
    )
    transcripts, matched = pick(open_run(run), selection)
    screen = console()
    for transcript in transcripts:
        print_transcript(transcript, screen)
    if not matched:
        console(stderr=True).print("No conversation matches.")
    elif len(transcripts) < matched and not slowest:
        console(stderr=True).print(f"That is {len(transcripts):,} of {matched:,}; --limit 0 prints all.")
