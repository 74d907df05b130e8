"""`doppelsim findings`."""

from simulator.cli.options import AsJson, RunArgument


def findings(run: RunArgument, as_json: AsJson = False) -> None:
    """Print what is wrong with the bot, worst first.

    Example: doppelsim findings reports/support
    """
    import json

    import msgspec

    from simulator.core.eventloop import run_sync
    from simulator.jobs.findings import findings_in
    from simulator.views.findings import print_findings
    from simulator.views.text import console

    opened, found = run_sync(findings_in(run))
    if as_json:
        print(json.dumps({"findings": msgspec.to_builtins(found)}, indent=2))
    else:
        print_findings(found, opened, console())
