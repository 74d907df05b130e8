"""A file's bytes and its text, within a size limit."""

import codecs
import math
from pathlib import Path

from charset_normalizer import from_bytes

from simulator.core.language import english
from simulator.errors import InputError

MIB = 2**20
MAX_FILE_BYTES = 64 * MIB
MAX_YAML_BYTES = 2 * MIB
TEXT_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".tsv")
BINARY_SUFFIXES = (".xlsx", ".xls", ".xlsb", ".xlsm", ".ods", ".numbers", ".parquet", ".zip", ".gz")
_COMMON_NAMES = {"cp932": "Shift_JIS (cp932)", "cp1252": "Windows-1252 (cp1252)"}


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, ValueError):
        raise InputError(english("{path}: no such file. Check the path.", path=path)) from None
    except OSError as error:
        raise InputError(
            english(
                "{path}: cannot be read ({strerror}). Give a readable file.",
                path=path,
                strerror=error.strerror,
            )
        ) from None
    if len(data) > limit:
        fix = (
            english("Move the personas to a CSV or JSONL file")
            if limit == MAX_YAML_BYTES
            else english("Use a smaller one")
        )
        raise InputError(
            english(
                "{path}: is larger than the limit of {value} MiB for this format. {fix}.",
                path=path,
                value=limit // MIB,
                fix=fix,
            )
        )
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES, encoding: str | None = None) -> str:
    """The text, with every kind of line ending as a line feed. `encoding` is the scenario's key."""
    data = read_bytes(path, limit)
    text = _decode_as(data, encoding, path) if encoding else _decode(data, path)[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_notice(path: Path, encoding: str | None = None, *, is_scenario: bool = False) -> str | None:
    """Says how a text file is read, unless that is as Unicode or the file cannot be read."""
    if not path.is_file():
        return None
    try:
        taken = codecs.lookup(encoding or _decode(read_bytes(path), path)[1]).name
    except InputError:
        return None
    if taken.startswith("utf"):
        return None
    name = _COMMON_NAMES.get(taken, taken)
    if encoding:
        return english("{path} was read as {name}, as `encoding` says.", path=path, name=name)
    if is_scenario:
        return english(
            "{path} is not Unicode, and was read as {name}. If its text looks wrong, save it as UTF-8.",
            path=path,
            name=name,
        )
    return english(
        "{path} is not Unicode, and was read as {name}. If its text looks wrong, save it as "
        "UTF-8, or add its encoding to the scenario: `encoding: cp1252` for Western text, "
        "`encoding: cp932` for Japanese.",
        path=path,
        name=name,
    )


def log_encoding_notice(path: Path, encoding: str | None) -> str | None:
    """A log is read as text whatever its suffix, unless that is a binary format's."""
    return None if path.suffix.lower() in BINARY_SUFFIXES else encoding_notice(path, encoding)


def _decode(data: bytes, path: Path) -> tuple[str, str]:
    """The text and its encoding: the first of the list that decodes the whole file."""
    # The library's scoring takes short UTF-8 such as "€5" for Shift_JIS. A sample of one byte and no
    # threshold switch the scoring off.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp932", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            english("{path}: is not text in UTF-8, UTF-16 or Shift_JIS. Save it as UTF-8.", path=path)
        )
    return str(match), match.encoding


def _decode_as(data: bytes, encoding: str, path: Path) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(
            english(
                "{path}: is not text in {encoding}, which the scenario's `encoding` names. Correct "
                "`encoding`, or remove it and save the file as UTF-8.",
                path=path,
                encoding=encoding,
            )
        )
    return text.removeprefix("\ufeff")
