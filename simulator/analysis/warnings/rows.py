"""Warnings: reasons to doubt the figures, found in the rows themselves."""

from collections.abc import Iterator, Sequence

import polars as pl

from simulator.analysis.figures.canned import commonest_reply
from simulator.analysis.figures.segments import segment_warnings
from simulator.analysis.figures.target import SUCCEEDED, Rows, figure_at
from simulator.analysis.model import HeadlineFigures, RunWarning
from simulator.analysis.warnings.on_topic import without_answers
from simulator.core.language import english
from simulator.core.metrics import QUANTILES
from simulator.core.net.proxies import OWN_PROXIES
from simulator.core.text.letters import one_line
from simulator.scenario.load_settings import LoadSettings
from simulator.scenario.model import Scenario
from simulator.scenario.rules import Rule
from simulator.store.folder import Manifest

# A timing is unreliable when the event loop was this far behind, in ms and as a share of the timing.
_LAG_MS, _LAG_SHARE = 25.0, 0.1
# The warning needs enough such timings to move a p95, or enough long stalls to move a p99.
_LAGGED_SHARE, _LAGGED_COUNT = 0.05, 10
_STALL_MS, _STALLED_SHARE = 250.0, 0.01
_LOST_SHARE, _LOST_MS = 0.1, 10.0
_FEWEST_REPLIES, _FEWEST_IN_TAIL = 20, 5
_SLOW_CONNECT_MS = 900
# A cancelled request is worth a warning when it had waited this long, and longer than replies take.
_LONG_WAIT_MS = 250.0
_CANNED_SHARE, _FEWEST_CANNED = 0.05, 3
_REPEATED_SHARE = 0.5
_LONGEST_QUOTE = 60
_REMEDIES = {
    english("persona model"): english(
        "Raise the limits under `llm`, lengthen `load.think_time`, or use `replay` or scripts."
    ),
    english("rate limit"): english("Raise `load.rate_limit` if the concurrency is what you meant to test."),
    english("simulator"): english("Use a faster machine. --workers spreads the load over more cores."),
}


def target_warnings(
    rows: Rows, figures: HeadlineFigures, load: LoadSettings, rules: Sequence[Rule]
) -> list[RunWarning]:
    saturation = list(_saturation(rows))
    return [
        *saturation,
        *_load_not_reached(rows, figures, load),
        *_few_samples(figures, rules),
        # A simulator that is behind reads streams in bursts too.
        *([] if saturation else _buffering(rows)),
        *_slow_connections(figures),
        *_long_cancelled(rows, figures),
        *_lost_to_persona(figures),
        *_unjudged(figures),
    ]


def run_warnings(manifest: Manifest, scenario: Scenario, turns: pl.LazyFrame) -> Iterator[RunWarning]:
    load = scenario.load
    apart = (
        load.order == "alternate" and not load.open_loop and all(s.workers == 1 for s in manifest.segments)
    )
    if manifest.shared_host and not apart:
        text = english(
            "The targets share a host and ran at the same time, so each may have slowed the "
            "other. `load.order: alternate` in a closed loop with one worker keeps them apart."
        )
        yield RunWarning("shared_server", text)
    yield from segment_warnings(manifest, scenario, turns)
    yield from _proxies(manifest, scenario)
    for name in dict.fromkeys(name for segment in manifest.segments for name in segment.per_request):
        text = english(
            "`{key_of_target}.connections: auto` meant `per_request`, because on Dify with no "
            "nginx in front of gunicorn a reused connection skips the queue.",
            key_of_target=scenario.key_of_target(name),
        )
        yield RunWarning("per_request", text)
    if manifest.capacity:
        yield from _repeated_messages(turns)


def canned_warnings(
    marks: pl.DataFrame, turns: pl.LazyFrame, target: str, *, count_stuck: bool = True
) -> list[RunWarning]:
    """`marks` come from `canned.reply_marks`. Such replies count as successes in every figure."""
    canned = marks.filter((pl.col("stuck") & count_stuck) | (pl.col("canned") & pl.col("quick")))
    fewest = max(_FEWEST_CANNED, _CANNED_SHARE * len(marks))
    if len(canned) < fewest or len(canned := without_answers(canned, turns, target)) < fewest:
        return []
    message = english(
        "{share:.0%} of the replies were stuck, or canned and quick, such as {canned}. They count as "
        "successes in every figure. If that reply is an error, add it to `target.error_phrases`.",
        share=len(canned) / len(marks),
        canned=quoted(commonest_reply(canned, turns, target)),
    )
    return [RunWarning("canned_replies", message)]


