"""Builds the Parquet tables from journal lines, a batch at a time so that memory stays flat."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from simulator.core.records import Conversation
from simulator.store.files import atomic_path, cannot_write
from simulator.store.folder import RunFolder
from simulator.store.schema import KEY, SCHEMAS, journal_schema

_BATCH_BYTES = 2**20
_ROW_GROUP = 16_384
_LINE = journal_schema(Conversation)
# The lists in a Turn. Each has the name of its table.
_TURN_DETAILS = ("nodes", "tags", "files", "checks")


def write_tables(folder: RunFolder, run: str, lines: Iterable[bytes]) -> None:
    try:
        with TemporaryDirectory(dir=folder.path, prefix=".parts-") as scratch:
            parts: dict[str, list[Path]] = {name: [] for name in ("conversations", "turns", *_TURN_DETAILS)}
            for batch in _batches(lines):
                for name, frame in _frames(batch, run):
                    parts[name].append(Path(scratch, f"{name}-{len(parts[name])}.arrow"))
                    rows = frame.select(SCHEMAS[name].names()).cast(SCHEMAS[name])
                    rows.write_ipc(parts[name][-1], compression="lz4")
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


def _frames(batch: bytes, run: str) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table that has rows in the batch."""
    conversations = pl.read_ndjson(batch, schema=_LINE).with_columns(run=pl.lit(run))
    turns = _unpacked(conversations, "requests", "run", *KEY)
    yield "conversations", conversations
    yield "turns", turns
    if conversations["tags"].count():
        yield "tags", _unpacked(conversations, "tags", "run", *KEY).with_columns(turn=None, attempt=None)
    for name in _TURN_DETAILS:
        if turns[name].count():
            yield name, _unpacked(turns, name, "run", *KEY, "turn", "attempt")


def _unpacked(frame: pl.DataFrame, column: str, *keys: str) -> pl.DataFrame:
    return frame.select(*keys, column).filter(pl.col(column).list.len() > 0).explode(column).unnest(column)
