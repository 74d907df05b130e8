"""The result in plain words."""

from collections.abc import Iterator, Sequence

from simulator.analysis.compare.metrics import ERROR_RATES, RIGHT_ANSWERS, counts_failures
from simulator.analysis.compare.model import ChangedFinding, ComparedMetric, ComparedNode, ComparedQuestions
from simulator.core.language import english, tr, tr_plural, translate
from simulator.core.metrics import FIGURES, NODE_TIME, metric_named
from simulator.core.records import CHANGE_VERDICTS

_MOST_NAMED, _LONGEST_TITLE = 3, 40


def headline(
    baseline: str,
    candidate: str,
    rows: Sequence[ComparedMetric],
    faults: Sequence[ChangedFinding],
    questions: Sequence[ComparedQuestions],
    *,
    is_broken: bool,
    more_canned: bool,
) -> str:
    """In the reader's language. `rows` are those of this pair: its metrics, then its nodes."""
    names = {"baseline": baseline, "candidate": candidate}
    said: list[str] = []
    if own := next(
        (one for one in questions if (one.baseline, one.candidate) == (baseline, candidate)), None
    ):
        said += _answers(names, next(row for row in rows if row.metric == RIGHT_ANSWERS), own)
        rows = [row for row in rows if row.metric != RIGHT_ANSWERS]
    if faults:
        title = " ".join(translate(faults[0].finding.title).split())
        # A title can end in the bot's own words.
        title += "" if title.rstrip("”」").endswith((".", "。", "?", "!")) else "."
        said.append(
            tr("{candidate} has a problem that {baseline} does not: {title}", **names, title=title)
            if faults[0].change == "appeared"
            else tr("{candidate} has a problem more often than {baseline}: {title}", **names, title=title)
        )
    if n := len(faults[1:]):
        said.append(tr_plural("{n:,} more finding got worse.", "{n:,} more findings got worse.", n))
    if is_broken:
        said.append(
            tr(
                "{baseline} and {candidate} are both broken: 90% or more of their conversations failed.",
                **names,
            )
        )
    if clauses := tr("; ").join(_clauses(rows)):
        said.append(tr("Against {baseline}, {candidate} is {clauses}.", **names, clauses=clauses))
    if more_canned:
        said.append(translate(canned_sentence(baseline, candidate)))
    return " ".join(said) or _no_change(names, rows)


def _answers(names: dict[str, str], row: ComparedMetric, questions: ComparedQuestions) -> Iterator[str]:
    if not questions.compared:
        yield tr("No answer was checked in both {baseline} and {candidate}.", **names)
        return
    before, after = (
        f"{share:.1%}".replace(".0%", "%") for share in (row.baseline_value, row.candidate_value)
    )
    values = names | {"before": before, "after": after}
    if row.verdict == "worse":
        yield tr("{candidate} answers worse than {baseline}: {after} right, down from {before}.", **values)
    elif row.verdict == "better":
        yield tr("{candidate} answers better than {baseline}: {after} right, up from {before}.", **values)
    elif questions.regressions:
        yield tr(
            "{candidate} fails questions that {baseline} got right: {after} right, against {before}.",
            **values,
        )
    elif row.verdict == "same" and questions.broke <= questions.fixed:
        yield tr("{candidate} answers as well as {baseline}: {after} right, against {before}.", **values)
    else:
        yield tr(
            "It is not clear whether {candidate} answers as well as {baseline}: {after} right, "
            "against {before}.",
            **values,
        )
    yield tr_plural(
        "Of {n:,} question: {broke:,} broke, {fixed:,} fixed.",
        "Of {n:,} questions: {broke:,} broke, {fixed:,} fixed.",
        questions.compared,
        broke=questions.broke,
        fixed=questions.fixed,
    )
    if questions.broke > questions.fixed and not (questions.regressions or row.verdict == "worse"):
        yield tr("That may be chance: to tell, ask each question more often (`ask.times`).")
    if n := questions.unchecked:
        yield tr_plural(
            "{n:,} question has a changed reply that is unchecked.",
            "{n:,} questions have a changed reply that is unchecked.",
            n,
        )


