"""The commands that talk to a bot: `run`, `resume`, `check` and `capacity`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from simulator.cli.options import (
    AsJson,
    Changes,
    Dask,
    Out,
    RunArgument,
    ScenarioArgument,
    Workers,
    parse_flag_duration,
)
from simulator.errors import ExitCode, InputError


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
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Dify's API; the key is DIFY_API_KEY.")
    ] = None,
    persona: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Describe a persona. Repeat it for more.")
    ] = None,
    until: Annotated[
        list[str] | None, typer.Option(metavar="PHRASE", help="The bot's closing phrase. Repeat it for more.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Plays the personas; reads OPENAI_API_KEY, OPENAI_BASE_URL."),
    ] = None,
) -> None:
    """Have the personas talk to the bot, and record every turn.

    \b
    Examples:
      doppelsim run scenario.yaml -n 300 -c 50
      doppelsim run --url http://localhost/v1 --model gpt-4o-mini \\
        --persona "A busy nurse" --persona "A chatty student" --until "Goodbye!"
    """
    from simulator.cli.attend import attend, conclude
    from simulator.runner.setup import prepare
    from simulator.runner.sitting import Options, start_run

    flags: dict[str, Any] = {
        "target.url": url,
        "llm.model": model,
        "personas": persona,
        "stop.phrases": until,
    }
    flags |= {"load.conversations": conversations, "load.concurrency": concurrency}
    if scenario is None:
        given = {"--url URL": url, "--persona TEXT": persona, "--model NAME": model}
        if missing := [flag for flag, value in given.items() if not value]:
            raise InputError(
                f"Give a scenario file (`doppelsim init` writes one), or {' and '.join(missing)}."
            )
    from_flags = [
        f"{key}={value if key == 'target.url' else json.dumps(value)}"
        for key, value in flags.items()
        if value is not None
    ]
    setup = prepare(scenario or {"target": {"api_key": "${DIFY_API_KEY}"}}, [*from_flags, *(changes or ())])
    conclude(*attend(lambda observer: start_run(setup, out, Options(workers, dask, observer))))


def resume(run: RunArgument, changes: Changes = None, workers: Workers = None, dask: Dask = None) -> None:
    """Finish an interrupted run. Only limits and keys may change.

    Example: doppelsim resume reports/survey --set budget.usd=10
    """
    from simulator.cli.attend import attend, conclude
    from simulator.runner.resume import resume_run
    from simulator.runner.setup import Own
    from simulator.runner.sitting import Options

    conclude(
        *attend(lambda observer: resume_run(run, changes or (), Own(), Options(workers, dask, observer)))
    )


def check(scenario: ScenarioArgument, changes: Changes = None) -> None:
    """Hold one conversation on screen, then estimate the whole run.

    Example: doppelsim check scenario.yaml
    """
    from msgspec.structs import asdict

    from simulator.check import check as try_scenario
    from simulator.host import run_to_end
    from simulator.records import Conversation, Turn
    from simulator.runner.bots import cautions
    from simulator.runner.setup import prepare
    from simulator.views.text import console, safe
    from simulator.views.transcripts import print_ending, print_estimate, print_opening, print_turn

    screen, setup = console(), prepare(scenario, changes or ())

    def on_turn(conversation: Conversation, turn: Turn) -> None:
        if len(conversation.requests) == 1:
            print_opening(asdict(conversation), screen)
        print_turn(asdict(turn), screen)

    for text in cautions(setup):
        console(stderr=True).print(safe(f"Warning: {text}", "yellow"), soft_wrap=True)
    estimate = run_to_end(try_scenario(setup, on_turn, lambda row: print_ending(asdict(row), screen)))
    print_estimate(estimate, setup.scenario.budget, screen)


def capacity(
    scenario: ScenarioArgument,
    lowest: Annotated[int, typer.Option("--min", metavar="N", help="The first concurrency to try.")] = 1,
    highest: Annotated[int, typer.Option("--max", metavar="N", help="The highest to try.")] = 1000,
    step_duration: Annotated[
        str, typer.Option(metavar="D", help="How long each step is measured, after its warm-up.")
    ] = "30s",
    out: Out = None,
    as_json: AsJson = False,
    changes: Changes = None,
    workers: Workers = None,
    dask: Dask = None,
) -> None:
    """Find the highest concurrency at which the thresholds hold.

    Example: doppelsim capacity scenario.yaml --min 10 --max 500
    """
    from simulator.capacity import exit_code_of, find_capacity
    from simulator.cli.attend import attend, print_run
    from simulator.runner.setup import prepare
    from simulator.runner.sitting import Options
    from simulator.views.capacity import step_line

    seconds = parse_flag_duration("--step-duration", step_duration)
    setup = prepare(scenario, changes or ())
    result, code = attend(
        lambda observer: find_capacity(
            setup,
            (lowest, highest),
            seconds,
            out,
            Options(workers, dask, observer),
            lambda step: observer.view.say(step_line(step)),
        )
    )
    if as_json:
        print(json.dumps(result.summary["capacity"], indent=2))
    else:
        print_run(result)
    raise typer.Exit(code if code != ExitCode.DONE else exit_code_of(result.summary["capacity"]))
