"""`doppelsim answers`."""

from simulator.cli.language import choose_language
from simulator.cli.options import AsJson, Lang, RunArgument
from simulator.cli.printing import print_json


def answers(run: RunArgument, as_json: AsJson = False, lang: Lang = None) -> None:
    """Print each distinct question of a run, with its result, replies and route.

    Example: doppelsim answers reports/faq
    """

    from msgspec.structs import asdict

    from simulator.core.timing.eventloop import run_sync
    from simulator.jobs.reading import questions_in
    from simulator.views.answers import IN_TERMINAL, print_answers
    from simulator.views.text import console

    choose_language(lang, run=run)
    summary, table = run_sync(questions_in(run, None if as_json else IN_TERMINAL))
    if as_json:
        figures = {name: target.answers for name, target in summary.targets.items()}
        print_json({"answers": figures, **asdict(table)}, verdict=summary.verdict)
    else:
        print_answers(table, summary, console())
