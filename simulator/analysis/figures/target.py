"""The figures of one target. docs/data.md defines each."""

from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.analysis.figures.no_answers import with_no_answers
from simulator.analysis.model import (
    Distribution,
    HeadlineFigures,
    NodeFigures,
    PersonaFigures,
    StageFigures,
    TurnFigures,
)
from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES, CAUSES
from simulator.core.metrics import QUANTILES, TIMINGS
from simulator.scenario.load_settings import MAX_CONVERSATIONS
from simulator.store.run import Run, shared

# A row of a table, or data for a chart.
Figures = dict[str, Any]

SUCCEEDED = pl.col("error").is_null()
FAILED = pl.col("error").is_not_null() & (pl.col("error") != "cancelled")
# False for a request that ended before it had a connection. `requests_of` adds this column.
WAS_SENT = pl.col("was_sent")
HAS_BOT_OUTCOME = pl.col("termination").is_in(BOT_OUTCOMES)
SENT_US = pl.col("sent_at").dt.epoch("us")
ENDED_US = SENT_US + (pl.col("latency_ms").fill_null(0) * 1000).cast(pl.Int64)
_MOST_GROUPS = 200
_TURN_TEXTS = ("run", "target", "user_message", "bot_message", "reasoning", "message_id", "detail")
_SMALL_NUMBERS = ("turn", "attempt", "stage", "segment", "chunks", "in_flight", "reply_chars")
_OFTEN_CONSTANT = (
    *("attempt", "stage", "segment", "persona", "error", "no_answer"),
    *("queue_ms", "first_reasoning_ms", "throttled_ms", "bot_currency"),
)
# polars adds up 16-bit numbers in 64 bits.
_OFTEN_SHORT = ("bot_tokens", "bot_completion_tokens")
_CONVERSATION_TEXTS = ("run", "target", "attributes", "greeting", "remote_id", "remote_user", "detail")


@shared
def requests_of(run: Run) -> pl.LazyFrame:
    """The `turns` table with `was_sent` and `no_answer`.

    A Python target has no `connect_ms`: calling it is sending.
    """
    turns = run.scan("turns")
    replied_unconnected = pl.col("connect_ms").is_null().all() & SUCCEEDED.any()
    seen = turns.group_by("target").agg(found=replied_unconnected).filter("found").collect()
    unconnected = [name for name, target in run.scenario.named_targets.items() if target.type == "python"]
    return with_no_answers(run, turns).with_columns(
        was_sent=pl.col("connect_ms").is_not_null()
        | pl.col("http_status").is_not_null()
        | ~pl.col("error").is_in(["connection_error", "timeout", "cancelled"]).fill_null(False)
        | pl.col("target").is_in([*unconnected, *seen["target"]])
    )


@dataclass(frozen=True)
class Rows:
    """One target's measured rows without their texts, so that any run fits in memory."""

    conversations: pl.DataFrame
    turns: pl.DataFrame
    # The numbers of the conversations that began in the warm-up.
    warm_up: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Int64))

    @classmethod
    def measured(cls, conversations: pl.LazyFrame, turns: pl.LazyFrame, target: str) -> Self:
        """`turns` come from `requests_of`."""
        ours = pl.col("target") == target
        people = (
            conversations.filter(ours).drop(_CONVERSATION_TEXTS).cast({"persona": pl.Categorical}).collect()
        )
        of_people = people.lazy().select("conversation", "persona", "segment")
        requests = (
            turns.filter(ours, "measured")
            .with_columns(reply_chars=pl.col("bot_message").str.len_chars())
            .drop(*_TURN_TEXTS, "http_status", "bot_prompt_tokens")
            .join(of_people, on="conversation", maintain_order="left")
            .cast(dict.fromkeys(("error", "no_answer", "bot_currency"), pl.Categorical))
            .cast(dict.fromkeys(_SMALL_NUMBERS, pl.Int32))
        )
        return cls(
            people.filter("measured"),
            _collected(requests),
            people.filter(~pl.col("measured"))["conversation"],
        )


def _collected(requests: pl.LazyFrame) -> pl.DataFrame:
    """A column with one value, as most runs have several, is kept as that value and takes no memory."""
    schema, column = requests.collect_schema(), pl.col(*_OFTEN_CONSTANT, *_OFTEN_SHORT)
    facts = pl.struct(
        low=pl.struct(column.min()), high=pl.struct(column.max()), filled=pl.struct(column.count())
    )
    lows, highs, counts = requests.select(facts).collect().item().values()
    constant = {
        name: pl.lit(lows[name], schema[name])
        for name in _OFTEN_CONSTANT
        if lows[name] == highs[name] and counts[name] in (0, counts["attempt"])
    }
    short = {name: pl.UInt16 for name in _OFTEN_SHORT if 0 <= (lows[name] or 0) <= (highs[name] or 0) < 2**16}
    varying = requests.drop(list(constant)).cast(short).collect()  # type: ignore[arg-type]
    return varying.with_columns(**constant).select(schema.names())


