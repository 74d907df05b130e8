"""Text, YAML and JSON files as plain data, within stated limits."""

import io
import json
import math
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
MAX_YAML_BYTES = 2 * MIB
MAX_VALUES = 1_000_000
MAX_DEPTH = 50
# A long text counts as several values, or aliases of it could expand without limit.
_CHARS_PER_VALUE = 256

# Narrower than YAML's own: a leading zero marks a postcode or an id, not a number.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_ODD_SPACE = re.compile(r"^ *+(?:- ?)?(?:[a-z_]++:)?[\xa0\u3000]", re.MULTILINE)
_HALF_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_MANY = (
    f"holds more than {MAX_VALUES:,} values once aliases are expanded. "
    "Use fewer aliases, or move the personas to a CSV or JSONL file."
)
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep, or refers to itself. Flatten it."


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, ValueError):
        raise InputError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give a readable file.") from None
    if len(data) > limit:
        fix = "Move the personas to a CSV or JSONL file" if limit == MAX_YAML_BYTES else "Use a smaller one"
        raise InputError(f"{path}: is larger than the limit of {limit // MIB} MiB for this format. {fix}.")
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """The text, with every kind of line ending as a line feed."""
    # Judged by how it looks, short UTF-8 such as "€5" passes for Shift_JIS. With a sample of one byte and
    # no threshold looks play no part: the first of these encodings that decodes the whole file is taken.
    match = from_bytes(
        read_bytes(path, limit),
        cp_isolation=["utf_8", "utf_16", "cp932", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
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
        data = _JSON.decode(text)
        if _HALF_ESCAPE.search(text):
            json.dumps(data, ensure_ascii=False).encode()
    except RecursionError:
        raise InputError(f"{where}: {_TOO_DEEP}") from None
    except UnicodeEncodeError:
        raise InputError(f"{where}: holds half of an escaped pair, such as \\ud83d. Remove it.") from None
    except json.JSONDecodeError as error:
        at = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        raise InputError(
            f"{where}: is not valid JSON ({error.msg}: {at}). Use double quotes, and no comments, "
            "trailing commas or ``` fences; in JSONL, put one whole object on each line."
        ) from None
    except ValueError as error:
        raise InputError(f"{where}: is not valid JSON ({error}). Correct it there.") from None
    check_size(data, where)
    return data


def parse_yaml(text: str, where: str) -> Any:
    """Only `true`, `false`, `null` and ordinary numbers are converted; `no`, `08` and dates stay text."""
    reader = YAML(typ="base", pure=True)
    reader.max_depth = MAX_DEPTH + 1
    # The warning would print the line, and a key may stand in it.
    reader.composer.warn_double_anchors = False
    try:
        root = reader.compose(text)
        data = None if root is None else _Builder(where).build(root)
    except RecursionError:
        raise InputError(f"{where}: {_TOO_DEEP}") from None
    except MarkedYAMLError as error:
        raise InputError(_yaml_problem(error, text, where)) from None
    except (YAMLError, ValueError, OverflowError, AssertionError):
        raise InputError(
            f"{where}: holds a character or escape that YAML does not allow. Remove it."
        ) from None
    check_size(data, where)
    return data


def _yaml_problem(error: MarkedYAMLError, text: str, where: str) -> str:
    """Not str(error), which quotes the line: a key may stand in it."""
    problem = re.sub(r" '[^']{9,}'|(?<=alias) .*|(?<=handle) .*", "", error.problem or "")
    if "depth" in problem:
        return f"{where}: {_TOO_DEEP}"
    # An unclosed quote or bracket is noticed later than it is made.
    unclosed = re.search("quoted|flow (seq|map)|simple key", error.context or "")
    mark = (unclosed and error.context_mark) or error.problem_mark or error.context_mark
    if odd_space := _ODD_SPACE.search(text):
        line = text.count("\n", 0, odd_space.end()) + 1
        return f"{where}, line {line}: has a full-width or no-break space. Type an ordinary space there."
    if "another document" in problem:
        return f"{where}, line {mark.line + 1}: starts a second YAML document. Remove the `---`."
    return (
        f"{where}, line {mark.line + 1}: is not valid YAML ({problem}). Indent with spaces, and put single "
        "quotes around text that holds `: `, `#`, `\\` or braces, or starts with a symbol."
    )


def parse_scalar(text: str) -> Any:
    """What text without quotes stands for."""
    if _INTEGER.fullmatch(text):
        return int(text)
    return WrittenFloat(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


def check_size(data: Any, where: str) -> None:
    """Counts a shared part once per use, but walks it once per depth: an alias bomb is refused at once."""
    sizes: dict[tuple[int, int], int] = {}

    def size(value: Any, depth: int) -> int:
        if not isinstance(value, dict | list):
            return 1 + len(value) // _CHARS_PER_VALUE if isinstance(value, str) else 1
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: {_TOO_DEEP}")
        if (id(value), depth) not in sizes:
            items = value.values() if isinstance(value, dict) else value
            sizes[id(value), depth] = 1 + sum(size(item, depth + 1) for item in items)
        return sizes[id(value), depth]

    if size(data, 1) > MAX_VALUES:
        raise InputError(f"{where}: {_TOO_MANY}")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key `{key}` appears twice")
        mapping[key] = value
    return mapping


_JSON = json.JSONDecoder(object_pairs_hook=_unique_keys)


class _Builder:
    def __init__(self, where: str) -> None:
        self._where = where
        self._built: dict[int, Any] = {}
        self._merged_values = 0

    def build(self, node: Node) -> Any:
        if id(node) not in self._built:
            self._built[id(node)] = self._value(node)
        return self._built[id(node)]

    def _value(self, node: Node) -> Any:
        if not str(node.tag).startswith("tag:yaml.org,2002:") or "python" in str(node.tag):
            raise InputError(
                f"{self._where}, line {node.start_mark.line + 1}: YAML tags are not read. "
                "Put quotes around text that starts with `!`."
            )
        if isinstance(node, ScalarNode):
            return _text(node) if node.style else parse_scalar(_text(node))
        return self._mapping(node) if isinstance(node, MappingNode) else list(map(self.build, node.value))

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
            self._merged_values += len(base) + len(own)
            if self._merged_values > MAX_VALUES:
                raise InputError(f"{self._where}: {_TOO_MANY}")
            own = base | own
        return own


def _text(node: ScalarNode) -> str:
    # JSON writes an emoji as two escapes, which YAML readers leave apart.
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
