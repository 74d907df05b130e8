"""What `init` writes for a Dify app: its language, a value for each input, and a first script."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simulator.core.text.letters import HANGUL, KANA, KANJI
from simulator.plan.aims.model import Aims
from simulator.scenario.template import fold
from simulator.targets.dify.app import FILE_KINDS, TEXT_KINDS, App, FileRules, FormField

_QUERY_NAMES = ("query", "message", "question", "input", "text")
_EXTENSION_OF = {"image": "png", "document": "pdf", "audio": "mp3", "video": "mp4"}
# An entry of `population`. With a number of their own, it shows if the bot mixes people up.
OWN_NUMBERS, _DIGITS = {"person_number": {"range": [10001, 99999]}}, 5
# A finding needs a few people who met it, and each explorer goes another way.
EXPLORATIONS, _OWN_QUESTIONS = 20, 12
# No longer than the names of `_WORDS`, which must fit the limit of an input.
_EXPLORER = {"en": "explorer", "ja": "探索", "zh": "探索", "ko": "탐색"}
_BRACES = re.compile(r"\{\{ ?(\w+) ?\}\}|\{\{")


class _Words(NamedTuple):
    name: str
    lines: list[list[str]]


_WORDS = {
    "en": _Words(
        "scripted", [["Hello", "Hi there"], ["Tell me more.", "What do you mean?"], ["Thanks, that is all."]]
    ),
    "ja": _Words(
        "佐藤",
        [
            ["こんにちは", "すみません、質問です"],
            ["詳しく教えてください。", "どういう意味ですか？"],
            ["ありがとう、以上です。"],
        ],
    ),
    "zh": _Words(
        "小王", [["你好", "我想问一下"], ["请详细说说。", "这是什么意思？"], ["谢谢，没有别的问题了。"]]
    ),
    "ko": _Words(
        "민준",
        [
            ["안녕하세요", "질문이 있어요"],
            ["더 자세히 알려 주세요.", "무슨 뜻인가요?"],
            ["감사합니다. 이상입니다."],
        ],
    ),
}


class Input(NamedTuple):
    field: FormField
    value: Any


@dataclass
class Draft:
    app: App
    language: str = "en"
    query_input: str | None = None
    inputs: list[Input] = field(default_factory=list)
    population: dict[str, list[str] | dict[str, list[int]]] = field(default_factory=dict)
    script: list[list[str]] = field(default_factory=list)
    # Whether the script begins with the app's own suggested questions.
    has_questions: bool = False
    # With a DSL export: its path from the scenario's folder, and a persona for each route.
    dsl: str | None = None
    personas: list[dict[str, Any]] = field(default_factory=list)
    aims: Aims | None = None

    @property
    def persona(self) -> str:
        return _WORDS[self.language].name

    @property
    def greetings(self) -> list[str]:
        return _WORDS[self.language].lines[0]

    @property
    def to_fill(self) -> list[FormField]:
        """The required inputs for which only the user has a value."""
        return [field for field, value in self.inputs if field.required and value in ("", [])]


def draft_for(app: App, language: str | None = None, classified: Collection[str] = ()) -> Draft:
    """Of a workflow's inputs, one that a classifier reads is the first choice for the message."""
    draft = Draft(app, language or language_of(app))
    if app.mode == "workflow":
        texts = [field.variable for field in sorted(app.form, key=_query_rank) if field.kind in TEXT_KINDS]
        draft.query_input = min(texts, key=lambda name: name not in classified, default=None)
    draft.inputs = [
        Input(field, _value(field, draft)) for field in app.form if field.variable != draft.query_input
    ]
    values = {field.variable: str(value) for field, value in draft.inputs if field.kind not in FILE_KINDS}
    # Other braces from the app would be read as placeholders.
    questions = [
        _BRACES.sub(lambda match: values.get(match[1], "{ " + match[0][1:]), question)
        for question in app.suggested_questions
        if question.strip()
    ]
    first, *rest = _WORDS[draft.language].lines
    if app.mode == "workflow":
        query = app.field(draft.query_input)
        limit = query.limit if query else None
        questions = [question for question in questions if not limit or len(question) <= limit]
        first, rest = [line[:limit] for line in first], []
    draft.script, draft.has_questions = [questions or first, *rest], bool(questions)
    return draft


def explorer(language: str, openings: list[str] | None = None) -> dict[str, Any]:
    """The persona who finds out what the bot is about."""
    script = [openings or _WORDS[language].lines[0]]
    return {"name": _EXPLORER[language], "script": script, "explore": _OWN_QUESTIONS}


def kinds_taken(rules: FileRules) -> str:
    types = rules.allowed_file_types or list(_EXTENSION_OF)
    own = [f".{extension}" for extension in rules.extensions if "custom" in types]
    return ", ".join([*(kind for kind in types if kind != "custom"), *own]) or "custom"


def example_path(rules: FileRules) -> str:
    kind = next(iter(rules.allowed_file_types or ()), "image")
    name = f"example.{_EXTENSION_OF.get(kind) or next(iter(rules.extensions), 'bin')}"
    only_urls = rules.allowed_file_upload_methods == ["remote_url"]
    return f"https://example.com/{name}" if only_urls else f"files/{name}"


def _query_rank(field: FormField) -> tuple[int, bool]:
    name = field.variable.lower()
    return (_QUERY_NAMES.index(name) if name in _QUERY_NAMES else len(_QUERY_NAMES)), not field.required


def _value(field: FormField, draft: Draft) -> Any:
    if field.kind in FILE_KINDS:
        return [] if field.kind == "file-list" else ""
    options = [option for option in field.options or () if isinstance(option, str) and option]
    if field.kind == "select" and options:
        name = field.variable
        while fold(name) in ("name", *OWN_NUMBERS, *map(fold, draft.population)):
            name += "_option"
        draft.population[name] = list(dict.fromkeys(options))
        return f"{{{{ {name} }}}}"
    if field.kind in TEXT_KINDS:
        default = field.default if isinstance(field.default, str) else ""
        if default and "{{" not in default and "${" not in default:
            return default[: field.limit]
        if own := own_text("{{ name }}", draft.persona, field.limit):
            draft.population |= OWN_NUMBERS
        fits = draft.persona[: field.limit] == draft.persona
        return own or ("{{ name }}" if fits else draft.persona[: field.limit])
    if field.default not in (None, ""):
        return field.default
    return {"number": 1, "checkbox": False, "json_object": {}}.get(field.kind, "")


def own_text(template: str, example: str, limit: int | None) -> str | None:
    """`template` with the person's number, or only the number where `example` leaves no room for it."""
    if limit and limit < _DIGITS:
        return None
    return ("" if limit and len(example) + _DIGITS > limit else template) + "{{ person_number }}"


def language_of(app: App, more_text: str = "") -> str:
    """By the script that the app's own texts are written in. Any Latin script is taken for English."""
    labels = (f"{field.label} {field.options}" for field in app.form)
    text = " ".join(
        [
            f"{app.name} {app.description} {app.opening_statement} {more_text}",
            *app.suggested_questions,
            *labels,
        ]
    )
    if re.search(KANA, text):
        return "ja"
    if re.search(HANGUL, text):
        return "ko"
    if not (characters := "".join(re.findall(f"[{KANJI}]", text))):
        return "en"
    # Most simplified Chinese characters are missing from the Japanese character set.
    return "zh" if b"?" in characters.encode("shift_jis", "replace") else "ja"
