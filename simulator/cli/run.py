"""`doppelsim run` and `doppelsim resume`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import Changes, Dask, Lang, Otel, Out, Prometheus, RunArgument, Workers, Yes
from simulator.cli.practice_scenario import start_practice
from simulator.errors import bad_input


def run(
    scenario: Annotated[Path | None, typer.Argument(metavar="[SCENARIO]", help="A scenario file.")] = None,
    out: Out = None,
    changes: Changes = None,
    conversations: Annotated[
        int | None, typer.Option("--conversations", "-n", metavar="N", help="How many conversations.")
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option("--concurrency", "-c", metavar="N", help="How many at once.")
    ] = None,
    workers: Workers = None,
    dask: Dask = None,
    prometheus: Prometheus = None,
    otel: Otel = False,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Dify's API; the key is DIFY_API_KEY.")
    ] = None,
    persona: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Describe a persona. Repeat it for more.")
    ] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sheet of questions and their expected answers.")
    ] = None,
    until: Annotated[
        list[str] | None, typer.Option(metavar="PHRASE", help="The bot's closing phrase. Repeat it for more.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Plays the personas; reads OPENAI_API_KEY, OPENAI_BASE_URL."),
    ] = None,
    yes: Yes = False,
    lang: Lang = None,
) -> None:
    """Have the personas talk to the bot, and record every turn.

    \b
    Examples:
      doppelsim run scenario.yaml -n 300 -c 50
      doppelsim run --url http://localhost/v1 --questions faq.xlsx
      doppelsim run --url http://localhost/v1 --model gpt-6-luna --persona "A busy nurse" --until "Goodbye"
    """
    from simulator.cli.asking import asker
    from simulator.cli.terminal import print_and_exit, run_in_terminal
    from simulator.jobs.run import run_scenario
    from simulator.runner.executor import RunOptions
    from simulator.scenario.overrides import parse_changes

    choose_language(lang, scenario=scenario, changes=changes)
    start_practice(scenario)
    flags: dict[str, Any] = {
        "target.url": url,
        "llm.model": model,
        "personas": persona,
        # A path in a scenario counts from its folder, but this one from the current one.
        "questions": questions and questions.absolute(),
        "stop.phrases": until,
    }
    flags |= {"load.conversations": conversations, "load.concurrency": concurrency}
    if scenario is None:
        given: dict[str, object] = {"--url URL": url}
        if persona or not questions:
            given |= {"--persona TEXT": persona, "--model NAME": model}
        if missing := [flag for flag, value in given.items() if not value]:
            raise bad_input(
                "Give a scenario file (`doppelsim init` writes one), or {missing}.",
                missing=" and ".join(missing),
            )
    source = scenario or {"target": {"api_key": "${DIFY_API_KEY}"}}
    overrides = {key: value for key, value in flags.items() if value is not None} | parse_changes(changes)
    asks = asker(yes, unattended=False), asker(yes, unattended=True)
    options = RunOptions(workers, dask, (), prometheus, otel, *asks)
    print_and_exit(*run_in_terminal(lambda given, _: run_scenario(source, out, overrides, given), options))


def resume(
    run: RunArgument,
    changes: Changes = None,
    workers: Workers = None,
    dask: Dask = None,
    prometheus: Prometheus = None,
    otel: Otel = False,
    retry: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CAUSE",
            help="Also hold again what ended this way. `failed` is every failure of the bot, `lost` what an "
            "outage ended, and `unusable` what `export` leaves out. Repeatable.",
        ),
    ] = None,
    yes: Yes = False,
    lang: Lang = None,
) -> None:
    """Finish an interrupted run. Only limits and keys may change.

    \b
    Examples:
      doppelsim resume reports/survey --set budget.usd=10
      doppelsim resume reports/survey --retry connection_error
    """
    from simulator.cli.asking import asker
    from simulator.cli.terminal import print_and_exit, run_in_terminal
    from simulator.jobs.resume import resume_run
    from simulator.runner.executor import RunOptions
    from simulator.scenario.overrides import parse_changes

    choose_language(lang, run=run)
    start_practice(run=run)
    overrides, causes = parse_changes(changes), retry or ()
    options = RunOptions(workers, dask, (), prometheus, otel, asker(yes, unattended=False))
    print_and_exit(
        *run_in_terminal(lambda given, _: resume_run(run, overrides, given, retry=causes), options)
    )
