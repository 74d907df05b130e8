"""The result in plain words."""

from collections.abc import Iterator, Sequence

from simulator.analysis.compare.metrics import COST, TOKENS
from simulator.analysis.figures import Figures
from simulator.core.endings import BOT_FAILURES
from simulator.core.records import CHANGE_VERDICTS

_MOST_NAMED = 3
_WORDS = {
    "ttft_ms": "time to first token",
    "latency_ms": "latency",
    "error_rate": "errors",
    "conversation_error_rate": "errors",
    "turns": "turns",
    "reply_chars": "reply length",
    TOKENS: "tokens",
    COST: "cost",
}
_ENDINGS = {
    "stop_phrase": "reaching the stop phrase",
    "persona_done": "people finishing",
    "persona_gave_up": "people giving up",
    "script_end": "scripts running out",
    "max_turns": "hitting the turn limit",
    "loop": "loops",
    "paused": "pauses for input",
}
_VERBS = {"worse": "worse in", "better": "better in", "changed": "different in"}


def headline(rows: Sequence[Figures]) -> str:
    """One sentence or two for each candidate."""
    by_pair: dict[tuple[str, str], list[Figures]] = {}
    for row in rows:
        by_pair.setdefault((row["baseline"], row["candidate"]), []).append(row)
    return " ".join(_sentence(*names, own) for names, own in by_pair.items())


def _sentence(baseline: str, candidate: str, rows: Sequence[Figures]) -> str:
    if clauses := list(_clauses(rows)):
        return f"Against {baseline}, {candidate} is {'; '.join(clauses)}."
    if all(row["difference"] is None for row in rows):
        return f"{candidate} cannot be compared with {baseline}: nothing was measured for both."
    inconclusive = [row for row in rows if row["verdict"] == "inconclusive"]
    if not inconclusive:
        return f"{candidate} is the same as {baseline} in everything compared."
    needs = sorted(row["needed_conversations"] for row in inconclusive if row["needed_conversations"])
    advice = f" Try about {needs[(len(needs) - 1) // 2]:,} conversations each." if needs else ""
    if len(inconclusive) == len(rows):
        return f"There is too little data to tell {candidate} from {baseline}.{advice}"
    return (
        f"No difference was found between {baseline} and {candidate}, but {len(inconclusive)} of {len(rows)} "
        f"metrics {'is' if len(inconclusive) == 1 else 'are'} inconclusive.{advice}"
    )


def _clauses(rows: Sequence[Figures]) -> Iterator[str]:
    for verdict in CHANGE_VERDICTS:
        topics: dict[str, Figures] = {}
        # Shares come first: that a bot fails matters more than how fast it does so.
        for row in sorted(rows, key=lambda row: row["kind"] != "share"):
            if row["verdict"] == verdict:
                topics.setdefault(_topic(row["metric"], verdict, rows), row)
        named = [f"{topic} ({_change(row)})" for topic, row in topics.items()]
        if len(named) > _MOST_NAMED + 1:
            named[_MOST_NAMED:] = [f"{len(named) - _MOST_NAMED} more"]
        if named:
            listed = f"{', '.join(named[:-1])} and {named[-1]}" if len(named) > 1 else named[0]
            yield f"{_VERBS[verdict]} {listed}"


def _topic(metric: str, verdict: str, rows: Sequence[Figures]) -> str:
    figure, _, part = metric.partition(".")
    if figure == "judge":
        return f'"{part}"'
    if figure != "termination":
        return _WORDS.get(figure, figure)
    said_already = any(_WORDS.get(row["metric"]) == "errors" and row["verdict"] == verdict for row in rows)
    return "errors" if part in BOT_FAILURES and said_already else _ENDINGS.get(part, f"{part} endings")


def _change(row: Figures) -> str:
    if row["kind"] == "share":
        return f"{row['difference'] * 100:+.1f}".removesuffix(".0") + " points"
    statistic = row["metric"].partition(".")[2]
    prefix = f"{statistic} " if statistic not in ("", "mean") else ""
    if not row["baseline_value"]:
        return f"{prefix}up from 0"
    relative = row["difference"] / row["baseline_value"]
    return prefix + (
        f"{relative:+,.0%}" if 0.02 <= abs(relative) < 0.99 or relative > 1 else f"{relative:+.1%}"
    )
