"""`doppelsim findings`."""

from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Lang, RunArgument


def findings(run: RunArgument, as_json: AsJson = False, lang: Lang = None) -> None:
    """Print what is wrong with the bot, worst first.

    Example: doppelsim findings reports/support
    """
    import json

    import msgspec

    from simulator.core.eventloop import run_sync
    from simulator.jobs.findings import findings_in
    from simulator.views.findings import print_findings
    from simulator.views.text import console

    choose_language(lang, run=run)
    opened, found = run_sync(findings_in(run))
    if as_json:
        print(json.dumps({"findings": msgspec.to_builtins(found)}, indent=2))
    else:
        print_findings(found, opened, console())
