"""From a log file, or a folder or an archive of them, to conversations."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from simulator.core.language import english
from simulator.errors import InputError
from simulator.scenario.files.delimited import read_delimited, unguarded
from simulator.scenario.files.documents import json_lines, parse_json
from simulator.scenario.files.logs.model import Logs, problem
from simulator.scenario.files.logs.records import add_value
from simulator.scenario.files.logs.rows import RowReader
from simulator.scenario.files.text import (
    BINARY_SUFFIXES,
    MAX_FILE_BYTES,
    MIB,
    log_encoding_notice,
    read_bytes,
    read_text,
)
from simulator.scenario.log_columns import LogColumnNames

_ENCRYPTED = 1
_FIRST_OF_SEVERAL_LINES = re.compile(r"\s*+([^\n]++)\n\s*+\S")


def log_files_in(folder: Path) -> list[Path]:
    return _logs_among(sorted(folder.glob("*")))


def _logs_among(files: Sequence[Path]) -> list[Path]:
    """Saved pages and Dify's exports, or else tables."""
    for suffixes in ((".json", ".jsonl", ".gz"), (".csv", ".tsv")):
        if found := [file for file in files if file.suffix.lower() in suffixes and file.name[0] != "."]:
            return found
    return []


def read_log_files(path: Path, files: Sequence[Path], encoding: str | None, names: LogColumnNames) -> Logs:
    """`path` is the one file, or the folder of all. A conversation may go on from one file to the next."""
    logs = Logs(path)
    rows = RowReader(logs, names, has_many_files=path.is_dir() or path.suffix.lower() == ".zip")
    if path.is_dir():
        _refuse_past_limit(path, sum(map(_unpacked_size, filter(Path.exists, files))))
    try:
        for file in _in_archive(path) if path.suffix.lower() == ".zip" and not path.is_dir() else files:
            rows.file = str(file)
            try:
                _add_file(file, encoding, logs, rows)
            except InputError as error:
                # A wrong encoding can be the cause, for example of headers that are not recognised.
                if not encoding and (notice := log_encoding_notice(file, None)):
                    error.args = (str(error) + "\n" + notice,)
                raise
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        damaged = english(
            "is damaged, or is not a ZIP file without a password. Unpack it, and give its folder."
        )
        raise problem(path, damaged) from None
    rows.finish()
    return logs


def _in_archive(path: Path) -> list[Path]:
    """Its files are read in place, through objects that open like a path."""
    archive = zipfile.ZipFile(io.BytesIO(read_bytes(path)))
    archive.filename = str(path)
    members = archive.infolist()
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise zipfile.BadZipFile
    _refuse_past_limit(path, sum(member.file_size for member in members))
    names = sorted(member.filename for member in members if not member.filename.lower().endswith(".gz"))
    return _logs_among([cast(Path, zipfile.Path(archive, name)) for name in names])


def _unpacked_size(file: Path) -> int:
    """A gzip file ends with it."""
    size = file.stat().st_size
    return (
        max(size, int.from_bytes(read_bytes(file)[-4:], "little")) if file.suffix.lower() == ".gz" else size
    )


def _refuse_past_limit(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        most = MAX_FILE_BYTES // MIB
        raise problem(path, english("holds more than the limit of {most:,} MiB. Use fewer files.", most=most))


def _add_file(file: Path, encoding: str | None, logs: Logs, rows: RowReader) -> None:
    suffix = _suffix_of(file)
    if file.suffix.lower() == ".xlsx":
        _add_workbook(file, rows)
    elif suffix in (".yaml", ".yml"):
        raise problem(
            file,
            english(
                "is YAML, which is not a log. Run an exported scenario as it is, or give it as `personas`."
            ),
        )
    elif suffix in (*BINARY_SUFFIXES, ".tar"):
        raise problem(file, english("is not a kind of log that can be read. Save it as .xlsx, CSV or JSON."))
    elif suffix not in (".csv", ".tsv") and (values := _json_values(file, encoding)) is not None:
        for where, value in values:
            add_value(value, where, logs, rows)
    else:
        rows.add_table(unguarded(read_delimited(file, encoding, rows.header_score)))


def _suffix_of(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def _json_values(file: Path, encoding: str | None) -> Iterable[tuple[str, Any]] | None:
    """One document or a value on each line, whatever the suffix says. None for a table, as in a .txt file."""
    text, suffix = read_text(file, encoding=encoding), _suffix_of(file)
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
    headed = [name for name, (top, _) in sheets.items() if rows.header_of(top)]
    # The other sheets of an export repeat what `turns` holds.
    if len(headed) > 1 and "turns" not in headed:
        names = ", ".join(f"`{name}`" for name in headed)
        raise problem(
            file, english("the sheets {names} each hold a log. Hide or delete all but one.", names=names)
        )
    # With no known header, the error shows the headers of the longest sheet.
    if chosen := headed or sorted(sheets, key=lambda name: -len(sheets[name][0])):
        rows.add_table(sheets["turns" if "turns" in headed else chosen[0]][1])
