"""YAML and JSON files as plain data, within stated limits."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode

from simulator.core.language import about, english
from simulator.errors import InputError, bad_input
from simulator.scenario.files.text import MAX_YAML_BYTES, read_text
from simulator.scenario.files.yaml_types import Constructor, RefusedYaml, Resolver, TooManyMerges

MAX_VALUES = 1_000_000
MAX_JSONL_VALUES = 10_000_000
MAX_DEPTH = 50
# A long text counts as several values, or aliases of it could expand without limit.
_CHARS_PER_VALUE = 256

# JSON up to the next comma or opening bracket outside a text. One more value follows each match.
_UP_TO_A_VALUE = r'(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+"|[\[{]\s*+[\]}])*+[,\[{]'
_THOUSAND_VALUES = re.compile(f"(?:{_UP_TO_A_VALUE}){{1000}}")
_ODD_SPACE = re.compile(r"^ *+(?:- ?)?(?:[a-z_]++:)?[\xa0\u3000]", re.MULTILINE)
_HALF_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_MANY = english(
    "holds more than {max_values:,} values once aliases are expanded. Use fewer aliases, or move "
    "the personas to a CSV or JSONL file.",
    max_values=MAX_VALUES,
)
_TOO_DEEP = english(
    "is nested more than {max_depth} levels deep, or refers to itself. Flatten it.", max_depth=MAX_DEPTH
)


def read_document(path: Path, encoding: str | None = None) -> Any:
    if path.suffix.lower() == ".json":
        return parse_json(read_text(path, encoding=encoding), str(path))
    return parse_yaml(read_text(path, MAX_YAML_BYTES, encoding), str(path))


def json_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[str, Any]]:
    """Each value of a JSONL file, after the words that locate it."""
    text = read_text(path, encoding=encoding)
    if _has_more_values(text, MAX_JSONL_VALUES):
        # Where one line is the cause, the message names it.
        for number, line in enumerate(io.StringIO(text), 1):
            if len(line) > MAX_VALUES and _has_more_values(line, MAX_VALUES):
                raise InputError(about(english("{path}, line {number}", path=path, number=number), _TOO_MANY))
        raise bad_input(
            "{path}: holds more than {max_jsonl_values:,} values. Use a smaller file.",
            path=path,
            max_jsonl_values=MAX_JSONL_VALUES,
        )
    # Not splitlines(), which also cuts at separators that JSON allows inside a text.
    for number, line in enumerate(io.StringIO(text), 1):
        if line.strip():
            where = english("{path}, line {number}", path=path, number=number)
            yield where, parse_json(line.rstrip(), where)


def parse_json(text: str, where: str) -> Any:
    # Counted before parsing, because parsed values take up to 25 times the memory of their text.
    if _has_more_values(text, MAX_VALUES):
        raise InputError(about(where, _TOO_MANY))
    try:
        data = _JSON.decode(text)
        if _HALF_ESCAPE.search(text):
            json.dumps(data, ensure_ascii=False).encode()
    except RecursionError:
        raise InputError(about(where, _TOO_DEEP)) from None
    except UnicodeEncodeError:
        raise InputError(
            about(where, english("holds half of an escaped pair, such as \\ud83d. Remove it."))
        ) from None
    except json.JSONDecodeError as error:
        at = (
            english("line {lineno}, column {colno}", lineno=error.lineno, colno=error.colno)
            if "\n" in text
            else english("column {colno}", colno=error.colno)
        )
        raise bad_input(
            "{where}: is not valid JSON ({msg}: {at}). Use double quotes, and no comments, "
            "trailing commas or ``` fences; in JSONL, put one whole object on each line.",
            where=where,
            msg=error.msg,
            at=at,
        ) from None
    except ValueError as error:
        raise bad_input(
            "{where}: is not valid JSON ({error}). Correct it there.", where=where, error=error
        ) from None
    check_size(data, where)
    return data


def _has_more_values(json_text: str, limit: int) -> bool:
    if len(json_text) < limit or sum(map(json_text.count, ",[{")) < limit:
        return False
    position = 0
    for _ in range(limit // 1000):
        match = _THOUSAND_VALUES.match(json_text, position)
        if not match:
            return False
        position = match.end()
    return True


def _yaml_reader() -> YAML:
    reader = YAML(typ="safe", pure=True)
    reader.Resolver, reader.Constructor = Resolver, Constructor
    reader.max_depth = MAX_DEPTH + 1
    reader.constructor.merges_left = MAX_VALUES
    # The warning would print the line, which may contain a key.
    reader.composer.warn_double_anchors = False
    return reader


def parse_yaml(text: str, where: str) -> Any:
    """Only `true`, `false`, `null` and numbers are converted; `no`, `08` and dates stay text."""
    try:
        data = _yaml_reader().load(text)
    except TooManyMerges:
        raise InputError(about(where, _TOO_MANY)) from None
    except RecursionError:
        raise InputError(about(where, _TOO_DEEP)) from None
    except MarkedYAMLError as error:
        raise InputError(_yaml_problem(error, text, where)) from None
    except (YAMLError, ValueError, KeyError, OverflowError, AssertionError):
        raise bad_input(
            "{where}: holds a character or escape that YAML does not allow. Remove it.", where=where
        ) from None
    check_size(data, where)
    return data


def _yaml_problem(error: MarkedYAMLError, text: str, where: str) -> str:
    """Not str(error), which quotes the line: that may contain a key."""

    def on_line(index: int, problem: object) -> str:
        return english("{where}, line {line}: {problem}", where=where, line=index + 1, problem=problem)

    if isinstance(error, RefusedYaml):
        return on_line(error.problem_mark.line, error.problem)
    if "for merging" in (error.problem or ""):
        return on_line(error.context_mark.line, english("`<<` takes a mapping."))
    problem = re.sub(r" '[^']{9,}'|(?<=alias) .*|(?<=handle) .*", "", error.problem or "")
    if "depth" in problem:
        return about(where, _TOO_DEEP)
    # An unclosed quote or bracket is noticed later than it is made.
    unclosed = re.search("quoted|flow (seq|map)|simple key", error.context or "")
    mark = (unclosed and error.context_mark) or error.problem_mark or error.context_mark
    if odd_space := _ODD_SPACE.search(text):
        fix = english("has a full-width or no-break space. Type an ordinary space there.")
        return on_line(text.count("\n", 0, odd_space.end()), fix)
    if "another document" in problem:
        return on_line(mark.line, english("starts a second YAML document. Remove the `---`."))
    fix = english(
        "is not valid YAML ({problem}). Indent with spaces, and put single quotes around text that holds "
        "`: `, `#`, `\\` or braces, or starts with a symbol.",
        problem=problem,
    )
    return on_line(mark.line, fix)


def parse_scalar(text: str) -> Any:
    """The value of a text that has no quotes around it."""
    reader = _yaml_reader()
    tag = reader.resolver.resolve(ScalarNode, text, (True, False))
    is_text = tag == Resolver.DEFAULT_SCALAR_TAG
    return text if is_text else reader.constructor.construct_object(ScalarNode(tag, text))


def check_size(data: Any, where: str) -> None:
    """Counts a shared part once per use, but walks it once per depth: an alias bomb is refused at once."""
    sizes: dict[tuple[int, int], int] = {}

    def size(value: Any, depth: int) -> int:
        if not isinstance(value, dict | list):
            return 1 + len(value) // _CHARS_PER_VALUE if isinstance(value, str) else 1
        if depth > MAX_DEPTH:
            raise InputError(about(where, _TOO_DEEP))
        if (id(value), depth) not in sizes:
            items = value.values() if isinstance(value, dict) else value
            sizes[id(value), depth] = 1 + sum(size(item, depth + 1) for item in items)
        return sizes[id(value), depth]

    if size(data, 1) > MAX_VALUES:
        raise InputError(about(where, _TOO_MANY))


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(english("the key `{key}` appears twice", key=key))
        mapping[key] = value
    return mapping


_JSON = json.JSONDecoder(object_pairs_hook=_unique_keys)
