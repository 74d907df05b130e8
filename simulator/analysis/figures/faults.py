"""What is wrong with each reply, as far as it was checked, and `goodput`: the rate of the good ones."""

from collections.abc import Sequence

import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.analysis.cross_talk import cross_talk
from simulator.analysis.evidence import searches
from simulator.analysis.figures.reviewed import reviews
from simulator.analysis.figures.target import SUCCEEDED, Rows, ratio
from simulator.analysis.figures.waits import WAIT_COLUMNS, with_waits
from simulator.analysis.findings.kinds.cut_off import cut_replies
from simulator.analysis.findings.rule import TURN, TargetRows
from simulator.core.metrics import DEFAULT_WAIT_MS, FAULTS
from simulator.scenario.rules import Rule
from simulator.store.run import Run, shared
from simulator.store.scores import has_scores

_PLACE = ["target", *TURN]


def with_faults(run: Run, requests: pl.LazyFrame) -> pl.LazyFrame:
    """Adds to `requests_of` a flag for each of FAULTS, as `is_wrong`. A failed request has none."""
    found = pl.concat(_found(run, target) for target in run.manifest.targets)
    flags = {f"is_{name}": pl.col("fault").eq(name).any() for name in FAULTS}
    if found.is_empty():
        requests = requests.with_columns(**dict.fromkeys(flags, False))
    else:
        by_turn = found.group_by(_PLACE).agg(**flags)
        requests = requests.join(by_turn.lazy(), on=_PLACE, how="left", maintain_order="left")
    declined = pl.col("no_answer").is_not_null()
    return requests.with_columns(pl.col(list(flags)).fill_null(False) & SUCCEEDED).with_columns(
        is_no_answer=pl.col("is_no_answer") | declined, is_wrong=pl.col("is_wrong") & ~declined
    )


@shared
def _found(run: Run, target: str) -> pl.DataFrame:
    rows = TargetRows(run, target)
    answers = rows.scan("answers")
    passages = searches(run, pl.col("target") == target).group_by(*TURN, "attempt").agg(pl.sum("found"))
    marked = reviews(run).filter(target=target, severity="major")
    # A bad label is on a whole conversation, unless the review tells which replies it means.
    bad = rows.scan("labels").filter(passed=False).join(marked, on="conversation", how="anti")
    labelled_bad = rows.scan("turns").join(bad, on="conversation", how="semi")
    parts = (
        *([("wrong", marked), ("wrong", labelled_bad)] if has_scores(run) else ()),
        ("cross_talk", cross_talk(run, target).lazy()),
        ("wrong", answers.filter(result="wrong")),
        ("wrong", rows.scan("checks").filter(passed=False)),
        ("no_answer", answers.filter(result="no_answer")),
        ("cut_off", cut_replies(rows).lazy()),
        ("empty_search", passages.filter(found=0)),
    )
    return pl.concat(
        part.select(pl.col(TURN).cast(pl.Int64), target=pl.lit(target), fault=pl.lit(name))
        for name, part in parts
    ).collect()


def node_error_rate(run: Run, target: str) -> float | None:
    """The share of the measured node runs that failed, also behind a fallback. None with no node."""
    rows = TargetRows(run, target)
    failed = rows.measured(rows.scan("nodes")).select(NODE_FAILED.fill_null(False).cast(pl.Int8).mean())
    rate: float | None = failed.collect().item()
    return rate


def fault_shares(replies: pl.DataFrame) -> dict[str, float]:
    """Of the faults that occur."""
    shares = replies.select(**{name: pl.col(f"is_{name}").mean() for name in FAULTS}).row(0, named=True)
    return {name: share for name, share in shares.items() if share}


def goodput(rows: Rows, rules: Sequence[Rule], seconds: float | None) -> float | None:
    """`rows` have the flags of `with_faults`. Of several limits on one timing, the widest counts."""
    limits: dict[str, float] = {}
    for rule in rules:
        if rule.figure in WAIT_COLUMNS and rule.is_upper_limit and rule.statistic not in ("n", "min"):
            limits[rule.figure] = max(rule.limit, limits.get(rule.figure, 0))
    # A reply that is not streamed begins when it ends.
    in_time = (
        pl.coalesce(WAIT_COLUMNS[timing], WAIT_COLUMNS["latency_ms"]) <= limit
        for timing, limit in (limits or {"ttft_ms": DEFAULT_WAIT_MS}).items()
    )
    # A search may find nothing for a greeting, or for a question that the bot rightly declines.
    is_bad = pl.any_horizontal(f"is_{name}" for name in FAULTS if name != "empty_search")
    good = with_waits(rows.turns).select(pl.all_horizontal(SUCCEEDED, ~is_bad, *in_time).sum())
    return ratio(good.collect().item(), seconds or 0)
