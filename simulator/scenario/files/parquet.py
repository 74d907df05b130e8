"""Personas from a Parquet table: flat like a sheet, or with a `script` list and an `attributes` struct."""

import io
import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from simulator.core.language import english
from simulator.errors import bad_input
from simulator.scenario.files.columns import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_UNPACKED_BYTES,
    Columns,
    tidy,
    too_large_unpacked,
    too_many_cells,
    too_many_personas,
)
from simulator.scenario.files.text import read_bytes
from simulator.scenario.model import MAX_PERSONAS
from simulator.scenario.values import as_text

_PANDAS_INDEX = r"^__index_level_\d+__$"


def parquet_personas(path: Path, used: Collection[str] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        frame = _read_within_limits(pl.scan_parquet(io.BytesIO(read_bytes(path))), str(path))
        if isinstance(frame.schema.get("examples"), pl.List):
            most = frame.select(pl.col("examples").list.len().max()).item() or 1
            numbers = list(map(str, range(min(most, MAX_COLUMNS))))
            frame = frame.with_columns(pl.col("examples").list.to_struct(fields=numbers))
        for key in ("attributes", "facts", "examples", "behaviours"):
            if isinstance(frame.schema.get(key), pl.Struct):
                frame = frame.unnest(key, separator=".")
    except pl.exceptions.DuplicateError:
        raise bad_input("{path}: has the same column twice. Rename or drop one.", path=path) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise bad_input("{path}: is not a Parquet file, or is damaged. Write it again.", path=path) from None
    # Widened as it is, a 32-bit 0.1 would be 0.100000001490116.
    frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
    has_scripts = isinstance(frame.schema.get("script"), pl.List)
    scripts = frame.drop_in_place("script").to_list() if has_scripts else [None] * frame.height
    columns = Columns(frame.columns, str(path), used)
    rows = frame.iter_rows() if frame.width else [()] * len(scripts)
    for number, (row, script) in enumerate(zip(rows, scripts, strict=True), 1):
        where = english("{path}, row {number}", path=path, number=number)
        if persona := columns.persona(list(map(_text, row)), where, script):
            yield where, persona


def _read_within_limits(rows: pl.LazyFrame, where: str) -> pl.DataFrame:
    height = rows.select(pl.len()).collect().item()
    if height > MAX_PERSONAS:
        raise too_many_personas(where, MAX_PERSONAS)
    if height * len(rows.collect_schema()) > MAX_CELLS:
        raise too_many_cells(where)
    if binary := [name for name, dtype in rows.collect_schema().items() if dtype == pl.Binary]:
        raise bad_input(
            "{where}: the column `{binary}` holds bytes. Store it as text, or drop it.",
            where=where,
            binary=binary[0],
        )
    rows = rows.select(pl.exclude(_PANDAS_INDEX))
    # A column at a time, so that a small file that unpacks to a huge one is stopped early.
    columns, size = [], 0
    for place in range(len(rows.collect_schema())):
        columns.append(rows.select(pl.nth(place)).collect().to_series())
        size += _unpacked_size(columns[-1])
        if size > MAX_UNPACKED_BYTES:
            raise too_large_unpacked(where)
    return pl.DataFrame(columns)


def _unpacked_size(column: pl.Series) -> int:
    """Counts a text once for each use, though polars holds it once."""
    if isinstance(column.dtype, pl.Struct):
        return sum(map(_unpacked_size, column.struct.unnest()))
    if isinstance(column.dtype, pl.List | pl.Array):
        return _unpacked_size(column.explode())
    is_text = isinstance(column.dtype, pl.String | pl.Binary | pl.Categorical | pl.Enum)
    text = column.cast(pl.String).str.len_bytes().cast(pl.Int64).sum() if is_text else 0
    return 8 * len(column) + int(text)


def _text(value: Any) -> str:
    if isinstance(value, float):
        # pandas turns a column of whole numbers with a gap into floats, and the gap into NaN.
        return "" if value != value else f"{value:.15g}"
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else tidy(str(as_text(value))).removesuffix(" 00:00:00")
