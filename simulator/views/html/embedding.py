"""Data as JSON inside the page, and transcripts fitted to a budget of bytes."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import msgspec
import polars as pl

from simulator.analysis.figures.target import Figures
from simulator.analysis.transcripts import sample
from simulator.analysis.transcripts.error_links import ErrorLinks
from simulator.core.endings import CAUSES
from simulator.core.language import plain
from simulator.store.run import Run

TRANSCRIPT_BYTES = 3_500_000
LONGEST_TEXT, SHORTEST_CLIP = 20_000, 500
# Bounds what is read into memory: this many characters for each text column.
_LOADED_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Transcripts:
    json: str
    numbers: Collection[int]  # what a link can lead to
    shown: int
    shown_failures: int
    total: int
    total_failures: int
    clipped_at: int | None
    # What the filters offer.
    personas: list[str]
    endings: list[str]


def script_json(value: object) -> bytes:
    """With no `<`, nothing in it can close the script element or open a comment."""
    return msgspec.json.encode(value, enc_hook=plain).replace(b"<", rb"\u003c")


def served_transcripts(run: Run) -> Transcripts:
    """For a page that embeds none, and gets them from a server with `groups_of`."""
    columns = "conversation", pl.col("persona").str.head(sample.LONGEST_LABEL), "termination"
    rows, totals = run.scan("conversations").select(*columns).collect(), sample.totals(run)
    return Transcripts(
        json="[]",
        numbers=frozenset(rows["conversation"]),
        shown=totals["transcripts"],
        shown_failures=totals["failures"],
        total=totals["transcripts"],
        total_failures=totals["failures"],
        clipped_at=None,
        personas=_in_natural_order(rows["persona"].unique()),
        endings=_in_order_of_causes(rows["termination"].unique()),
    )


def groups_of(run: Run, numbers: Sequence[int], errors: ErrorLinks) -> list[list[Figures]]:
    """These conversations as assets/transcript-view.js reads them."""
    return sample.transcripts(run, numbers, LONGEST_TEXT, errors)


def fitted_transcripts(run: Run, errors: ErrorLinks, cited: Iterable[int] = ()) -> Transcripts:
    """Over the budget, long texts are clipped first, and then the least useful conversations go."""
    chosen = sample.chosen_conversations(run, cited)
    rows = sum(chosen.values()) + len(chosen)
    longest = min(max(_LOADED_CHARACTERS // max(rows, 1), SHORTEST_CLIP), LONGEST_TEXT)
    groups = sample.transcripts(run, list(chosen), longest, errors)
    while len(fitting := _fitting(groups)) < len(groups) and longest > SHORTEST_CLIP:
        longest = max(longest // 2, SHORTEST_CLIP)
        for transcript in chain.from_iterable(groups):
            _clip(transcript, longest)
    shown = [transcript for group in groups[: len(fitting)] for transcript in group]
    totals = sample.totals(run)
    return Transcripts(
        json=f"[{b','.join(fitting).decode()}]",
        numbers=frozenset(transcript["conversation"] for transcript in shown),
        shown=len(shown),
        shown_failures=sum(transcript["failure"] for transcript in shown),
        total=totals["transcripts"],
        total_failures=totals["failures"],
        clipped_at=longest if any(map(_is_clipped, shown)) else None,
        personas=_in_natural_order(transcript["persona"] for transcript in shown),
        endings=_in_order_of_causes(transcript["termination"] for transcript in shown),
    )


def _in_natural_order(names: Iterable[str]) -> list[str]:
    """`person 2` comes before `person 10`."""
    return sorted(
        set(names), key=lambda name: (re.sub("[0-9]+", lambda n: n[0].zfill(20), name.casefold()), name)
    )


def _in_order_of_causes(endings: Iterable[str]) -> list[str]:
    found = set(endings)
    return [cause for cause in CAUSES if cause in found]


def _fitting(groups: list[list[Figures]]) -> list[bytes]:
    encoded, room = [], TRANSCRIPT_BYTES
    for group in groups:
        data = script_json(group)
        if (room := room - len(data)) < 0:
            break
        encoded.append(data)
    return encoded


def _parts(transcript: Figures) -> tuple[Figures, ...]:
    return transcript, *transcript["requests"], *transcript["judgments"]


def _clip(transcript: Figures, longest: int) -> None:
    for row in _parts(transcript):
        for name in row.keys() & sample.TEXTS:
            head, lacking = row[name] if isinstance(row[name], tuple) else (row[name], 0)
            if len(head) > longest:
                row[name] = head[:longest], lacking + len(head) - longest


def _is_clipped(transcript: Figures) -> bool:
    return any(tuple in map(type, row.values()) for row in _parts(transcript))
