"""The commands that make a dataset: `personas`, `judge` and `export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.options import RunArgument


class ExportFormat(StrEnum):
    OPENAI = "openai"
    SHAREGPT = "sharegpt"
    CSV = "csv"
    XLSX = "xlsx"


def personas(
    brief: Annotated[str, typer.Argument(metavar="BRIEF", help="One sentence on who uses the bot.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .yaml, .json, .jsonl or .csv file.")],
    count: Annotated[int, typer.Option(metavar="N", help="How many personas.")] = 20,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that writes them.")] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The model's API. Default: OPENAI_BASE_URL.")
    ] = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take `llm` and `language` from this scenario.")
    ] = None,
    language: Annotated[str | None, typer.Option(help="Such as ja. Default: that of the brief.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides how the traits are combined.")] = 0,
    concurrency: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Model calls at once. Default: 8.")
    ] = None,
) -> None:
    """Have a model write distinct personas, in a file that `run` reads.

    Example: doppelsim personas "Convenience store shoppers" --count 50 --model gpt-4o-mini --out people.yaml
    """
    from simulator.errors import RunError
    from simulator.personas.commission import Commission, write_persona_file
    from simulator.views.tally import tally
    from simulator.views.text import console, safe

    commission = Commission(brief, count, out, scenario, model, url, language, seed, concurrency)
    with tally("Personas") as on_progress:
        written = write_persona_file(commission, on_progress)
    if written.personas:
        said = f"Wrote {written.personas:,} personas to {out} ({written.tokens:,} tokens)."
        console().print(safe(said), soft_wrap=True)
        if written.used_general_axes:
            console(stderr=True).print("The model named no usable axes, so general ones were used.")
    if written.interrupted:
        raise typer.Exit(130)
    if written.personas < count:
        raise RunError(f"Only {written.personas:,} of {count:,} personas were written. {written.shortfall}")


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
) -> None:
    """Have a model score each transcript against the scenario's `judge` criteria.

    Run it again to go on after an interruption: no judgment is paid for twice.

    Example: doppelsim judge reports/survey --set "judge.criteria.polite=The bot stays polite."
    """
    from simulator.errors import RunError
    from simulator.judge import judge_folder
    from simulator.views.judged import judged_view
    from simulator.views.tally import tally
    from simulator.views.text import console, safe

    try:
        with tally("Judged") as on_progress:
            judged = judge_folder(run, changes or (), scenario, on_progress)
    except KeyboardInterrupt:
        console(stderr=True).print(
            "Interrupted. What was judged is kept: the same command goes on from there."
        )
        raise typer.Exit(130) from None
    console().print(judged_view(judged.run.summary))
    for warning in judged.warnings:
        console(stderr=True).print(safe(warning, "yellow"), soft_wrap=True)
    if judged.failure:
        raise RunError(judged.failure)
    raise typer.Exit(judged.exit_code)


def export(
    run: RunArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    file_format: Annotated[
        ExportFormat | None,
        typer.Option("--format", help="Default: by the suffix of --out, with openai for .jsonl."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Keep failed, looping and duplicate conversations.")
    ] = False,
    target: Annotated[str | None, typer.Option(metavar="NAME", help="Only this target's.")] = None,
) -> None:
    """Write the conversations as a dataset, without failed, looping or duplicate ones.

    Example: doppelsim export reports/survey --format openai --out survey.jsonl
    """
    from simulator.export import export_run
    from simulator.report import open_run
    from simulator.views.text import console, safe

    exported = export_run(open_run(run), out, file_format, everything=everything, target=target)
    console().print(safe(exported.account), soft_wrap=True)
    for warning in exported.warnings:
        console(stderr=True).print(safe(warning, "yellow"), soft_wrap=True)