def one_reply_warnings(marks: pl.DataFrame, turns: pl.LazyFrame, target: str) -> list[RunWarning]:
    """With one message for everyone, only a person can tell an apology from the right answer."""
    if len(marks) < _FEWEST_CANNED or marks["form"].n_unique() > 1 or marks["generic"].any():
        return []
    message = english(
        "Everyone sent the same message and got the same reply: {reply}. If that reply is an error, add it "
        "to `target.error_phrases`.",
        reply=quoted(commonest_reply(marks, turns, target)),
    )
    return [RunWarning("same_reply", message)]


def quoted(reply: str | None) -> str:
    return '"' + one_line((reply or "").replace("`", "'"), _LONGEST_QUOTE) + '"'


def _proxies(manifest: Manifest, scenario: Scenario) -> Iterator[RunWarning]:
    seen = (pair for segment in manifest.segments for pair in segment.proxies.items())
    own = {(name, target.kind.own_proxy) for name, target in scenario.named_targets.items()}
    found = dict.fromkeys(by for name, by in seen if (name, by) not in own)
    for proxy in found:
        if proxy.startswith(OWN_PROXIES):
            text = english(
                "Requests went through this machine's proxy ({proxy}), so its delays and limits "
                "are in the figures. NO_PROXY exempts a host.",
                proxy=proxy,
            )
            yield RunWarning("proxy", text)
        # Most servers have a proxy of their own, which matters only when the question is what limits them.
        elif manifest.capacity:
            text = english(
                "A proxy is in the path (the bot's responses have the header `{proxy}`). The "
                "result includes its limits, and any cache that it has.",
                proxy=proxy,
            )
            yield RunWarning("proxy", text)


def _repeated_messages(turns: pl.LazyFrame) -> Iterator[RunWarning]:
    messages = turns.filter(pl.col("attempt") == 1).select(pl.col("user_message").hash())
    total, distinct = messages.select(pl.len(), pl.col("user_message").n_unique()).collect().row(0)
    if total and 1 - distinct / total >= _REPEATED_SHARE:
        text = english(
            "The messages repeat: {total:,} were sent, with only {distinct:,} different. A bot "
            "with a cache answers these faster than real ones, so it may hold fewer people than "
            "shown. Use more scripts, or `replay` real conversations.",
            total=total,
            distinct=distinct,
        )
        yield RunWarning("repeated_messages", text)


def stalled_requests(rows: Rows, figures: HeadlineFigures) -> pl.DataFrame:
    """Those that were cancelled after they had waited longer than replies take."""
    usual = figures.latency_ms
    # Past twice the p95, or clearly past the slowest reply.
    longest = max(_LONG_WAIT_MS, min(2 * (usual.p95 or 0), 1.25 * (usual.max or 0)))
    return rows.turns.filter(pl.col("error") == "cancelled", pl.col("latency_ms") > longest)


def _long_cancelled(rows: Rows, figures: HeadlineFigures) -> Iterator[RunWarning]:
    waited = pl.col("latency_ms") + pl.col("connect_ms").fill_null(0)
    if len(long := stalled_requests(rows, figures)):
        median, most = long.select(median=waited.median() / 1000, most=waited.max() / 1000).row(0)
        text = english(
            "The bot may have stalled: the end of the run cancelled requests ({count:,}) that "
            "had waited {median:,.1f} s at the median, and up to {most:,.1f} s. The error rate "
            "and the timings leave them out. A longer `load.grace` shows how they end.",
            count=len(long),
            median=median,
            most=most,
        )
        yield RunWarning("cancelled_waiting", text)


def _saturation(rows: Rows) -> Iterator[RunWarning]:
    timing = pl.coalesce("ttft_ms", "latency_ms")
    timed = rows.turns.select(timing.alias("timing"), "lag_ms", "error").filter(SUCCEEDED)
    lagged = timed.filter(pl.col("lag_ms") > _LAG_MS, pl.col("lag_ms") > _LAG_SHARE * pl.col("timing"))
    stalled = len(lagged.filter(pl.col("lag_ms") > _STALL_MS)) > _STALLED_SHARE * len(timed)
    if stalled or len(lagged) >= max(_LAGGED_COUNT, _LAGGED_SHARE * len(timed)):
        worst = lagged.select(pl.col("lag_ms").max()).item()
        text = english(
            "The simulator was too busy to time {share:.0%} of the replies truthfully: its event "
            "loop ran up to {worst:,.0f} ms behind, so the bot may be faster than shown. Lower "
            "the load, or give the simulator a core of its own. --workers spreads it over more cores.",
            share=len(lagged) / len(timed),
            worst=worst,
        )
        yield RunWarning("generator_saturated", text)


