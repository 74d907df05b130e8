"""A node that failed, also where a fallback hid it."""

import re
from collections.abc import Iterator

import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED, NODE_TITLE
from simulator.analysis.figures.target import FAILED
from simulator.analysis.findings.kind import Kind, Replay, fixed_if, is_mended, node_ran
from simulator.analysis.findings.rule import REQUEST, TURN, Fault, TargetRows, shortened
from simulator.core.language import english, english_template

_CONTAINERS = ("iteration", "loop")
# The failures that the bot's flow can cause. Any other is not explained by a node that failed.
_OF_THE_FLOW = ("bot_error", "empty_reply", "http_error")

_NODE_TITLES = {
    "lost": english_template(
        "The node “{node}” failed in {count} of {total} conversations ({failed} of its {runs} runs), "
        "and people got no answer: {error}"
    ),
    "hidden": english_template(
        "The node “{node}” failed in {count} of {total} conversations ({failed} of its {runs} runs), "
        "but the bot answered as if it had worked: {error}"
    ),
    "both": english_template(
        "The node “{node}” failed in {count} of {total} conversations ({failed} of its {runs} runs), "
        "and some people got no answer: {error}"
    ),
}
NO_ERROR = english("The run did not record the error.")
# By the HTTP status that the error names.
_NODE_ADVICE = {
    "40[13]": english_template(
        "Open “{node}” in Dify and check its API key or login. The service that it calls refused it."
    ),
    "404": english_template(
        "Open “{node}” in Dify and check its model or address. The service did not find it."
    ),
    "429": english_template(
        "The service that “{node}” calls is limiting it. Raise that quota, or turn on the node's retries."
    ),
    r"5\d\d": english_template(
        "The service that “{node}” calls is failing. Check it, or turn on the node's retries."
    ),
    "": english_template(
        "Open “{node}” in Dify and run it with a message from these conversations. Its log has the error."
    ),
}


def failed_runs(rows: TargetRows) -> pl.DataFrame:
    """`lost` is whether the request failed too. `message` is the node's error."""
    failed = rows.failed_requests
    nodes = rows.scan("nodes").filter(NODE_FAILED, pl.col("node_id").is_not_null())
    runs = rows.measured(nodes).select(*REQUEST, "node_id", "type", "status", title=NODE_TITLE).collect()
    # An iteration fails because a node inside it did.
    contains = pl.col("type").is_in(_CONTAINERS).fill_null(False)
    ended_it = pl.col("status") == "failed"
    errors = rows.scan("tags").filter(name="node_error").select(*REQUEST, "node_id", message="value")
    details = rows.scan("turns").filter(FAILED).select(*REQUEST, "detail")
    return (
        runs.lazy()
        .filter(~contains | contains.all().over(REQUEST))
        .join(
            errors.unique([*REQUEST, "node_id"]), on=[*REQUEST, "node_id"], how="left", maintain_order="left"
        )
        .join(failed.lazy().select(*REQUEST, "error"), on=REQUEST, how="left", maintain_order="left")
        .join(details, on=REQUEST, how="left", maintain_order="left")
        .with_columns(
            lost=pl.col("error").is_not_null()
            & (ended_it | (pl.col("error").is_in(_OF_THE_FLOW) & ~ended_it.any().over(REQUEST))),
            message=pl.coalesce("message", pl.when(ended_it).then("detail")),
        )
        .collect()
    )


def _find(rows: TargetRows) -> Iterator[Fault]:
    if not rows.node_totals["failed"].sum():
        return
    totals = dict(rows.node_totals.select("node_id", "runs").iter_rows())
    for (node_id,), own in rows.once(failed_runs).group_by("node_id", maintain_order=True):
        outcome = "lost" if own["lost"].all() else "both" if own["lost"].any() else "hidden"
        error = commonest(own["message"])
        advice = next(
            text for code, text in _NODE_ADVICE.items() if re.search(rf"\b{code}\b", error or "0") or not code
        )
        values = {"node": shortened(own["title"][0]), "error": shortened(error) or NO_ERROR}
        values |= {"failed": f"{len(own):,}", "runs": f"{totals[node_id]:,}"}
        harm = 2 if outcome == "hidden" else 3
        # The id leaves the error out: its words vary, and an older run does not have them.
        yield Fault("node_failed", (node_id,), _NODE_TITLES[outcome], advice, own, values, node_id, harm)


def commonest(errors: pl.Series) -> str | None:
    """The first of the errors that are the same but for their ids and numbers."""
    text = pl.col("text")
    some = errors.drop_nulls().head(2000).to_frame("text")
    if some.is_empty():
        return None
    form = text.str.replace_all(r"[\w-]*\d[\w-]{3,}", "").str.head(80)
    found: str = some.select(text.get(pl.len().over(form).arg_max())).item()
    return found


def node_times(replay: Replay) -> list[float]:
    """The node's longest run in each turn of the case in which it worked."""
    runs, node = replay.rows.once(_good_runs), replay.subject.finding.node_id
    return [
        runs[key][0] or 0.0 for old, _ in replay.pairs if (key := (replay.number, old.turn, node)) in runs
    ]


def _good_runs(rows: TargetRows) -> dict[tuple[object, ...], tuple[float | None]]:
    runs = (
        rows.scan("nodes")
        .group_by(key := [*TURN, "node_id"])
        .agg(pl.max("elapsed_ms"), failed=NODE_FAILED.any())
    )
    return runs.filter(~pl.col("failed")).drop("failed").collect().rows_by_key(key, unique=True)


KIND = Kind(
    _find,
    "errors",
    outcome=lambda replay: fixed_if(bool(node_times(replay))),
    expect=node_ran,
    thresholds=is_mended,
)
