"""`doppelsim retest`."""

from typing import Annotated

import typer

from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Changes, Dask, Lang, Out, RunArgument, Workers
from simulator.cli.practice_scenario import start_practice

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
    import json

    from simulator.cli.terminal import print_and_exit, run_in_terminal
    from simulator.core.language import translate
    from simulator.jobs.retest import NothingToRetest, retest_run
    from simulator.runner.executor import RunOptions
    from simulator.scenario.overrides import parse_changes
    from simulator.views.text import console, safe

    choose_language(lang, run=run)
    start_practice(run=run)
    overrides = parse_changes(changes)
    try:
        new, code = run_in_terminal(
            lambda outputs, _: retest_run(
                run, finding or (), out, overrides, RunOptions(workers, dask, outputs)
            )
        )
    except NothingToRetest as error:
        console(stderr=as_json).print(safe(translate(str(error))), soft_wrap=True)
        if as_json:
            print(json.dumps({"findings": [], "new": [], "verdict": _NOTHING_HELD}))
        return
    if not as_json:
        print_and_exit(new, code)
    more = {"folder": str(new.folder), "verdict": new.verdict}
    print(json.dumps(new.summary["retest"] | more, indent=2))
    raise typer.Exit(code)
