"""Requests that failed. One that a node's failure ended counts for the node alone."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.coverage.paths import NODE_TITLE
from simulator.analysis.figures.errors import advice_for
from simulator.analysis.figures.target import FAILED
from simulator.analysis.findings.kind import Kind, Replay, fixed_if, is_mended
from simulator.analysis.findings.kinds.node_failed import NO_ERROR, commonest, failed_runs
from simulator.analysis.findings.rule import REQUEST, TURN, Fault, TargetRows, is_one_of, shortened
from simulator.analysis.retest.model import Result, Subject
from simulator.core.endings import BOT_FAILURES
from simulator.core.language import english_template

_OVERLOAD = pl.col("error").is_in(["timeout", "rate_limited", "connection_error"]) | pl.col(
    "http_status"
).is_in([502, 503, 504])

_REQUEST_TITLES = {
    "http_error": english_template(
        "The bot answered with HTTP {status} in {count} of {total} conversations: {error}"
    ),
    "rate_limited": english_template(
        "The bot refused messages as too many in {count} of {total} conversations: {error}"
    ),
    "bot_error": english_template("The bot reported an error in {count} of {total} conversations: {error}"),
    "timeout": english_template(
        "The bot did not answer in time in {count} of {total} conversations: {error}"
    ),
    "connection_error": english_template(
        "The connection to the bot failed in {count} of {total} conversations: {error}"
    ),
    "invalid_response": english_template(
        "The bot's reply could not be read in {count} of {total} conversations: {error}"
    ),
    "empty_reply": english_template("The bot sent an empty reply in {count} of {total} conversations."),
    "conversation_lost": english_template(
        "The bot forgot the conversation in {count} of {total} conversations."
    ),
}
_AFTER_NODE = {
    "empty_reply": (
        english_template(
            "The bot sent an empty reply after the node “{node}” in {count} of {total} conversations."
        ),
        english_template(
            "In Dify, check that every branch after “{node}” leads to an Answer node that has text."
        ),
    ),
    "timeout": (
        english_template(
            "The bot did not answer in time after the node “{node}” in {count} of {total} conversations."
        ),
        english_template(
            "In Dify, check the node that comes after “{node}”. It had not finished when the time ran out."
        ),
    ),
}


def _find(rows: TargetRows) -> Iterator[Fault]:
    failed = rows.failed_requests
    if rows.node_totals["failed"].sum():
        failed = failed.join(
            rows.once(failed_runs).filter("lost"), on=REQUEST, how="anti", maintain_order="left"
        )
    if failed.is_empty():
        return
    details = rows.scan("turns").filter(FAILED).select(*REQUEST, "detail", "ttft_ms").collect()
    failed = failed.join(details, on=REQUEST, how="left", maintain_order="left")
    # A reply that had begun to stream was not held up by the next node.
    streamed = (pl.col("error") == "timeout") & pl.col("ttft_ms").is_not_null()
    located = failed.filter(pl.col("error").is_in(list(_AFTER_NODE)), ~streamed)
    last_nodes = (
        rows.scan("nodes")
        .filter(is_one_of(located) if len(located) else False)
        .join(located.lazy(), on=REQUEST, how="semi", maintain_order="left")
        .filter(~pl.col("type").is_in(["answer", "end"]).fill_null(False))
        .group_by(REQUEST)
        .agg(pl.col("node_id").last(), title=NODE_TITLE.last())
    )
    requests = (
        failed.lazy()
        .join(last_nodes, on=REQUEST, how="left", maintain_order="left")
        .with_columns(
            status=pl.when(pl.col("error") == "http_error").then("http_status"), quoted=pl.lit("user_message")
        )
        .collect()
    )
    for (cause, status), own in requests.group_by("error", "status", maintain_order=True):
        error = commonest(own["detail"])
        # The title of an HTTP error already names its status.
        said = (error or "").removeprefix(f"HTTP {status}: ")
        values = {"status": status, "error": shortened(said) or NO_ERROR}
        title = _REQUEST_TITLES.get(cause, _REQUEST_TITLES["bot_error"])
        if cause == "http_error" and status is None:
            title = _REQUEST_TITLES["bot_error"]
        advice = advice_for(cause, error, rows.platform) or ""
        # An overloaded bot times out anywhere, so a node is named only if it is always the same one.
        by_node = cause == "empty_reply" or own["node_id"].n_unique() == 1
        for part in own.partition_by("node_id") if by_node else [own]:
            node_id = part["node_id"][0] if by_node else None
            words = _AFTER_NODE[cause] if node_id else (title, advice)
            key = (cause, status, node_id if cause == "empty_reply" else None)
            named = values | {"node": shortened(part["title"][0])}
            yield Fault("request_failed", key, *words, part, named, node_id, harm=3)


def _at_its_load(subject: Subject, rows: TargetRows, turns: pl.DataFrame) -> pl.DataFrame:
    requests = rows.scan("turns").join(turns.lazy().select(TURN), on=TURN, how="semi")
    subject.in_flight = requests.filter(_OVERLOAD).select(pl.min("in_flight")).collect().item() or 0
    return turns


def _outcome(replay: Replay) -> Result:
    if any(now and now.error in BOT_FAILURES for _, now in replay.pairs):
        return "still_failing"
    node = replay.subject.finding.node_id
    passed = [now for _, now in replay.answered if not node or node in now.nodes]
    return fixed_if(0 < len(passed) == len(replay.pairs))


KIND = Kind(_find, "errors", prepare=_at_its_load, outcome=_outcome, thresholds=is_mended)
