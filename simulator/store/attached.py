"""The files of stored conversations: what went with each message, each input and each reply."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import polars as pl

from simulator.core.attachment import is_copy
from simulator.core.language import english
from simulator.core.text.json_bodies import fields_of
from simulator.errors import bad_input
from simulator.store.run import Run
from simulator.store.schema import KEY

_REQUEST = (*KEY, "turn", "attempt")


class Attached(NamedTuple):
    turn: int
    direction: str
    name: str
    type: str
    url: str
    # The input that the file filled, if it went with no message.
    input: str | None
    # The run's copy of a file that was sent. None for a URL.
    copy: Path | None

    def read(self) -> bytes:
        assert self.copy, english("a URL is never fetched")
        try:
            return self.copy.read_bytes()
        except OSError:
            raise bad_input(
                "{copy} is missing from the run. Restore it from a copy.", copy=self.copy
            ) from None


def attached_files(run: Run, among: pl.Expr) -> dict[tuple[int, str], list[Attached]]:
    """By conversation and target. Of a message that was sent again, the last attempt counts."""
    last = pl.col("attempt") == pl.col("attempt").max().over(*KEY, "turn")
    files = run.scan("files").filter(among).filter(last).collect()
    found: dict[tuple[int, str], list[Attached]] = defaultdict(list)
    if files.is_empty():
        return found
    # A request's inputs come first among its files, in the order of its `file_input` tags.
    inputs = defaultdict(list)
    tags = run.scan("tags").filter(among, pl.col("name") == "file_input").select(*_REQUEST, "value")
    for *request, value in tags.collect().iter_rows():
        inputs[tuple(request)].append(fields_of(value).get("input"))
    rows = files.select(*_REQUEST, "direction", pl.col("name", "type", "url").fill_null(""))
    for number, target, turn, attempt, direction, name, kind, url in rows.iter_rows():
        waiting = inputs.get((number, target, turn, attempt))
        filled = waiting.pop(0) if waiting else None
        copy = run.folder / url if direction == "sent" and is_copy(url) else None
        found[number, target].append(Attached(turn, direction, name, kind, url, filled, copy))
    return found
