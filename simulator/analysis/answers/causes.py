"""Why an answer was wrong or missing, where the run's evidence shows it."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from simulator.analysis.answers.rows import FAILED, TURN, evidence_by_turn
from simulator.analysis.answers.rule import holds_answer
from simulator.analysis.evidence import finish_reasons, passages
from simulator.analysis.no_answer import no_answer_reason
from simulator.scenario.questions import NO_ANSWER
from simulator.scenario.values import plain
from simulator.store.run import Run

# The engine cuts a longer passage, so the answer may be in the part that is gone.
_LONGEST_WHOLE_PASSAGE = 3000


def with_causes(rows: pl.DataFrame, run: Run) -> pl.DataFrame:
    """`rows` are askings with their texts."""
    answerable = pl.col("answer") != NO_ANSWER
    if rows.filter(FAILED, answerable).is_empty():
        return rows
    known = rows.filter(answerable).join(evidence_by_turn(run).collect(), on=TURN)
    # A bot that reports an error did not get to answer, whatever its search found.
    failed = known.filter(FAILED).filter(no_answer_reason(pl.col("bot_message")).ne_missing("error"))
    ours = pl.col("conversation").is_in(failed["conversation"].unique().implode())
    cut = finish_reasons(run, ours).filter(reason="length").select(TURN).collect()
    failed = failed.with_columns(is_cut=pl.struct(TURN).is_in(cut.to_struct().implode()))
    of_turn = passages(run, ours).select(*TURN, "document", "content").collect().rows_by_key(TURN)
    documents = passages(run).select(pl.col("document").drop_nulls().unique()).collect()["document"]
    routes, names = _Routes(known), frozenset(documents)
    causes = [
        _cause(row, of_turn.get(tuple(row[name] for name in TURN), []), routes, names)
        for row in failed.iter_rows(named=True)
    ]
    caused = failed.select(*TURN, cause=pl.Series(causes, dtype=pl.String))
    return rows.drop("cause").join(caused, on=TURN, how="left", maintain_order="left")


@lru_cache(maxsize=4096)
def documents_named(source: str, documents: frozenset[str]) -> frozenset[str]:
    """A sheet may leave out the folder and the suffix, and may add a page or a section."""
    written = plain(source).casefold()
    stems = {document: plain(PureWindowsPath(document).stem).casefold() for document in documents}
    return frozenset(
        document
        for document, stem in stems.items()
        if stem and re.search(rf"(?<![^\s/\\,、「(]){re.escape(stem)}(?![a-z0-9_-])", written)
    )


class _Routes:
    """What the right answers of a target show about its routes."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._good: dict[tuple[str, str, str], set[str]] = defaultdict(set)
        right = rows.filter(result="right").drop_nulls("route")
        for target, question, topic, route in right.select(
            "target", "question", "topic", "route"
        ).iter_rows():
            self._good[target, "question", question].add(route)
            self._good[target, "topic", topic].add(route)
        searching = rows.drop_nulls("found").drop_nulls("route").select("target", "route")
        self._searching = set(searching.iter_rows())
        self._targets_that_search = set(searching["target"])

    def is_wrong(self, row: dict[str, Any]) -> bool:
        target, route = row["target"], row["route"]
        if not route:
            return False
        for kin in ("question", "topic"):
            if row[kin] and (good := self._good.get((target, kin, row[kin]))):
                return route not in good
        # The answer is in a document, and only other routes look there.
        searches_elsewhere = target in self._targets_that_search and (target, route) not in self._searching
        return bool(row["source"]) and searches_elsewhere


def _cause(
    row: dict[str, Any], found: Collection[tuple[str, str]], routes: _Routes, documents: frozenset[str]
) -> str | None:
    wanted = documents_named(row["source"] or "", documents)
    # In another document, the same words may be about something else.
    relevant = [text for document, text in found if not wanted or document in wanted]
    holds = {_holds(text, row) for text in relevant}
    if True in holds:
        # It may have been in the part that the token limit cut. The finding `cut_off` has the advice.
        return None if row["is_cut"] else "not_used"
    if routes.is_wrong(row):
        return "misrouted"
    all_kept = row["found"] is not None and row["found"] <= len(found)
    elsewhere = any(_holds(text, row) for _, text in found)
    return "not_retrieved" if all_kept and None not in holds and not elsewhere else None


def _holds(text: str | None, row: dict[str, Any]) -> bool | None:
    holds = holds_answer(text, row["ask"], row["answer"]) if text else None
    return None if holds is False and len(text or "") > _LONGEST_WHOLE_PASSAGE else holds
