"""A question with its expected answer, and the ways to ask it."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

import hashlib
import json
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from simulator.scenario.forms import Section, or_bare_text
from simulator.scenario.values import Attribute, PositiveCount, Words, plain

Form = Literal["as_written", "retyped", "after_another", "reworded", "follow_up"]
FORMS: tuple[Form, ...] = get_args(Form)
NEED_A_MODEL: tuple[Form, ...] = ("reworded", "follow_up")
NEED_TWO_TURNS: tuple[Form, ...] = ("after_another", "follow_up")
# Of the command `questions`.
MOST_WRITTEN, KNOWLEDGE_KEY = 2_000, "DIFY_KNOWLEDGE_KEY"
# The expected answer of a question that the bot should not answer.
NO_ANSWER = "none"
# Not なし, which is the right answer to "Is there a fee?".
_NO_ANSWER_SPELLINGS = (NO_ANSWER, "no answer", "回答なし", "回答不可", "回答しない")


def _one_spelling_of_none(answer: str) -> str:
    return NO_ANSWER if plain(answer).casefold().strip("()") in _NO_ANSWER_SPELLINGS else answer


Answer = Annotated[Words, AfterValidator(_one_spelling_of_none)]


class Question(Section):
    """What to ask, and what the bot should say."""

    model_config = ConfigDict(json_schema_extra=or_bare_text)

    ask: Words
    """The question."""
    answer: Answer | None = None
    """The expected answer, or `none` if the bot should not answer."""
    source: Words | None = None
    """The document that holds the answer."""
    topic: Words | None = None
    """A group of questions."""
    attributes: dict[str, Attribute] = {}
    """Of the person who asks, for {{ x }} in the target's `inputs`."""

    @model_validator(mode="before")
    @classmethod
    def _bare_text_is_asked(cls, value: Any) -> Any:
        return {"ask": value} if isinstance(value, str) else value

    @property
    def id(self) -> str:
        """It stays when the expected answer is corrected."""
        return question_id(self.ask, self.attributes)


class Asking(Question):
    """The question that a message stands for."""

    form: Form = "as_written"


def question_id(ask: str, circumstances: Any = None) -> str:
    """Equal for words that differ only in case, width or spacing."""
    data = json.dumps([plain(ask).casefold(), circumstances or None], sort_keys=True)
    return hashlib.sha256(data.encode()).hexdigest()[:12]


class AskSettings(Section):
    """How each of the `questions` is asked."""

    forms: Annotated[
        list[Form],
        Field(min_length=1),
        BeforeValidator(
            lambda forms: [forms] if isinstance(forms, str) else forms,
            json_schema_input_type=list[Form] | Form,
        ),
        AfterValidator(lambda forms: list(dict.fromkeys(forms))),
    ] = ["as_written"]
    """How the questions are asked: `as_written`, `retyped`, `after_another`, `reworded`, `follow_up`."""
    times: PositiveCount = 1
    """How often each question is asked in each form."""

    @property
    def model_forms(self) -> list[Form]:
        return [form for form in self.forms if form in NEED_A_MODEL]
