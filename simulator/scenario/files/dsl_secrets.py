"""Finds the secrets of a DSL export, to mask them in the few texts that are taken from it."""

import re
from collections.abc import Iterator
from typing import Any

from simulator.core.masking.scanning import MASK, in_reply, named_values, url_passwords, without
from simulator.scenario.graph import Graph
from simulator.scenario.values import at

SECRET_NAME = re.compile(
    r"authorization|(?:api|access|app|private)[_ -]?key|token(?!s)|secret|passw|passcode|pwd|credential|"
    r"cookie|(?<![a-z])pin(?![a-z])|パスワード|合言葉|暗証|密码|密钥",
    re.IGNORECASE,
)
_URL = re.compile(r"\b[a-z]{2,12}+://[!#-&*-;=?-~]++", re.ASCII)
_WORD = re.compile(r"[A-Za-z0-9_+=-]{8,}+")
# One word with a small letter and a digit. A code such as A-1024 or gpt-4o is none.
_LIKE_A_PASSWORD = re.compile(r"(?=.*[a-z])(?=.*[0-9])[A-Za-z0-9!#$%&*+?@^~]{8,64}")
_EQUALITY = ("is", "is not", "=", "≠")
_USUAL_HEADERS = ("content-type", "accept", "accept-language", "user-agent")
# The settings of HTTP, tool and code nodes. A long word in them may be a key, whatever it is called.
_SETTINGS = ("url", "body", "code", "tool_configurations", "tool_parameters", "settings")
_KEY_CHARS, _DISTINCTIVE_CHARS, _FEWEST_CHARS = 20, 8, 4
MAX_SECRETS = 2000


class ExportSecrets:
    def __init__(self, export: dict[str, Any], graph: Graph) -> None:
        # Every user of the app sees the options of its form.
        public = {option for item in graph.inputs for option in item.options}
        found = [(text.strip(), is_key) for text, is_key in _search(export, "") if "{{#" not in text]
        found += [(text.strip(), False) for text in _compared_passwords(graph)]
        self.values = {text for text, _ in found if text} - public
        # Sure enough to be keys that masking them in the bot's replies cannot damage a transcript.
        declared = {text.strip() for text in _declared_secrets(export)}
        likely = {text for text, is_key in found if is_key and _is_key(text, 0)}
        self.keys = sorted((declared | likely) & self.values)
        self._in_texts = [text for text in self.values if len(text) >= _FEWEST_CHARS]

    def mask(self, text: str) -> str:
        text = without(text, (secret for secret in self._in_texts if secret in text))
        return _WORD.sub(lambda word: MASK if _is_key(word[0], _KEY_CHARS) else word[0], _URL.sub(MASK, text))


def _declared_secrets(export: dict[str, Any]) -> Iterator[str]:
    variables = at(export, "workflow", "environment_variables")
    for item in variables if isinstance(variables, list) else ():
        if at(item, "value_type") == "secret":
            yield str(item.get("value"))


def _compared_passwords(graph: Graph) -> Iterator[str]:
    """What a condition compares with, if it looks like a password or the node or input is named like one."""
    secret_inputs = {item.name for item in graph.inputs if SECRET_NAME.search(item.label)}
    for node, branch in graph.branches:
        for condition in branch.conditions:
            is_named = not secret_inputs.isdisjoint(condition.selector[1:]) or (
                condition.operator in _EQUALITY and SECRET_NAME.search(node.title)
            )
            for value in condition.values:
                if "{{#" not in value and (is_named or _LIKE_A_PASSWORD.fullmatch(value.strip())):
                    yield value


def _is_key(word: str, fewest_chars: int) -> bool:
    is_mixed = re.search("[0-9]", word) and re.search("[A-Za-z]", word)
    return len(word) >= fewest_chars and bool(is_mixed) and word.isascii()


def _search(value: Any, name: str, *, is_setting: bool = False) -> Iterator[tuple[str, bool]]:
    """Each secret under the key `name`, and whether it is said to be a credential."""
    if isinstance(value, list):
        for item in value:
            if name == "environment_variables" and isinstance(item, dict) and item.get("value") is not None:
                yield str(item["value"]), False
            yield from _search(item, name, is_setting=is_setting)
    elif isinstance(value, dict):
        for key, item in value.items():
            # Dify also writes a setting as {name: token, value: ...}, or as token: {value: ...}.
            own = str(value.get("key") or value.get("name") or name) if key == "value" else key
            yield from _search(item, own[:200], is_setting=is_setting or key in _SETTINGS)
    elif isinstance(value, str):
        yield from _in_text(value, name, is_setting)


def _in_text(text: str, name: str, is_setting: bool) -> Iterator[tuple[str, bool]]:
    if SECRET_NAME.search(name):
        yield from ((text, True), (text.rpartition(" ")[2], True))
    for named in named_values(text):
        # In code, a body or a prompt: `api_key = "abc"`, or with a digit and no quotes `password: abc1`.
        is_value = " " not in named.value if named.is_quoted else re.search("[0-9]", named.value)
        last_word = named.name.rpartition(" ")[2]
        if (
            is_value
            and len(named.value) >= _FEWEST_CHARS
            and (SECRET_NAME.search(last_word) or last_word.lower() == "key")
        ):
            yield named.value, True
    yield from ((key, True) for key in (*url_passwords(text), *in_reply(text)))
    if name in ("headers", "params"):
        for header, _, value in (line.partition(":") for line in text.splitlines()):
            if header.strip().lower() not in _USUAL_HEADERS and (
                SECRET_NAME.search(header) or len(value) >= _DISTINCTIVE_CHARS
            ):
                yield from _in_text(value, header.replace("headers", "").replace("params", ""), True)
                yield value, False
    if is_setting:
        yield from ((word, False) for word in _WORD.findall(text) if _is_key(word, 0))
