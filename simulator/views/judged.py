"""What `judge` prints: pass rates, overall and by persona, and the thresholds on them."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from simulator.analysis.model import Summary, TargetFigures
from simulator.core.language import tr
from simulator.views.labelled import label_sentences
from simulator.views.names import short_names
from simulator.views.text import not_measured, number, percent, plain_table, safe

_MOST_PERSONAS = 20
_STYLES = {True: "green", False: "red", None: "yellow"}


def judged_view(summary: Summary) -> RenderableType:
    parts: list[RenderableType] = []
    for target, figures in summary.targets.items():
        title = (
            tr("Pass rates of {target} (model-judged)", target=target)
            if len(summary.targets) > 1
            else tr("Pass rates (model-judged)")
        )
        parts += [safe(title, "bold"), *_tables(figures)]
        for rule in summary.thresholds:
            if rule.target == target and rule.metric.startswith("judge."):
                word = {True: tr("passed"), False: tr("MISSED"), None: tr("not judged")}[rule.passed]
                parts.append(
                    safe(f"{word}: {rule.rule} ({percent(rule.value, not_measured())})", _STYLES[rule.passed])
                )
    return Group(*parts, *map(safe, label_sentences(summary.labels)))


def _tables(figures: TargetFigures) -> Iterator[RenderableType]:
    overall = plain_table(tr("criterion"), tr("pass rate"), tr("passed"), tr("judged"), tr("not judged"))
    for criterion, counts in figures.judge_counts.items():
        rate = percent(figures.judge[criterion], not_measured())
        overall.add_row(safe(criterion), rate, *map(number, (counts.passed, counts.n, counts.unjudged)))
    yield overall
    personas = [persona for persona in figures.by_persona if persona.judge]
    if not personas:
        return
    personas.sort(key=lambda row: min((rate for rate in row.judge.values() if rate is not None), default=2))
    by_persona = plain_table(tr("persona"), *figures.judge)
    names = short_names((persona.persona for persona in personas), 30)
    for persona in personas[:_MOST_PERSONAS]:
        rates = (percent(persona.judge.get(criterion)) for criterion in figures.judge)
        by_persona.add_row(safe(names[persona.persona]), *rates)
    yield ""
    yield by_persona
    if len(personas) > _MOST_PERSONAS:
        yield safe(
            tr(
                "The {shown} lowest of the {total:,} personas in summary.json.",
                shown=_MOST_PERSONAS,
                total=len(personas),
            ),
            "dim",
        )
