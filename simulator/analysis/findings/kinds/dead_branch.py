"""A condition of the DSL that can never hold."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.findings.kind import Kind
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, shortened
from simulator.analysis.retest.model import Subject
from simulator.core.language import english_template

_DEAD = {
    "not_an_option": (
        english_template(
            "The condition `{label}` of the node “{node}” can never hold, so nobody gets what follows it."
        ),
        english_template("Open “{node}” in Dify, and compare the input with one of its options: {options}."),
    ),
    "contradiction": (
        english_template(
            "The conditions `{label}` of the node “{node}” contradict each other, so they can never hold."
        ),
        english_template("Open “{node}” in Dify. Change one of the conditions, or join them with OR."),
    ),
    "shadowed": (
        english_template(
            "The case `{label}` of the node “{node}” is never taken, because an earlier case always "
            "holds first."
        ),
        english_template("Open “{node}” in Dify, and move this case above the wider one."),
    ),
}


def _find(rows: TargetRows) -> Iterator[Fault]:
    """An ELSE that is left with nothing, or a spare node on the canvas, harms nobody."""
    if rows.coverage is None or rows.coverage.not_measured == "mismatch":
        return
    for item in {(item.node_id, item.branch): item for item in rows.coverage.impossible}.values():
        if words := _DEAD.get(item.kind):
            values = {"node": shortened(item.title), "label": shortened(item.label)}
            values["options"] = shortened(", ".join(item.options))
            nobody = rows.failed_requests.select(TURN).clear()
            yield Fault("dead_branch", (item.node_id, item.branch), *words, nobody, values, item.node_id)


def _prepare(subject: Subject, rows: TargetRows, _turns: pl.DataFrame) -> pl.DataFrame:
    """Those who came to the condition may take the branch once it is mended."""
    return rows.scan("nodes").filter(node_id=subject.finding.node_id).select(TURN).unique().collect()


KIND = Kind(_find, needs="dsl", prepare=_prepare)
