"""Builds the Parquet tables from journal lines, a batch at a time so that memory stays flat."""

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import polars as pl

from simulator.core.plain import plain_amount, plain_count, plain_text
from simulator.store.files import atomic_path, cannot_write
from simulator.store.folder import RunFolder
from simulator.store.schema import KEY, SCHEMAS, TURN_DETAILS

Row = dict[str, Any]

_BATCH_BYTES = 2**20
_ROW_GROUP = 16_384
_TURN_KEY = (*KEY, "turn", "attempt")
_MAKE_PLAIN: dict[object, Callable[[Any], Any]] = {
    pl.String: plain_text,
    pl.Int64: plain_count,
    pl.Float64: plain_amount,
}
_decode_lines = msgspec.json.Decoder().decode_lines


def write_tables(folder: RunFolder, run: str, lines: Iterable[bytes]) -> None:
    try:
        with TemporaryDirectory(dir=folder.path, prefix=".parts-") as scratch:
            parts: dict[str, list[Path]] = {name: [] for name in ("conversations", "turns", *TURN_DETAILS)}
            for batch in _batches(lines):
                for name, rows in _rows(batch).items():
                    if rows:
                        parts[name].append(Path(scratch, f"{name}-{len(parts[name])}.arrow"))
                        _frame(name, rows, run).write_ipc(parts[name][-1], compression="lz4")
            for name, files in parts.items():
                table = pl.scan_ipc(files, glob=False) if files else pl.LazyFrame(schema=SCHEMAS[name])
                with atomic_path(folder.table_file(name)) as file:
                    table.sink_parquet(file, row_group_size=_ROW_GROUP)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise cannot_write(folder.path, error) from None


def _batches(lines: Iterable[bytes]) -> Iterator[bytes]:
    batch = bytearray()
    for line in lines:
        batch += line
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    if batch:
        yield bytes(batch)


def _rows(batch: bytes) -> dict[str, list[Row]]:
    """By table. Flattened here, since polars reads nested JSON several times more slowly."""
    tables: dict[str, list[Row]] = {name: [] for name in ("turns", *TURN_DETAILS)}
    tables["conversations"] = _decode_lines(batch)
    for conversation in tables["conversations"]:
        key = {name: conversation[name] for name in KEY}
        tables["tags"] += _placed(conversation.get("tags"), key)
        tables["turns"] += _placed(conversation.get("requests"), key)
    for turn in tables["turns"]:
        for name in turn.keys() & TURN_DETAILS:
            tables[name] += _placed(turn[name], {key: turn[key] for key in _TURN_KEY})
    return tables


def _placed(rows: list[Row] | None, place: Row) -> list[Row]:
    for row in rows or ():
        row.update(place)
    return rows or []


def _frame(table: str, rows: list[Row], run: str) -> pl.DataFrame:
    def column(name: str) -> list[Any]:
        return [run] * len(rows) if name == "run" else list(map(dict.get, rows, repeat(name)))

    return pl.DataFrame([_series(name, column(name), kind) for name, kind in SCHEMAS[table].items()])


def _series(name: str, values: list[Any], kind: pl.DataType) -> pl.Series:
    try:
        return pl.Series(name, values, kind)
    except (TypeError, OverflowError):
        # Earlier versions stored whatever a Python target had set, and one such value must not cost the run.
        make_plain = _MAKE_PLAIN.get(kind.base_type(), lambda value: value)
        return pl.Series(name, list(map(make_plain, values)), kind, strict=False)
