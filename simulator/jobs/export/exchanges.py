"""The sheet to read a help desk's logs in: a row for each message, with its reply and how that came about."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import polars as pl

from simulator.analysis.answers.rows import last_attempts
from simulator.analysis.evidence import passages, routes, searches
from simulator.core.language import tr, translate
from simulator.jobs.export.layout import Layout
from simulator.jobs.export.respondents import People, local_time
from simulator.store.dialogues import Dialogue
from simulator.store.schema import KEY

_REQUEST = [*KEY, "turn", "attempt"]
# Conversations whose facts are in memory at once.
_BATCH = 4_096


class Exchanges:
    def __init__(self, layout: Layout, people: People) -> None:
        self._layout, self._people = layout, people
        self._has_routes = not routes(layout.run).head(1).collect().is_empty()
        self._has_sources = not searches(layout.run).head(1).collect().is_empty()
        self._batch: int | None = None
        self._facts: dict[Any, tuple[Any, ...]] = {}

    def columns(self) -> Iterator[tuple[str, int]]:
        """Each header with its width. What was said comes first, so that it is on the screen."""
        yield from self._people.name_columns()
        yield tr("Turn"), 9
        if self._layout.is_survey:
            yield from ((tr("What the user said"), 40), (tr("What the bot said"), 60))
        else:
            yield from ((tr("Question"), 40), (tr("Answer"), 60))
        if self._has_routes:
            yield tr("Route"), 20
        if self._has_sources:
            yield tr("Source"), 30
        yield from ((tr("First token (s)"), 13), (tr("Whole reply (s)"), 13))
        yield tr("Sent ({zone})", zone=datetime.now().astimezone().tzname()), 20
        if len(self._layout.failures):
            yield tr("Error"), 30
        yield from self._people.attribute_columns()

    def rows(self, dialogue: Dialogue) -> Iterator[list[object]]:
        if (batch := dialogue.conversation // _BATCH) != self._batch:
            self._batch, self._facts = batch, self._read(batch)
        turns: list[tuple[int, str, str | None, str | None]] = [(*one, None) for one in dialogue.exchanges]
        if failure := dialogue.failure:
            turns.append(
                (failure.turn, failure.user_message, None, translate(failure.detail) or failure.error)
            )
        who, attributes = list(self._people.names(dialogue)), list(self._people.attributes(dialogue))
        for turn, user, bot, error in turns:
            route, sources, first, whole, sent = self._facts[dialogue.conversation, dialogue.target, turn]
            evidence = [route] * self._has_routes + [sources] * self._has_sources
            errors = [error] if len(self._layout.failures) else []
            yield [*who, turn, user, bot, *evidence, first, whole, local_time(sent), *errors, *attributes]

    def _read(self, batch: int) -> dict[Any, tuple[Any, ...]]:
        run = self._layout.run
        ours = pl.col("conversation").is_between(batch * _BATCH, (batch + 1) * _BATCH, closed="left")
        documents = pl.col("document").drop_nulls().unique(maintain_order=True).str.join("\n")
        turns = last_attempts(run).filter(ours).select(*_REQUEST, "ttft_ms", "latency_ms", "sent_at")
        for evidence in (
            routes(run, ours),
            passages(run, ours).group_by(_REQUEST).agg(documents),
            searches(run, ours).group_by(_REQUEST).agg(pl.sum("found")),
        ):
            turns = turns.join(evidence, on=_REQUEST, how="left")
        sources = pl.when(pl.col("found") == 0).then(pl.lit(f"({tr('nothing found')})")).otherwise("document")
        seconds = pl.col("ttft_ms", "latency_ms").cast(pl.Float64).truediv(1000).round(2)
        facts = turns.select(*KEY, "turn", "route", sources.alias("sources"), seconds, "sent_at").collect()
        return {row[:3]: row[3:] for row in facts.iter_rows()}
