"""`doppelsim export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Force, Lang, RunArgument
from simulator.cli.printing import say, warn
from simulator.core.language import tr, translate


class ExportFormat(StrEnum):
    OPENAI = "openai"
    SHAREGPT = "sharegpt"
    CSV = "csv"
    XLSX = "xlsx"
    SCENARIO = "scenario"


def export(
    run: RunArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    file_format: Annotated[
        ExportFormat | None,
        typer.Option(
            "--format", help="Default: by the suffix of --out, with openai for .jsonl and scenario for .yaml."
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Keep failed, looping, cut-off and duplicate conversations.")
    ] = False,
    attributes: Annotated[
        bool,
        typer.Option("--attributes", help="JSONL: add each persona's name and attributes, for `replay`."),
    ] = False,
    target: Annotated[str | None, typer.Option(metavar="NAME", help="Only this target's.")] = None,
    cause: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only those that ended this way.")
    ] = None,
    persona: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this persona's.")] = None,
    finding: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only those behind this finding.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only those labelled so in the web app: good, bad or none."),
    ] = None,
    force: Force = False,
    lang: Lang = None,
) -> None:
    """Write the conversations as a dataset, without failed, looping, cut-off or duplicate ones.

    --cause, --persona, --finding and --label can be repeated. One that asks for failures keeps them.
    --format scenario writes the conversations behind findings as a test that fails while they stand.

    \b
    Examples:
      doppelsim export reports/survey --format openai --out survey.jsonl
      doppelsim export reports/support --format scenario --out regression.yaml
    """
    from simulator.analysis.model import Summary
    from simulator.analysis.transcripts.picking import Selection
    from simulator.cli.terminal import print_offers
    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.export import export_folder
    from simulator.jobs.report import open_run

    choose_language(lang, run=run)
    only = Selection(cause or (), persona or (), findings=finding or (), labels=label or ())
    existed = out.is_file()
    exported = run_sync(
        export_folder(
            run,
            out,
            file_format,
            everything=everything,
            attributes=attributes,
            target=target,
            only=only,
            force=force,
        )
    )
    say(translate(exported.message))
    if exported.left_out:
        stored = open_run(run)
        print_offers(stored, Summary.of(stored))
    if existed:
        say(tr("Replaced the earlier {file}.", file=out))
    warn(*exported.warnings)
