"""`doppelsim personas`."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.init import Unreached
from simulator.cli.language import choose_language
from simulator.cli.options import Calls, Lang, Writer, Yes
from simulator.cli.practice_scenario import start_practice
from simulator.cli.printing import say, warn
from simulator.core.language import english, tr


def personas(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .yaml, .json, .jsonl or .csv file.")],
    brief: Annotated[
        str, typer.Argument(metavar="[BRIEF]", help="One sentence on who uses the bot. Optional with a file.")
    ] = "",
    count: Annotated[int, typer.Option(metavar="N", help="How many personas.")] = 20,
    dsl: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A Dify export: aim the personas at its branches.")
    ] = None,
    unreached: Unreached = None,
    model: Writer = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The model's API. Default: OPENAI_BASE_URL.")
    ] = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take `llm` and `language` from this scenario.")
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="Such as ja. Default: that of the app or the brief.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides how the traits are combined.")] = 0,
    concurrency: Calls = None,
    lang: Lang = None,
    from_logs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Real logs: write people like their users. Some go to the model."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=HEADER", help="Which column of the logs is which, such as query=Text."),
    ] = None,
    yes: Yes = False,
) -> None:
    """Have a model write distinct personas, in a file that `run` reads.

    Example: doppelsim personas "Convenience store shoppers" --count 50 --model gpt-6-luna --out people.yaml
    """
    from simulator.cli.asking import asker
    from simulator.core.timing.eventloop import run_sync
    from simulator.errors import RunError
    from simulator.jobs.write_personas import PersonaRequest, write_persona_file
    from simulator.views.aims import aim_lines
    from simulator.views.progress_bar import progress_bar

    choose_language(lang, scenario=scenario)
    start_practice(scenario)
    request = PersonaRequest(
        brief,
        count,
        out,
        scenario,
        model,
        url,
        language,
        seed,
        concurrency,
        dsl,
        unreached,
        from_logs,
        column or (),
    )

    with progress_bar(tr("Personas")) as on_progress:
        written = run_sync(write_persona_file(request, on_progress, warn, asker(yes, unattended=False)))
    if written.personas:
        said = tr(
            "Wrote {personas:,} personas to {out} ({tokens:,} tokens).",
            personas=written.personas,
            out=out,
            tokens=written.tokens,
        )
        say(said)
        if from_logs:
            advice = tr(
                "The file holds real users' messages, so read it before you share it. Set "
                "`load.conversations` in the scenario, so that each persona talks as its weight says."
            )
            say(advice)
        if written.used_general_axes:
            say(tr("The model named no usable axes, so general ones were used."), stderr=True)
    if written.aims and written.personas == written.wanted:
        say("\n".join(aim_lines(written.aims)))
    if written.personas and written.scenario_keys:
        say(tr("Put this in your scenario, so that each persona's attributes reach the app:"))
        say(written.scenario_keys)
    if written.interrupted:
        raise typer.Exit(130)
    if written.personas < written.wanted:
        raise RunError(
            english(
                "Only {written:,} of {wanted:,} personas were written.",
                written=written.personas,
                wanted=written.wanted,
            )
            + " "
            + written.shortfall
        )
