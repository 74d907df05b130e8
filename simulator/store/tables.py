"""Builds the Parquet tables from journal lines, a batch at a time so that memory stays flat."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from simulator.store.files import appearing, cannot_write
from simulator.store.folder import TABLES, RunFolder
from simulator.store.schema import CONVERSATIONS, KEY, NODES, SCHEMAS, TURNS

_BATCH_BYTES = 2**20
_ROW_GROUP = 16_384


def _as_journalled(schema: pl.Schema, *without: str) -> dict[str, pl.DataType]:
    return {
        name: pl.Int64() if isinstance(dtype, pl.Datetime) else dtype
        for name, dtype in schema.items()
        if name not in ("run", *without)
    }


_NODE = pl.Struct(_as_journalled(NODES, *KEY, "turn", "attempt"))
_REQUEST = pl.Struct({**_as_journalled(TURNS, *KEY), "nodes": pl.List(_NODE)})
_LINE = {**_as_journalled(CONVERSATIONS), "requests": pl.List(_REQUEST)}


def write_tables(folder: RunFolder, run: str, lines: Iterable[bytes]) -> None:
    try:
        with TemporaryDirectory(dir=folder.path, prefix=".parts-") as scratch:
            parts: dict[str, list[Path]] = {name: [] for name in TABLES}
            for number, batch in enumerate(_batches(lines)):
                for name, frame in _frames(batch, run).items():
                    parts[name].append(Path(scratch, f"{name}-{number}.arrow"))
                    frame.write_ipc(parts[name][-1], compression="lz4")
            for name, files in parts.items():
                rows = pl.scan_ipc(files, glob=False) if files else pl.LazyFrame(schema=SCHEMAS[name])
                with appearing(folder.table_file(name)) as file:
                    rows.sink_parquet(file, row_group_size=_ROW_GROUP)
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


def _frames(batch: bytes, run: str) -> dict[str, pl.DataFrame]:
    conversations = pl.read_ndjson(batch, schema=_LINE).with_columns(run=pl.lit(run))
    turns = _unpacked(conversations, "requests", "run", *KEY)
    nodes = _unpacked(turns, "nodes", "run", *KEY, "turn", "attempt")
    frames = {"conversations": conversations, "turns": turns, "nodes": nodes}
    return {name: frame.select(SCHEMAS[name].names()).cast(SCHEMAS[name]) for name, frame in frames.items()}


def _unpacked(frame: pl.DataFrame, column: str, *keys: str) -> pl.DataFrame:
    return frame.select(*keys, column).filter(pl.col(column).list.len() > 0).explode(column).unnest(column)