def distribution(values: pl.Series) -> Distribution:
    if not values.count():
        return Distribution()
    values = values.drop_nulls().cast(pl.Float64).sort()
    quantiles = {name: values.quantile(quantile, "linear") for name, quantile in QUANTILES.items()}
    others = {"n": len(values), "mean": values.mean(), "min": values.min(), "max": values.max()}
    return msgspec.convert(quantiles | others, Distribution)


def upload_times(files: pl.LazyFrame, rows: Rows, target: str) -> Distribution:
    """Over the uploads of successful requests, as the other timings are."""
    request = ("conversation", "turn", "attempt")
    uploads = files.filter(pl.col("target") == target).select(*request, "upload_ms").drop_nulls().collect()
    if not uploads.is_empty():
        uploads = uploads.join(rows.turns.filter(SUCCEEDED).select(request), on=request, how="semi")
    return distribution(uploads["upload_ms"])


def figure_at(figures: HeadlineFigures, metric: str) -> float | None:
    """By dotted name, such as `ttft_ms.p95` or `judge.polite`. None where it was not measured."""
    value: Any = figures
    for name in metric.split(".", 1):
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    found: float | None = value
    return found


def headline_figures(rows: Rows, block: int | None = None) -> HeadlineFigures:
    """`block` is set where targets took turns in blocks of that many conversations."""
    conversations, turns = rows.conversations, rows.turns
    succeeded = turns.select(SUCCEEDED).to_series()
    failed, replies, sent = turns.select(
        failed=FAILED.sum(), replies=SUCCEEDED.sum(), sent=WAS_SENT.sum()
    ).row(0)
    counts = dict.fromkeys(CAUSES, 0) | dict(conversations["termination"].value_counts().iter_rows())
    with_outcome = conversations.filter(HAS_BOT_OUTCOME)
    seconds = busy_seconds(turns, block)
    currencies = turns["bot_currency"].drop_nulls().unique()
    figures: dict[str, Any] = {
        "conversations": len(conversations),
        "warm_up_conversations": len(rows.warm_up),
        "requests": len(turns),
        "failed_requests": failed,
        "cancelled_requests": len(turns) - failed - replies,
        "unsent_requests": len(turns) - sent,
        "error_rate": ratio(failed, failed + replies),
        "conversation_error_rate": ratio(sum(counts[cause] for cause in BOT_FAILURES), len(with_outcome)),
        "no_answer_rate": ratio(turns["no_answer"].count(), replies),
        "dropped_rate": ratio(counts["dropped"], len(conversations)),
        **{name: distribution(turns[name].filter(succeeded)) for name in (*TIMINGS, "reply_chars")},
        "turns": distribution(with_outcome["turns"]),
        "termination": {
            cause: ratio(count if cause in BOT_OUTCOMES else 0, len(with_outcome))
            for cause, count in counts.items()
        },
        "termination_counts": counts,
        "seconds": seconds or None,
        "requests_per_second": ratio(sent, seconds),
        "replies_per_second": ratio(replies, seconds),
        "tokens_per_second": ratio(_total(turns["bot_completion_tokens"]), seconds),
        "peak_in_flight": turns["in_flight"].max(),
        "bot_tokens": _total(turns["bot_tokens"]),
        # Amounts in two currencies have no sum.
        "bot_cost": _total(turns["bot_cost"]) if len(currencies) <= 1 else None,
        "bot_currency": currencies[0] if len(currencies) == 1 else None,
        "persona_tokens": _total(conversations["persona_tokens"]),
        "persona_cost_usd": _total(conversations["persona_cost_usd"]),
    }
    return HeadlineFigures(**figures)


