"""A reply that ended at its model's token limit."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.coverage.paths import NODE_TITLE
from simulator.analysis.evidence import finish_reasons
from simulator.analysis.findings.kind import Kind, Replay, fixed_if, node_ran
from simulator.analysis.findings.rule import REQUEST, TURN, Fault, TargetRows, shortened
from simulator.analysis.retest.model import LONGEST_REPLY, Result
from simulator.core.language import english, english_template
from simulator.store.run import has_tags

_LAST_CHARS = 60
_OF_NODE = (
    english_template(
        "Replies were cut off at the token limit of the node “{node}” in {count} of {total} conversations."
    ),
    english_template(
        "Open “{node}” in Dify, and raise Max Tokens in its model's settings. Or ask for shorter answers in "
        "its prompt."
    ),
)
_OF_MODEL = (
    english_template("Replies were cut off at the token limit in {count} of {total} conversations."),
    english("Raise the model's `max_tokens`, or ask for shorter answers in the prompt."),
)


def cut_replies(rows: TargetRows) -> pl.DataFrame:
    """`conversation`, `turn`, `node_id`, `title`, and the reply's end as `mark`. With the warm-up."""
    if not has_tags(rows.run, "finish_reason"):
        return pl.DataFrame(schema=dict.fromkeys(TURN, pl.Int64))
    cut = finish_reasons(rows.run).filter(target=rows.target, reason="length").unique(maintain_order=True)
    # An earlier model may be held to a few tokens on purpose, as one that only picks a label is.
    models = (
        rows.scan("nodes")
        .filter(pl.col("type").is_in(["llm", "agent"]))
        .join(cut, on=REQUEST, how="semi", maintain_order="left")
    )
    writers = models.group_by(REQUEST).agg(writer=pl.last("node_id"), title=NODE_TITLE.last())
    replies = rows.scan("turns").filter(pl.col("error").is_null())
    return (
        cut.join(writers, on=REQUEST, how="left", maintain_order="left")
        .filter(pl.col("writer").is_null() | (pl.col("writer") == pl.col("node_id")))
        .join(replies, on=REQUEST, maintain_order="left")
        .select(*TURN, "node_id", "title", mark=pl.col("bot_message").str.tail(_LAST_CHARS))
        .collect()
    )


def _find(rows: TargetRows) -> Iterator[Fault]:
    if len(cut := rows.measured(cut_replies(rows).lazy()).collect()):
        for (node_id,), own in cut.group_by("node_id", maintain_order=True):
            words, values = (
                _OF_NODE if node_id else _OF_MODEL,
                {"node": shortened(own["title"][0] or node_id)},
            )
            yield Fault("cut_off", (node_id,), *words, own, values, node_id)


def _outcome(replay: Replay) -> Result:
    """A whole reply may begin with all of the old one, so only an equal one shows the fault."""
    node = replay.subject.finding.node_id
    written = [
        now for old, now in replay.answered if old.reply != now.reply or len(old.reply or "") >= LONGEST_REPLY
    ]
    return fixed_if(sum(not node or node in now.nodes for now in written) == len(replay.pairs))


KIND = Kind(_find, outcome=_outcome, expect=node_ran, spoils=cut_replies)
