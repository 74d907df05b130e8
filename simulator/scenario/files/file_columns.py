"""The `files` and `files_1`, `files_2`... columns of a persona table."""

import json
import re
from contextlib import suppress
from typing import Any

from simulator.errors import bad_input
from simulator.scenario.template import fold
from simulator.scenario.values import plain

_HEADER = re.compile(r"files(?:[ _-]?([0-9]{1,4}))?")
_PATH = re.compile(r"https?://.*|.*(?:\.[a-z][a-z0-9]{0,7}|\.3gp|\.7z|\}\})", re.IGNORECASE)


def file_column(header: str) -> int | None:
    """The number of the script line whose files the column holds, 0 for the persona's own, or None."""
    match = _HEADER.fullmatch(fold(plain(header))) if len(header) < 40 else None
    return int(match[1] or 0) if match else None


def paths_in(cell: str) -> list[str] | None:
    """None where the cell holds something else, such as a count. It is then an attribute."""
    parts = None
    if cell.startswith("["):
        # A list in Parquet.
        with suppress(ValueError, RecursionError):
            parts = list(map(str, json.loads(cell)))
    if parts is None:
        lines = (line.strip() for line in cell.splitlines())
        parts = [part for line in lines for part in ([line] if "://" in line else re.split("[;；]", line))]
    # Windows puts quotes around a path that is copied.
    paths = [path for part in parts if (path := part.strip().strip('"'))]
    return paths if all(map(_PATH.fullmatch, paths)) else None


def add_files(data: dict[str, Any], script: dict[int, Any], files: dict[int, list[str]], where: str) -> None:
    """Puts each column's files into the persona's `data`, or into the line of its `script`."""
    for number, paths in files.items():
        if not paths:
            continue
        if number in script:
            script[number] = {"say": script[number], "files": paths}
        elif number:
            raise bad_input(
                "{where}: `files_{number}` has no message. Write one under `script_{number}`.",
                where=where,
                number=number,
            )
        elif script or "script" in data:
            raise bad_input(
                "{where}: `files` does not say with which message they go. Head the column `files_1` "
                "to send them with `script_1`, or `attributes.files` to send nothing.",
                where=where,
            )
        else:
            data["files"] = paths
