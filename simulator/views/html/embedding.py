"""Data as JSON inside the page, and transcripts fitted to a budget of bytes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from simulator.analysis import sample
from simulator.analysis.figures import Figures
from simulator.store.run import Run

TRANSCRIPT_BYTES = 3_500_000
LONGEST_TEXT, SHORTEST_CLIP = 20_000, 500
# Bounds what is read into memory: this many characters for each text column.
_LOADED_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Transcripts:
    json: str
    numbers: frozenset[int]
    shown: int
    shown_failures: int
    total: int
    total_failures: int
    clipped_at: int | None


def script_json(value: object) -> bytes:
    """With no `<`, nothing in it can close the script element or open a comment."""
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")


def fitted_transcripts(run: Run, cited: Iterable[int] = ()) -> Transcripts:
    """Over the budget, long texts are clipped first, and then the least useful conversations go."""
    chosen = sample.chosen_conversations(run, cited)
    rows = sum(chosen.values()) + len(chosen)
    longest = min(max(_LOADED_CHARACTERS // max(rows, 1), SHORTEST_CLIP), LONGEST_TEXT)
    groups = sample.transcripts(run, list(chosen), longest)
    while len(fitting := _fitting(groups, longest)) < len(groups) and longest > SHORTEST_CLIP:
        longest = max(longest // 2, SHORTEST_CLIP)
    shown = [transcript for group in groups[: len(fitting)] for transcript in group]
    totals = sample.totals(run)
    return Transcripts(
        json=f"[{b','.join(fitting).decode()}]",
        numbers=frozenset(transcript["conversation"] for transcript in shown),
        shown=len(shown),
        shown_failures=sum(transcript["failure"] for transcript in shown),
        total=totals["transcripts"],
        total_failures=totals["failures"],
        clipped_at=longest if any(_has_longer(transcript, longest) for transcript in shown) else None,
    )


def _fitting(groups: list[list[Figures]], longest: int) -> list[bytes]:
    encoded, room = [], TRANSCRIPT_BYTES
    for group in groups:
        data = script_json([_compact(transcript, longest) for transcript in group])
        if (room := room - len(data)) < 0:
            break
        encoded.append(data)
    return encoded


def _compact(row: Figures, longest: int) -> Figures:
    """Without nulls. A whole text is a string, and a clipped one is [head, characters left out]."""
    compact: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, tuple):
            head, length = value
            compact[name] = head if length <= longest else (head[:longest], length - longest)
        elif isinstance(value, list):
            compact[name] = [_compact(part, longest) for part in value]
        elif value is not None:
            compact[name] = round(value, 2) if isinstance(value, float) else value
    return compact


def _has_longer(transcript: Figures, longest: int) -> bool:
    rows = (transcript, *transcript["requests"], *transcript["judgments"])
    return any(isinstance(value, tuple) and value[1] > longest for row in rows for value in row.values())
