"""One person's data, shown to another."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.coverage.paths import NODE_TITLE
from simulator.analysis.cross_talk import cross_talk, foreign_values
from simulator.analysis.findings.kind import Kind, Replay, fixed_if
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of, shortened
from simulator.analysis.retest.model import Result, Subject
from simulator.core.language import english_template

_TITLE = english_template(
    "The bot showed another person's data in {count} of {total} conversations. Conversation {reader} got "
    "“{mark}”, which came from conversation {owner}."
)
_OF_NODE = english_template(
    "Do not release the bot. The value came back from the node “{node}”. Open it in Dify, and check that the "
    "service it calls keeps nothing in a global variable or a shared cache. Then retest at the same load."
)
_ADVICE = english_template(
    "Do not release the bot. Look for what all conversations share: a global variable, a cache or one "
    "session id, in the bot or in a service that its HTTP and tool nodes call. Then retest at the same load."
)


def _crossed(rows: TargetRows) -> pl.DataFrame:
    return cross_talk(rows.run, rows.target)


def _find(rows: TargetRows) -> Iterator[Fault]:
    """The warm-up counts too: once is too often."""
    if len(found := _crossed(rows)):
        first = found.row(0, named=True)
        node = _returned_by(rows, found)
        values = {"reader": first["conversation"], "owner": first["owner"], "mark": shortened(first["mark"])}
        advice = _OF_NODE if node else _ADVICE
        yield Fault("cross_talk", (), _TITLE, advice, found, values | {"node": shortened(node)}, harm=3)


def _returned_by(rows: TargetRows, found: pl.DataFrame) -> str | None:
    """The title of the first node whose result held such a value."""
    calls = rows.scan("tags").filter(is_one_of(found), name="tool_call").join(found.lazy(), on=TURN)
    holding = calls.filter(pl.col("value").str.contains(pl.col("mark"), literal=True))
    nodes = rows.scan("nodes").filter(is_one_of(found)).join(holding, on=[*TURN, "node_id"], how="semi")
    return nodes.select(NODE_TITLE).head(1).collect().to_series().first()  # type: ignore[return-value]


def _prepare(subject: Subject, rows: TargetRows, turns: pl.DataFrame) -> pl.DataFrame:
    """It takes two: those whose data it was talk again as well, and as many at once."""
    requests = rows.turns_of(turns).join(turns.lazy(), on=TURN, how="semi")
    subject.in_flight = int(requests.select(pl.median("in_flight")).collect().item() or 0)
    owners = turns.select(conversation="owner", turn="owner_turn")
    return pl.concat([turns, owners], how="diagonal").unique(TURN, keep="first", maintain_order=True)


def _suspects(rows: TargetRows) -> dict[int, list[tuple[str]]]:
    return foreign_values(rows.run, rows.target).select("conversation", "mark").rows_by_key("conversation")


def _outcome(replay: Replay) -> Result:
    """A few conversations may be too few for new proof, but the old run has shown whose values these are."""
    personal = {case.mark for case in replay.subject.cases}
    if any(mark in personal for (mark,) in replay.rows.once(_suspects).get(replay.number, ())):
        return "still_failing"
    same_way = [not old.nodes or old.nodes[-1] in now.nodes for old, now in replay.answered]
    return fixed_if(sum(same_way) == len(replay.pairs))


KIND = Kind(_find, ranks_first=True, spoils=_crossed, prepare=_prepare, outcome=_outcome)
