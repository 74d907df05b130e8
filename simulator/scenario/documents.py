"""Text, YAML and JSON files as plain data, within stated limits."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from simulator.errors import InputError
from simulator.scenario.values import WrittenFloat

MIB = 2**20
MAX_FILE_BYTES = 64 * MIB
MAX_YAML_BYTES = 4 * MIB
MAX_VALUES = 1_000_000
MAX_DEPTH = 50

# Narrower than YAML's own: a leading zero marks a postcode or an id, not a number.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep, or refers to itself. Flatten it."


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give a readable file.") from None
    if len(data) > limit:
        raise InputError(f"{path}: is larger than the limit of {limit // MIB} MiB for this format. Split it.")
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    match = from_bytes(read_bytes(path, limit), cp_isolation=["utf_8", "utf_16", "cp932", "cp1252"]).best()
    if match is None:
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or Shift_JIS. Save it as UTF-8.")
    return io.StringIO(str(match), newline=None).read()


def read_document(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        return parse_json(read_text(path), str(path))
    return parse_yaml(read_text(path, MAX_YAML_BYTES), str(path))


def json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each value of a JSONL file, after the words that locate it."""
    # Not splitlines(), which also cuts at separators that JSON allows inside a text.
    for number, line in enumerate(io.StringIO(read_text(path)), 1):
        if line.strip():
            yield f"{path}, line {number}", parse_json(line.rstrip(), f"{path}, line {number}")


def parse_json(text: str, where: str) -> Any:
    try:
        data = json.loads(text, object_pairs_hook=_unique_keys)
    except RecursionError:
        raise InputError(f"{where}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise InputError(f"{where}: is not valid JSON ({error}). Correct it there.") from None
    check_size(data, where)
    return data


def parse_yaml(text: str, where: str) -> Any:
    """Only `true`, `false`, `null` and ordinary numbers are converted; `no`, `08` and dates stay text."""
    try:
        root = YAML(typ="base", pure=True).compose(text)
        data = None if root is None else _Builder(where).build(root)
    except RecursionError:
        raise InputError(f"{where}: {_TOO_DEEP}") from None
    except MarkedYAMLError as error:
        # Not str(error), which quotes the line: a key may stand in it.
        mark = error.problem_mark or error.context_mark
        raise InputError(
            f"{where}, line {mark.line + 1}: is not valid YAML ({error.problem}). Indent with spaces, "
            "and put quotes around text that holds `: ` or `#`, or starts with a symbol."
        ) from None
    except (YAMLError, ValueError, OverflowError, AssertionError):
        raise InputError(
            f"{where}: holds a character or escape that YAML does not allow. Remove it."
        ) from None
    check_size(data, where)
    return data


def check_size(data: Any, where: str) -> None:
    """Counts each shared part once per use, without walking it again: an alias bomb is refused at once."""
    sizes: dict[int, int] = {}

    def size(value: Any, depth: int) -> int:
        if not isinstance(value, dict | list):
            return 1
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: {_TOO_DEEP}")
        if id(value) not in sizes:
            items = value.values() if isinstance(value, dict) else value
            sizes[id(value)] = 1 + sum(size(item, depth + 1) for item in items)
        return sizes[id(value)]

    if size(data, 1) > MAX_VALUES:
        raise InputError(
            f"{where}: holds more than {MAX_VALUES:,} values once aliases are expanded. "
            "Use fewer aliases, or move the personas to a CSV or JSONL file."
        )


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key `{key}` appears twice")
        mapping[key] = value
    return mapping


class _Builder:
    def __init__(self, where: str) -> None:
        self._where = where
        self._built: dict[int, Any] = {}

    def build(self, node: Node) -> Any:
        if isinstance(node, ScalarNode):
            return _scalar(node)
        if id(node) not in self._built:
            is_mapping = isinstance(node, MappingNode)
            self._built[id(node)] = self._mapping(node) if is_mapping else list(map(self.build, node.value))
        return self._built[id(node)]

    def _mapping(self, node: Node) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            at = f"{self._where}, line {key.start_mark.line + 1}"
            if not isinstance(key, ScalarNode):
                raise InputError(f'{at}: text that starts with `{{{{` needs quotes, as in "{{{{ name }}}}".')
            if _text(key) in own:
                raise InputError(f"{at}: the key `{key.value}` appears twice. Keep one.")
            own[_text(key)] = self.build(value)
        merged = own.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise InputError(f"{self._where}, line {node.start_mark.line + 1}: `<<` takes a mapping.")
            own = base | own
        return own


def _text(node: ScalarNode) -> str:
    # JSON writes an emoji as two escapes, which YAML readers leave apart.
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")


def _scalar(node: ScalarNode) -> Any:
    text = _text(node)
    if node.style:
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return WrittenFloat(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)
