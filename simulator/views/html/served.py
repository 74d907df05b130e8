"""A server's source for the report's list: every transcript of a run, filtered and sorted.

It follows `findInSample` in assets/transcript-sample.js, and adds the filters `finding` and `label`.
"""

import re
import threading
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.analysis.findings.find import turns_behind
from simulator.analysis.model import Summary
from simulator.analysis.transcripts.error_links import ErrorLinks
from simulator.analysis.transcripts.folded import search_terms
from simulator.analysis.transcripts.picking import Selection, filtered
from simulator.analysis.transcripts.sample import FAILED_CONVERSATION, LONGEST_LABEL
from simulator.errors import bad_input
from simulator.store.run import Run
from simulator.store.schema import KEY
from simulator.views.html.embedding import groups_of
from simulator.views.html.flow import FlowView
from simulator.views.html.searched import Searched, is_one_of, transcript_id

Filters = Mapping[str, str]
MOST_TERMS = 20
_ID = pl.col("id")
_FIELDS = {"persona": "personas", "ending": "causes", "target": "targets", "label": "labels"}


class ServedTranscripts:
    def __init__(self, run: Run, summary: Summary) -> None:
        self._run, self._id = run, transcript_id(run)
        self._errors, self._flow = ErrorLinks(run, summary), FlowView(run, summary)
        self._searched = Searched(run, self._flow.nodes)
        self._behind: pl.DataFrame | None = None
        self._finding_lock = threading.Lock()

    def page(self, filters: Filters, limit: int, after: int | None = None) -> dict[str, Any]:
        """`after` is the last conversation on screen. An offset would skip some as labels change a filter."""
        found = self.matching(filters)
        order = self._order(filters)
        if after is not None and (place := order.index_of(after)) is not None:
            order = order.slice(place + 1)
        rest = order.filter(order.is_in(found["conversation"].implode()))
        numbers = rest.head(limit).to_list()
        return {
            "groups": self._groups(numbers, filters.get("target")),
            "paths": self._flow.turn_paths(numbers),
            "more": len(rest) > limit,
            "found": len(found),
            "unmeasured": len(found.filter(~pl.col("measured"))),
            "total": len(self._people),
        }

    def matching(self, filters: Filters) -> pl.DataFrame:
        """Rows with `conversation` and `target`."""
        chosen: dict[str, Any] = {
            field: [filters[name]] for name, field in _FIELDS.items() if filters.get(name)
        }
        rows = filtered(self._run, self._people.lazy(), Selection(**chosen))
        for ids in self._id_lists(filters):
            rows = rows.filter(_ID.is_in(ids.implode()))
        return rows.collect()

    def behind_findings(self) -> pl.DataFrame:
        """The slowest thing to work out, so a server can ask for it before the reader does."""
        with self._finding_lock:
            if self._behind is None:
                self._behind = turns_behind(self._run).select(self._id, finding="id")
            return self._behind

    @cached_property
    def _people(self) -> pl.DataFrame:
        columns = (*KEY, "termination", "fault", "measured", "segment", self._id)
        persona = pl.col("persona").str.head(LONGEST_LABEL)
        return self._run.scan("conversations").select(*columns, persona).collect()

    @cached_property
    def _with_failure(self) -> pl.Series:
        """A failure that a resend made good counts too, as does that of a node behind a normal reply."""
        requests = self._ids(self._run.scan("turns").filter(pl.col("error") != "cancelled"))
        nodes = self._ids(self._run.scan("nodes").filter(NODE_FAILED))
        return pl.concat([requests, nodes, self._people.filter(FAILED_CONVERSATION)["id"]])

    def _id_lists(self, filters: Filters) -> Iterator[pl.Series]:
        scan = self._run.scan
        if (failure := filters.get("failure")) == "any":
            yield self._with_failure
        elif failure:
            requests = scan("turns").drop_nulls("error").filter(self._errors.id_of_request() == failure)
            others = (
                scan("conversations").drop_nulls("fault").filter(self._errors.id_of_conversation() == failure)
            )
            yield pl.concat([self._ids(requests), self._ids(others)])
        if choice := filters.get("node"):
            index, failed = divmod(int(choice), 2) if re.fullmatch("[0-9]{1,9}", choice) else (-1, 0)
            nodes = self._flow.nodes[index : index + 1]
            ran = scan("nodes").filter(is_one_of(nodes)) if nodes else scan("nodes").clear()
            yield self._ids(ran.filter(NODE_FAILED) if failed else ran)
        if finding := filters.get("finding"):
            yield self.behind_findings().filter(pl.col("finding") == finding)["id"]
        terms = search_terms(filters.get("search", ""))
        if len(terms) > MOST_TERMS:
            raise bad_input("Search for {n:,} words at most.", n=MOST_TERMS)
        # `#12` means conversation 12. Only where there is none is it looked for in the texts.
        if len(terms) == 1 and re.fullmatch("#(0|[1-9][0-9]{0,17})", terms[0]):
            numbered = self._people.filter(pl.col("conversation") == int(terms[0][1:]))
            if len(numbered):
                yield numbered["id"]
                return
        if terms:
            yield from self._searched.ids(terms)

    def _order(self, filters: Filters) -> pl.Series:
        """Every conversation's number."""
        rows, rank = self._people.lazy(), pl.len() * 0
        match filters.get("order"):
            case "failures":
                rest = _ID.is_in(self._with_failure.implode()).cast(pl.Int32)
                ranks = pl.when(pl.col("fault") == "bot").then(3).when(FAILED_CONVERSATION).then(2)
                rows, rank = rows.with_columns(rank=ranks.otherwise(rest)), pl.max("rank")
            case "slowest":
                waits = self._run.scan("turns").group_by(self._id).agg(pl.max("latency_ms"))
                rows, rank = rows.join(waits, on="id", how="left"), pl.max("latency_ms")
            case "differing":
                rank = pl.col("termination").n_unique()
        if target := filters.get("target"):
            rows = rows.filter(pl.col("target") == target)
        ranked = rows.group_by("conversation").agg(rank=rank)
        order = ranked.sort("rank", "conversation", descending=[True, False], nulls_last=True)
        return order.collect()["conversation"]

    def _groups(self, numbers: list[int], target: str | None) -> list[list[dict[str, Any]]]:
        """A match keeps its partners, so that the pair can be read side by side; only Target hides them."""
        ours = self._people.filter(pl.col("conversation").is_in(numbers))
        segments = ours.select(*KEY, "segment").rows_by_key(KEY, unique=True)
        return [
            [
                one | {"segment": segments[one["conversation"], one["target"]][0]}
                for one in group
                if not target or one["target"] == target
            ]
            for group in groups_of(self._run, numbers, self._errors)
        ]

    def _ids(self, rows: pl.LazyFrame) -> pl.Series:
        return rows.select(self._id).collect().to_series()
