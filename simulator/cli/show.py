"""`doppelsim show`."""

from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Lang, RunArgument
from simulator.cli.printing import say
from simulator.core.language import tr

_SHOWN = 10


def show(
    run: RunArgument,
    cause: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Ended this way, such as loop.")
    ] = None,
    persona: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Of this persona.")] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="NAME", help="With this target.")] = None,
    node: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="That ran this node, by title or id.")
    ] = None,
    finding: Annotated[list[str] | None, typer.Option(metavar="ID", help="Behind this finding.")] = None,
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
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Labelled so in the web app: good, bad or none.")
    ] = None,
    lang: Lang = None,
) -> None:
    """Print transcripts, also of a run that is still going. Each filter can be repeated.

    Example: doppelsim show reports/survey --cause timeout --slowest 3
    """
    from simulator.analysis.transcripts.picking import Selection
    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.reading import find_transcripts
    from simulator.views.text import console
    from simulator.views.transcripts import print_transcript

    choose_language(lang, run=run)
    selection = Selection(
        cause or (),
        persona or (),
        target or (),
        number or (),
        bool(slowest),
        slowest or limit,
        node or (),
        finding or (),
        label or (),
    )
    transcripts, matched, still_running = run_sync(find_transcripts(run, selection))
    screen = console()
    for transcript in transcripts:
        print_transcript(transcript, screen)
    if still_running:
        say(tr("The run is still going. Only conversations that have ended are shown."), stderr=True)
    if not matched:
        say(tr("No conversation matches."), stderr=True)
    elif (shown := len(transcripts)) < matched and not slowest:
        say(
            tr("That is {shown:,} of {total:,}; --limit 0 prints all.", shown=shown, total=matched),
            stderr=True,
        )
