"""What `judge` prints: pass rates, overall and by persona, and the thresholds on them."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from simulator.analysis.model import Summary, TargetFigures
from simulator.views.text import NOT_MEASURED, number, one_line, percent, plain_table, safe

_MOST_PERSONAS = 20
_VERDICTS = {True: ("passed", "green"), False: ("MISSED", "red"), None: ("not judged", "yellow")}


def judged_view(summary: Summary) -> RenderableType:
    parts: list[RenderableType] = []
    for target, figures in summary.targets.items():
        of_target = f" of {target}" if len(summary.targets) > 1 else ""
        parts += [safe(f"Pass rates{of_target} (model-judged)", "bold"), *_tables(figures)]
        for rule in summary.thresholds:
            if rule.target == target and rule.metric.startswith("judge."):
                word, style = _VERDICTS[rule.passed]
                parts.append(safe(f"{word}: {rule.rule} ({percent(rule.value, NOT_MEASURED)})", style))
    return Group(*parts)


def _tables(figures: TargetFigures) -> Iterator[RenderableType]:
    overall = plain_table("criterion", "pass rate", "passed", "judged", "not judged")
    for criterion, counts in figures.judge_counts.items():
        rate = percent(figures.judge[criterion], NOT_MEASURED)
        overall.add_row(safe(criterion), rate, *map(number, (counts.passed, counts.n, counts.unjudged)))
    yield overall
    personas = [persona for persona in figures.by_persona if persona.judge]
    if not personas:
        return
    personas.sort(key=lambda row: min((rate for rate in row.judge.values() if rate is not None), default=2))
    by_persona = plain_table("persona", *figures.judge)
    for persona in personas[:_MOST_PERSONAS]:
        rates = (percent(persona.judge.get(criterion)) for criterion in figures.judge)
        by_persona.add_row(one_line(persona.persona, 30), *rates)
    yield ""
    yield by_persona
    if len(personas) > _MOST_PERSONAS:
        yield safe(f"The {_MOST_PERSONAS} lowest of the {len(personas):,} personas in summary.json.", "dim")