def _load_not_reached(rows: Rows, figures: HeadlineFigures, load: LoadSettings) -> Iterator[RunWarning]:
    if dropped := figures.termination_counts["dropped"]:
        text = english(
            "{dropped:,} arrivals ({dropped_rate:.0%}) were dropped at the concurrency cap "
            "(`load.concurrency`), so the bot got less than the arrival rate.",
            dropped=dropped,
            dropped_rate=figures.dropped_rate,
        )
        yield RunWarning("load_not_reached", text)
    unthrottled = (pl.col("late_ms") - pl.col("throttled_ms")).clip(0)
    allowance = load.typical_think_time * 1000
    opening = pl.col("turn") == 1
    writing = pl.min_horizontal(unthrottled, pl.col("persona_ms").fill_null(0))
    # No think time comes before the first message, so writing it is allowed one think time.
    too_slow = pl.when(opening).then((writing - allowance).clip(0)).otherwise(writing)
    waits = {
        "persona model": too_slow,
        "rate limit": pl.col("throttled_ms"),
        "simulator": unthrottled - writing,
    }
    sums = {cause: wait.sum() for cause, wait in waits.items()}
    sums["intended"] = pl.col("latency_ms").sum() + (~opening).sum() * allowance
    lost = rows.turns.lazy().select(**sums).collect().row(0, named=True)
    intended = lost.pop("intended")
    total = sum(lost.values())
    if total > _LOST_SHARE * (total + intended) and total > _LOST_MS * len(rows.turns):
        cause = max(lost, key=lost.__getitem__)
        text = english(
            "The {cause} held the load back: requests left {value:,.0f} ms late on average, "
            "{share:.0%} of the conversations' time. {remedies}",
            cause=cause,
            value=total / len(rows.turns),
            share=total / (total + intended),
            remedies=_REMEDIES[cause],
        )
        yield RunWarning("load_not_reached", text, cause=cause.replace(" ", "_"))


def _few_samples(figures: HeadlineFigures, rules: Sequence[Rule]) -> Iterator[RunWarning]:
    for rule in rules:
        samples = figure_at(figures, f"{rule.figure}.n") if rule.statistic in QUANTILES else None
        if samples and samples < (needed := round(_FEWEST_IN_TAIL / (1 - QUANTILES[rule.statistic]))):
            text = english(
                "`{metric}` rests on {samples} samples; it takes about {needed} to trust it.",
                metric=rule.metric,
                samples=samples,
                needed=needed,
            )
            yield RunWarning("few_samples", text)
            return
    if figures.warm_up_conversations and not figures.requests:
        text = english("The run ended within `load.warm_up`, so nothing was measured. Shorten it.")
        yield RunWarning("few_samples", text)
    if 0 < (replies := figures.latency_ms.n) < _FEWEST_REPLIES:
        text = english("Too few replies ({replies}) for the percentiles to mean much.", replies=replies)
        yield RunWarning("few_samples", text)


def _buffering(rows: Rows) -> Iterator[RunWarning]:
    long_replies = rows.turns.select("error", "chunks", "ttft_ms", "latency_ms").filter(
        SUCCEEDED, pl.col("chunks") >= 5, pl.col("latency_ms") >= 100
    )
    spread = pl.col("latency_ms") - pl.col("ttft_ms")
    at_once = long_replies.select(
        ((spread < 0.5 * pl.col("chunks")) & (spread < 0.05 * pl.col("latency_ms"))).sum()
    )
    if at_once.item() >= max(3, 0.8 * len(long_replies), 0.2 * len(rows.turns)):
        text = english(
            "Streamed replies arrived in one burst, so the first token is no earlier than the "
            "last. A proxy is probably buffering them (in nginx: `proxy_buffering off`)."
        )
        yield RunWarning("buffered_stream", text)


def _slow_connections(figures: HeadlineFigures) -> Iterator[RunWarning]:
    if (slow := figures.connect_ms.p95 or 0) > _SLOW_CONNECT_MS:
        text = english(
            "Connecting took {slow:,.0f} ms at p95, which users wait on top of the timings "
            "shown. The server's listen backlog may be full.",
            slow=slow,
        )
        yield RunWarning("slow_connections", text)


def _lost_to_persona(figures: HeadlineFigures) -> Iterator[RunWarning]:
    if lost := figures.termination_counts["persona_error"]:
        text = english(
            "The persona model failed in {lost:,} of {conversations:,} conversations. The bot's "
            "failure rate says nothing about the rest of those. `resume` runs them again.",
            lost=lost,
            conversations=figures.conversations,
        )
        yield RunWarning("persona_failed", text)


def _unjudged(figures: HeadlineFigures) -> Iterator[RunWarning]:
    if missing := sum(counts.unjudged for counts in figures.judge_counts.values()):
        text = english("The pass rates lack {missing:,} judgments. Run `judge` again.", missing=missing)
        yield RunWarning("unjudged", text)