def canned_sentence(baseline: str, candidate: str) -> str:
    return english(
        "{candidate} gives more stuck or canned replies than {baseline}.",
        baseline=baseline,
        candidate=candidate,
    )


def _no_change(names: dict[str, str], rows: Sequence[ComparedMetric]) -> str:
    if all(row.difference is None for row in rows):
        return tr("{candidate} cannot be compared with {baseline}: nothing was measured for both.", **names)
    inconclusive = [row for row in rows if row.verdict == "inconclusive"]
    if not inconclusive:
        return tr("{candidate} is the same as {baseline} in everything compared.", **names)
    needs = sorted(row.needed_conversations for row in inconclusive if row.needed_conversations)
    advice = (
        tr("Try about {count:,} conversations each.", count=needs[(len(needs) - 1) // 2]) if needs else ""
    )
    if len(inconclusive) == len(rows):
        return " ".join(
            (tr("There is too little data to tell {candidate} from {baseline}.", **names), advice)
        ).strip()
    said = tr_plural(
        "No difference was found between {baseline} and {candidate}, but {n} of {total} metrics "
        "is inconclusive.",
        "No difference was found between {baseline} and {candidate}, but {n} of {total} metrics "
        "are inconclusive.",
        len(inconclusive),
        total=len(rows),
        **names,
    )
    return f"{said} {advice}".strip()


def _clauses(rows: Sequence[ComparedMetric]) -> Iterator[str]:
    for verdict in CHANGE_VERDICTS:
        topics: dict[str, ComparedMetric] = {}
        moved = [row for row in rows if row.verdict == verdict]
        # One error rate that moved covers the other, and each kind of failure.
        if rate := next((r for r in moved if r.metric in ERROR_RATES and _counts_failures(r)), None):
            moved = [row for row in moved if row is rate or not _counts_failures(row)]
        # Shares come first: that a bot fails matters more than how fast it does so.
        for row in sorted(moved, key=lambda row: row.kind != "share"):
            topics.setdefault(_topic(row), row)
        named = [tr("{topic} ({change})", topic=topic, change=_change(row)) for topic, row in topics.items()]
        if len(named) > _MOST_NAMED + 1:
            named[_MOST_NAMED:] = [tr("{count} more", count=len(named) - _MOST_NAMED)]
        if named:
            first, last = tr(", ").join(named[:-1]), named[-1]
            listed = tr("{first} and {last}", first=first, last=last) if first else last
            yield {
                "worse": tr("worse in {topics}", topics=listed),
                "better": tr("better in {topics}", topics=listed),
                "changed": tr("different in {topics}", topics=listed),
            }[verdict]


def _counts_failures(row: ComparedMetric) -> bool:
    return not isinstance(row, ComparedNode) and counts_failures(metric_named(row.metric))


def _topic(row: ComparedMetric) -> str:
    if isinstance(row, ComparedNode):
        title = " ".join((row.title or row.node_id or "").split())[:_LONGEST_TITLE]
        if row.metric == NODE_TIME.name:
            return tr('the time of node "{title}"', title=title)
        return tr('failures of node "{title}"', title=title)
    metric = metric_named(row.metric)
    if metric.figure == "judge":
        return tr('"{criterion}"', criterion=metric.part)
    if metric.figure == "termination" and not metric.topic:
        return tr("the ending “{name}”", name=translate(metric.label))
    return translate(metric.topic) or translate(FIGURES.get(metric.figure, metric).label).lower()


def _change(row: ComparedMetric) -> str:
    difference = row.difference or 0.0
    if row.kind == "share":
        return tr("{points} points", points=f"{difference * 100:+.1f}".removesuffix(".0"))
    statistic = row.metric.partition(".")[2]
    name = tr("p50") if statistic == "p50" else statistic
    prefix = f"{name} " if statistic not in ("", "mean") else ""
    if not row.baseline_value:
        return prefix + tr("up from 0")
    relative = difference / row.baseline_value
    return prefix + (
        f"{relative:+,.0%}" if 0.02 <= abs(relative) < 0.99 or relative > 1 else f"{relative:+.1%}"
    )
