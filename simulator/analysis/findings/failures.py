"""`node_failed` and `request_failed`. A request that a node's failure ended counts for the node alone."""

import re
from collections.abc import Iterator

import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.analysis.figures.errors import advice_for
from simulator.analysis.figures.target import FAILED
from simulator.analysis.findings.rule import REQUEST, Fault, TargetRows, is_one_of, shortened
from simulator.core.language import english, english_template

NODE_TITLE = pl.coalesce(pl.when(pl.col("title") != "").then("title"), "type", "node_id")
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
_NO_ERROR = english("The run did not record the error.")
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


def failed_nodes_and_requests(rows: TargetRows) -> Iterator[Fault]:
    failed = rows.requests.filter(FAILED)
    if rows.node_totals["failed"].sum():
        runs = _failed_runs(rows, failed)
        yield from _node_faults(rows, runs)
        failed = failed.join(runs.filter("lost"), on=REQUEST, how="anti", maintain_order="left")
    if len(failed):
        yield from _request_faults(rows, failed)


def _failed_runs(rows: TargetRows, failed: pl.DataFrame) -> pl.DataFrame:
    """`lost` is whether the request failed too. `message` is the node's error."""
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


def _node_faults(rows: TargetRows, runs: pl.DataFrame) -> Iterator[Fault]:
    totals = dict(rows.node_totals.select("node_id", "runs").iter_rows())
    for (node_id,), own in runs.group_by("node_id", maintain_order=True):
        outcome = "lost" if own["lost"].all() else "both" if own["lost"].any() else "hidden"
        error = _commonest(own["message"])
        advice = next(
            text for code, text in _NODE_ADVICE.items() if re.search(rf"\b{code}\b", error or "0") or not code
        )
        values = {"node": shortened(own["title"][0]), "error": shortened(error) or _NO_ERROR}
        values |= {"failed": f"{len(own):,}", "runs": f"{totals[node_id]:,}"}
        harm = 2 if outcome == "hidden" else 3
        # The id leaves the error out: its words vary, and an older run does not have them.
        yield Fault("node_failed", (node_id,), _NODE_TITLES[outcome], advice, own, values, node_id, harm)


def _request_faults(rows: TargetRows, failed: pl.DataFrame) -> Iterator[Fault]:
    details = rows.scan("turns").filter(FAILED).select(*REQUEST, "detail")
    located = failed.filter(pl.col("error").is_in(list(_AFTER_NODE)))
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
        .join(details, on=REQUEST, how="left", maintain_order="left")
        .join(last_nodes, on=REQUEST, how="left", maintain_order="left")
        .with_columns(status=pl.when(pl.col("error") == "http_error").then("http_status"))
        .collect()
    )
    for (cause, status), own in requests.group_by("error", "status", maintain_order=True):
        error = _commonest(own["detail"])
        # The title of an HTTP error already names its status.
        said = (error or "").removeprefix(f"HTTP {status}: ")
        values = {"status": status, "error": shortened(said) or _NO_ERROR}
        title = _REQUEST_TITLES.get(cause, _REQUEST_TITLES["bot_error"])
        if cause == "http_error" and status is None:
            title = _REQUEST_TITLES["bot_error"]
        values["advice"] = advice_for(cause, error, is_dify=rows.is_dify) or ""
        # An overloaded bot times out anywhere, so a node is named only if it is always the same one.
        by_node = cause == "empty_reply" or own["node_id"].n_unique() == 1
        for part in own.partition_by("node_id") if by_node else [own]:
            node_id = part["node_id"][0] if by_node else None
            words = _AFTER_NODE[cause] if node_id else (title, "{advice}")
            key = (cause, status, node_id if cause == "empty_reply" else None)
            named = values | {"node": shortened(part["title"][0])}
            yield Fault("request_failed", key, *words, part, named, node_id, harm=3)


def _commonest(errors: pl.Series) -> str | None:
    """The first of the errors that are the same but for their ids and numbers."""
    text = pl.col("text")
    some = errors.drop_nulls().head(2000).to_frame("text")
    if some.is_empty():
        return None
    form = text.str.replace_all(r"[\w-]*\d[\w-]{3,}", "").str.head(80)
    found: str = some.select(text.get(pl.len().over(form).arg_max())).item()
    return found
