"""Personas from a file, in the format that its suffix names."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from simulator.core.language import english
from simulator.errors import InputError, bad_input
from simulator.scenario.files.columns import too_many_personas
from simulator.scenario.files.delimited import read_delimited
from simulator.scenario.files.documents import json_lines, read_document
from simulator.scenario.files.own_keys import with_own_keys
from simulator.scenario.files.persona_table import header_score, personas_in
from simulator.scenario.files.text import TEXT_SUFFIXES, encoding_notice
from simulator.scenario.model import MAX_PERSONAS, PersonaSpec
from simulator.scenario.validation import validate

# Each persona as plain data, after the words that locate it in its file.
Entries = Iterator[tuple[str, Any]]
_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet")


def read_personas(path: Path, encoding: str | None = None, used: Collection[str] = ()) -> list[PersonaSpec]:
    """`used` are the names of the scenario's `{{ x }}`."""
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        is_sheet = suffix in (".xls", ".xlsb", ".xlsm", ".ods", ".numbers")
        fix = (
            english("Save it as .xlsx or CSV")
            if is_sheet
            else english("Use {readers}, or a list of personas", readers=" ".join(_SUFFIXES))
        )
        raise bad_input("{path}: is not a kind of persona file that can be read. {fix}.", path=path, fix=fix)
    try:
        return _validated(_entries(path, encoding, used), path)
    except InputError as error:
        # A wrong encoding can be the cause, for example of headers that are not recognised.
        if suffix in TEXT_SUFFIXES and not encoding and (notice := encoding_notice(path)):
            raise InputError(str(error) + "\n" + notice) from None
        raise


def _validated(entries: Entries, path: Path) -> list[PersonaSpec]:
    personas: list[PersonaSpec] = []
    # One at a time, so that a large file of wrong entries is refused before it fills the memory.
    for where, data in entries:
        if len(personas) == MAX_PERSONAS:
            raise too_many_personas(path, MAX_PERSONAS)
        personas.append(validate(PersonaSpec, _without_gaps(data), where))
    if not personas:
        raise bad_input("{path}: holds no personas. Add at least one.", path=path)
    return personas


def _without_gaps(data: Any) -> Any:
    """A table that was exported as JSON has null or "" where its cells were empty."""
    if not isinstance(data, dict):
        return data
    return {key: _without_gaps(value) for key, value in data.items() if value not in (None, "")}


def _document(path: Path, encoding: str | None) -> Entries:
    data = read_document(path, encoding)
    listed = data.get("personas") if isinstance(data, dict) else data or []
    if isinstance(data, dict) and listed is None and path.suffix.lower() == ".json":
        lists = [value for value in data.values() if value and isinstance(value, list)]
        of_objects = [value for value in lists if all(isinstance(item, dict) for item in value)]
        listed = of_objects[0] if len(of_objects) == 1 and "script" not in data else None
    if not isinstance(listed, list):
        raise bad_input(
            "{path}: should be a list of personas, or have one under the key `personas`.", path=path
        )
    return ((f"{path}, persona {number}", entry) for number, entry in enumerate(listed, 1))


def _entries(path: Path, encoding: str | None, used: Collection[str]) -> Entries:
    match suffix := path.suffix.lower():
        case ".csv" | ".tsv":
            return personas_in(read_delimited(path, encoding, header_score), used)
        case ".xlsx":
            from simulator.scenario.files.workbook import read_workbook

            return personas_in(read_workbook(path, header_score), used)
        case ".parquet":
            from simulator.scenario.files.parquet import parquet_personas

            return parquet_personas(path, used)
        case ".yaml" | ".yml":
            return _document(path, encoding)
    entries = json_lines(path, encoding) if suffix == ".jsonl" else _document(path, encoding)
    return ((where, with_own_keys(data, where, used)) for where, data in entries)
