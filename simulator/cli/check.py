"""`doppelsim check`."""

from simulator.cli.language import choose_language
from simulator.cli.options import Changes, Lang, ScenarioArgument
from simulator.cli.practice_scenario import start_practice


def check(scenario: ScenarioArgument, changes: Changes = None, lang: Lang = None) -> None:
    """Run one conversation on screen, then estimate the whole run.

    Example: doppelsim check scenario.yaml
    """
    from simulator.cli.transcript_output import TranscriptOutput
    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.check import check_scenario
    from simulator.scenario.overrides import parse_changes
    from simulator.views.text import console
    from simulator.views.transcripts import print_estimate

    choose_language(lang, scenario=scenario, changes=changes)
    start_practice(scenario)
    screen = console()
    estimate, budget = run_sync(check_scenario(scenario, parse_changes(changes), [TranscriptOutput(screen)]))
    print_estimate(estimate, budget, screen)
