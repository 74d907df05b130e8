"""`doppelsim capacity`."""

from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import (
    AsJson,
    Changes,
    Dask,
    Lang,
    Otel,
    Out,
    Prometheus,
    ScenarioArgument,
    Workers,
    parse_flag_duration,
)
from simulator.cli.practice_scenario import start_practice
from simulator.cli.printing import print_json


def capacity(
    scenario: ScenarioArgument,
    lowest: Annotated[int, typer.Option("--min", metavar="N", help="The first concurrency to try.")] = 1,
    highest: Annotated[int, typer.Option("--max", metavar="N", help="The highest to try.")] = 1000,
    step_duration: Annotated[
        str, typer.Option(metavar="D", help="How long a full step is measured, after its warm-up.")
    ] = "30s",
    out: Out = None,
    as_json: AsJson = False,
    changes: Changes = None,
    workers: Workers = None,
    dask: Dask = None,
    prometheus: Prometheus = None,
    otel: Otel = False,
    lang: Lang = None,
) -> None:
    """Find the highest concurrency at which the thresholds hold.

    Example: doppelsim capacity scenario.yaml --min 10 --max 500
    """
    from simulator.analysis.model import Summary
    from simulator.cli.terminal import print_run, run_in_terminal
    from simulator.jobs.capacity import find_capacity
    from simulator.runner.executor import RunOptions
    from simulator.scenario.overrides import parse_changes
    from simulator.views.capacity import step_line
    from simulator.views.summary import print_warnings
    from simulator.views.text import console

    choose_language(lang, scenario=scenario, changes=changes)
    start_practice(scenario)
    seconds, overrides = parse_flag_duration("--step-duration", step_duration), parse_changes(changes)
    result, code = run_in_terminal(
        lambda options, view: find_capacity(
            scenario,
            (lowest, highest),
            seconds,
            out,
            overrides,
            options,
            lambda step: view.say(step_line(step)),
        ),
        RunOptions("auto" if workers is None else workers, dask, (), prometheus, otel),
    )
    if as_json:
        print_json(result.summary["capacity"], verdict=result.verdict)
        print_warnings(Summary.of(result), console(stderr=True))
    else:
        print_run(result)
    raise typer.Exit(code)