def busy_seconds(turns: pl.DataFrame, block: int | None = None) -> float:
    """From first request to last reply, without the pauses between resumes or between a target's blocks."""
    stretches = (
        turns.lazy()
        .group_by("segment", block=pl.col("conversation") // (block or MAX_CONVERSATIONS))
        .agg(start=SENT_US.min(), end=ENDED_US.max())
        .sort("start")
    )
    # Blocks overlap in an open loop, and between workers.
    new_time = pl.col("end") - pl.max_horizontal("start", pl.col("end").cum_max().shift())
    return float(stretches.select(new_time.clip(0).sum()).collect().item() / 1e6)


def by_turn(rows: Rows) -> list[TurnFigures]:
    turns = _request_figures(rows.turns, "turn").sort("turn").head(_MOST_GROUPS)
    return msgspec.convert(turns.to_dicts(), list[TurnFigures])


def by_stage(rows: Rows) -> list[StageFigures]:
    if not rows.turns["stage"].count():
        return []
    staged = rows.turns.lazy().with_columns(sent=WAS_SENT).drop_nulls("stage")
    sending = (pl.col("sent_at").max() - pl.col("sent_at").min()).dt.total_microseconds() / 1e6
    rates = (
        staged.group_by("stage", "segment")
        .agg(
            gaps=(pl.col("sent").sum().cast(pl.Int64) - 1).clip(0),
            seconds=sending,
            in_flight=pl.col("in_flight").max(),
        )
        .group_by("stage")
        .agg(
            requests_per_second=_share(pl.col("gaps").sum(), pl.col("seconds").sum()),
            peak_in_flight=pl.col("in_flight").max(),
        )
    )
    stages = _request_figures(rows.turns, "stage").lazy().join(rates, on="stage").sort("stage")
    return msgspec.convert(stages.collect().to_dicts(), list[StageFigures])


def by_persona(rows: Rows) -> list[PersonaFigures]:
    """The personas with the most conversations first, and in the order of the plan among equals."""
    ending = pl.col("termination")
    people = (
        rows.conversations.lazy()
        .group_by("persona")
        .agg(
            conversations=pl.len(),
            first=pl.col("conversation").min(),
            turns=pl.struct(mean=pl.col("turns").filter(HAS_BOT_OUTCOME).mean()),
            termination=pl.struct(
                _share((ending == c).sum(), HAS_BOT_OUTCOME.sum()).alias(c) for c in BOT_OUTCOMES
            ),
            termination_counts=pl.struct((ending == c).sum().alias(c) for c in CAUSES),
        )
        .sort("conversations", "first", descending=[True, False])
        .head(_MOST_GROUPS)
        .drop("first")
    )
    requests = _request_figures(rows.turns, "persona").lazy()
    personas = people.join(requests, on="persona", how="left", maintain_order="left")
    return msgspec.convert(personas.collect().to_dicts(), list[PersonaFigures])


def slowest_nodes(nodes: pl.LazyFrame, rows: Rows, target: str) -> list[NodeFigures]:
    """Over measured requests, by the time that each node took in all."""
    elapsed = pl.col("elapsed_ms")
    slowest = (
        nodes.filter(pl.col("target") == target)
        .join(rows.turns.lazy(), on=["conversation", "turn", "attempt"], how="semi")
        .group_by("node_id", "title", "type")
        .agg(
            runs=pl.len(),
            failed=NODE_FAILED.sum(),
            total_ms=elapsed.sum(),
            elapsed_ms=_brief_distribution(elapsed),
        )
        .sort("total_ms", "node_id", descending=[True, False])
        .head(_MOST_GROUPS)
    )
    return msgspec.convert(slowest.collect().to_dicts(), list[NodeFigures])


def ratio(part: float | None, whole: float) -> float | None:
    return part / whole if part is not None and whole else None


def _request_figures(turns: pl.DataFrame, key: str) -> pl.DataFrame:
    error_rate = _share(FAILED.sum(), (FAILED | SUCCEEDED).sum())
    figures = turns.lazy().group_by(key).agg(requests=pl.len(), error_rate=error_rate).collect()
    # Quantiles need every value in memory, so one timing is computed at a time.
    for name in ("ttft_ms", "latency_ms", "queue_ms"):
        values = turns.lazy().select(key, pl.when(SUCCEEDED).then(name))
        spread = values.group_by(key).agg(_brief_distribution(pl.col(name)).alias(name))
        figures = figures.join(spread.collect(), on=key, nulls_equal=True)
    return figures


def _brief_distribution(values: pl.Expr) -> pl.Expr:
    return pl.struct(
        n=values.count(),
        p50=values.quantile(0.5, "linear"),
        p95=values.quantile(0.95, "linear"),
        mean=values.mean(),
    )


def _share(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return pl.when(whole > 0).then(part / whole)


def _total(values: pl.Series) -> float | None:
    return values.sum() if values.count() else None  # type: ignore[return-value]
