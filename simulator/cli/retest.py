"""`doppelsim retest`."""

from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Changes, Dask, Lang, Out, RunArgument, Workers
from simulator.cli.practice_scenario import start_practice
from simulator.cli.printing import print_json, say

_NOTHING_HELD = {"level": "unchecked", "exit_code": 0, "targets": {}}


def retest(
    run: RunArgument,
    finding: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this finding. Repeat it for more.")
    ] = None,
    changes: Changes = None,
    out: Out = None,
    as_json: AsJson = False,
    workers: Workers = None,
    dask: Dask = None,
    lang: Lang = None,
) -> None:
    """Send the conversations behind a run's findings again, and say which findings are fixed.

    Example: doppelsim retest reports/support --set target.url=http://staging/v1
    """

    from simulator.cli.terminal import print_and_exit, run_in_terminal
    from simulator.core.language import translate
    from simulator.jobs.retest import NothingToRetest, retest_run
    from simulator.runner.executor import RunOptions
    from simulator.scenario.overrides import parse_changes

    choose_language(lang, run=run)
    start_practice(run=run)
    ids, overrides, options = finding or (), parse_changes(changes), RunOptions(workers, dask)
    try:
        new, code = run_in_terminal(lambda given, _: retest_run(run, ids, out, overrides, given), options)
    except NothingToRetest as error:
        say(translate(str(error)), stderr=as_json)
        if as_json:
            print_json({"findings": [], "new": []}, verdict=_NOTHING_HELD)
        return
    if not as_json:
        print_and_exit(new, code)
    print_json(new.summary["retest"], folder=str(new.folder), verdict=new.verdict)
    raise typer.Exit(code)
