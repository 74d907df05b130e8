"""From a log file, or a folder of saved pages, to conversations."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from simulator.core.language import english
from simulator.errors import InputError
from simulator.scenario.files.delimited import read_delimited
from simulator.scenario.files.documents import json_lines, parse_json
from simulator.scenario.files.logs.headers import known_log_headers
from simulator.scenario.files.logs.model import Logs, problem
from simulator.scenario.files.logs.records import add_value
from simulator.scenario.files.logs.rows import RowReader, header_of, needs_columns
from simulator.scenario.files.text import BINARY_SUFFIXES, MAX_FILE_BYTES, MIB, log_encoding_notice, read_text

_FIRST_OF_SEVERAL_LINES = re.compile(r"\s*+([^\n]++)\n\s*+\S")


def saved_pages(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in (".json", ".jsonl"))


def read_log_files(path: Path, files: Sequence[Path], encoding: str | None) -> Logs:
    """`path` is the one file, or the folder of all. A conversation may go on from one file to the next."""
    if path.is_dir() and sum(file.stat().st_size for file in files if file.exists()) > MAX_FILE_BYTES:
        most = MAX_FILE_BYTES // MIB
        raise problem(path, english("holds more than the limit of {most:,} MiB. Use fewer pages.", most=most))
    logs = Logs(path)
    rows = RowReader(logs)
    for file in files:
        try:
            _add_file(file, encoding, logs, rows)
        except InputError as error:
            # A wrong encoding can be the cause, for example of headers that are not recognised.
            if not encoding and (notice := log_encoding_notice(file, None)):
                raise InputError(str(error) + "\n" + notice) from None
            raise
    rows.finish()
    return logs


def _add_file(file: Path, encoding: str | None, logs: Logs, rows: RowReader) -> None:
    suffix = file.suffix.lower()
    if suffix == ".xlsx":
        _add_workbook(file, rows)
    elif suffix in (".yaml", ".yml"):
        raise problem(
            file,
            english(
                "is YAML, which is not a log. Run an exported scenario as it is, or give it as `personas`."
            ),
        )
    elif suffix in BINARY_SUFFIXES:
        raise problem(file, english("is not a kind of log that can be read. Save it as .xlsx, CSV or JSON."))
    elif suffix not in (".csv", ".tsv") and (values := _json_values(file, encoding)) is not None:
        for where, value in values:
            add_value(value, where, logs, rows)
    else:
        rows.add_table(read_delimited(file, encoding, known_log_headers), guarded=True)


def _json_values(file: Path, encoding: str | None) -> Iterable[tuple[str, Any]] | None:
    """One document or a value on each line, whatever the suffix says. None for a table, as in a .txt file."""
    text, suffix = read_text(file, encoding=encoding), file.suffix.lower()
    start = text[:1000].lstrip()
    if not start.startswith(("{", "[")) and suffix not in (".json", ".jsonl"):
        return None
    by_line = not start or (suffix == ".jsonl" and start.partition("\n")[0].strip() not in ("{", "["))
    if not by_line and (first := _FIRST_OF_SEVERAL_LINES.match(text)):
        with suppress(ValueError, RecursionError):
            by_line = bool(json.loads(first[1]))
    return json_lines(file, encoding) if by_line else [(str(file), parse_json(text, str(file)))]


def _add_workbook(file: Path, rows: RowReader) -> None:
    from simulator.scenario.files.workbook import read_sheets

    sheets = read_sheets(file)
    headed = [name for name, (top, _) in sheets.items() if header_of(top)]
    if not headed:
        raise problem(file, needs_columns())
    # The other sheets of an export repeat what `turns` holds.
    if len(headed) > 1 and "turns" not in headed:
        names = ", ".join(f"`{name}`" for name in headed)
        raise problem(
            file, english("the sheets {names} each hold a log. Hide or delete all but one.", names=names)
        )
    rows.add_table(sheets["turns" if "turns" in headed else headed[0]][1], guarded=False)
