"""A file's bytes and its text, within a size limit."""

import codecs
import gzip
import io
import re
import zlib
from pathlib import Path

from simulator.core.language import english
from simulator.errors import InputError, bad_input

MIB = 2**20
MAX_FILE_BYTES = 64 * MIB
MAX_YAML_BYTES = 2 * MIB
TEXT_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".tsv")
BINARY_SUFFIXES = (".xlsx", ".xls", ".xlsb", ".xlsm", ".ods", ".numbers", ".parquet", ".zip", ".gz")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp932", "cp1252")
_LEAST_CONFIDENCE = 0.01
_ASCII, _RUN = bytes(range(128)), re.compile(rb"[\x80-\xff]{3,}")
_COMMON_NAMES = {"cp932": "Shift_JIS (cp932)", "cp1252": "Windows-1252 (cp1252)"}


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, ValueError):
        raise bad_input("{path}: no such file. Check the path.", path=path) from None
    except OSError as error:
        raise bad_input(
            "{path}: cannot be read ({strerror}). Give a readable file.", path=path, strerror=error.strerror
        ) from None
    if len(data) > limit:
        fix = (
            english("Move the personas to a CSV or JSONL file")
            if limit == MAX_YAML_BYTES
            else english("Use a smaller one")
        )
        raise bad_input(
            "{path}: is larger than the limit of {value} MiB for this format. {fix}.",
            path=path,
            value=limit // MIB,
            fix=fix,
        )
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES, encoding: str | None = None) -> str:
    """The text, with every kind of line ending as a line feed. `encoding` is the scenario's key."""
    data = read_bytes(path, limit)
    if path.suffix.lower() == ".gz":
        data = _unpacked(data, path, limit)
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
    if taken.startswith(("utf", "ascii")):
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


def _unpacked(data: bytes, path: Path, limit: int) -> bytes:
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise bad_input("{path}: is damaged, or is not a gzip file. Export it again.", path=path) from None
    if len(data) > limit:
        raise bad_input(
            "{path}: is over the limit of {most:,} MiB once it is unpacked. Export a shorter period.",
            path=path,
            most=limit // MIB,
        )
    return data


def _decode(data: bytes, path: Path) -> tuple[str, str]:
    """The text and its encoding."""
    if (text := _text_in(data, "utf-8")) is not None:
        return text, "utf-8"
    # Importing it and loading its models takes 0.1 s.
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=MAX_FILE_BYTES, compat_names=False)
    # It names none for text with control characters, such as a terminal's colours.
    encoding = found["encoding"] or "utf-8"
    # English keys outweigh a few Japanese words in its score. Western accents do not come in long runs.
    is_unsure = found["confidence"] < _LEAST_CONFIDENCE or (
        encoding == "cp1252" and 2 * sum(map(len, _RUN.findall(data))) > len(data.translate(None, _ASCII))
    )
    if is_unsure or (text := _text_in(data, encoding)) is None:
        raise bad_input(
            "{path}: its encoding is unclear. Save it as UTF-8. For personas and logs, you can also "
            "name it in the scenario: `encoding: cp932` for Japanese, `encoding: cp1252` for Western "
            "text.",
            path=path,
        )
    return text, encoding


def _decode_as(data: bytes, encoding: str, path: Path) -> str:
    if (text := _text_in(data, encoding)) is None:
        raise bad_input(
            "{path}: is not text in {encoding}, which the scenario's `encoding` names. Correct "
            "`encoding`, or remove it and save the file as UTF-8.",
            path=path,
            encoding=encoding,
        )
    return text


def _text_in(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        return None
    return None if "\0" in text else text.removeprefix("\ufeff")
