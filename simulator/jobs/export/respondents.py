"""The sheet with a row for each respondent, where each answer is next to the question that it answers."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
import polars as pl

from simulator.core.language import tr, translate
from simulator.core.metrics import ENDINGS
from simulator.jobs.export.layout import Layout
from simulator.scenario.values import plain
from simulator.store.dialogues import Dialogue
from simulator.store.schema import KEY

# A sheet has 16,384 columns.
_MOST_ATTRIBUTES, _MOST_CRITERIA, _MOST_QUESTIONS = 2_000, 1_000, 5_000
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]*[1-9])?")
_attributes = msgspec.json.Decoder(dict[str, Any]).decode


class People:
    """The columns that say who talked."""

    def __init__(self, layout: Layout) -> None:
        run = layout.run
        self._several = len(run.manifest.targets) > 1
        texts = layout.chosen_rows(run.scan("conversations")).select("attributes").collect().to_series()
        # By attribute: whether it holds codes, such as 0600001, which a number would spoil.
        self._is_code: dict[str, bool] = {}
        for text in texts.unique(maintain_order=True):
            for name, value in _attributes(text).items():
                is_code = isinstance(value, str) and value.isdecimal() and _as_number(value) is value
                if name in self._is_code or len(self._is_code) < _MOST_ATTRIBUTES:
                    self._is_code[name] = is_code or self._is_code.get(name, False)

    def name_columns(self) -> Iterator[tuple[str, int]]:
        yield tr("Conversation"), 15
        if self._several:
            yield tr("Target"), 18
        yield tr("Persona"), 18

    def names(self, dialogue: Dialogue) -> Iterator[object]:
        yield dialogue.conversation
        if self._several:
            yield dialogue.target
        yield dialogue.persona

    def attribute_columns(self) -> Iterator[tuple[str, int]]:
        return ((name, 14) for name in self._is_code)

    def attributes(self, dialogue: Dialogue) -> Iterator[object]:
        own = _attributes(dialogue.attributes)
        return (own.get(name) if code else _as_number(own.get(name)) for name, code in self._is_code.items())


def _as_number(value: object) -> object:
    """A table's cells were read as text. Only what Excel would show the same way becomes a number."""
    if isinstance(value, str) and len(value) < 12 and _NUMBER.fullmatch(text := plain(value)):
        return float(text)
    return value


def local_time(moment: datetime) -> datetime:
    """A cell has no time zone, so it holds the reader's."""
    return moment.astimezone().replace(tzinfo=None)


class Respondents:
    def __init__(self, layout: Layout, people: People) -> None:
        run = layout.run
        self._people, self._is_survey = people, layout.is_survey
        longest = pl.concat([layout.chosen["turns"], layout.failures["turn"]]).to_list()
        self._questions = min(max(longest), _MOST_QUESTIONS)
        judgments = layout.chosen_rows(run.scan("judgments")).collect()
        self._criteria = judgments["criterion"].unique(maintain_order=True).to_list()[:_MOST_CRITERIA]
        self._judgments = judgments.select(*KEY, "criterion", "passed", "reason").rows_by_key(
            [*KEY, "criterion"], unique=True
        )
        labels = layout.chosen_rows(run.scan("labels")).select(*KEY, "passed", "note").collect()
        self._labels = labels.rows_by_key(KEY, unique=True)

    def columns(self) -> Iterator[tuple[str, int]]:
        """Each header with its width."""
        yield from self._people.name_columns()
        yield from self._people.attribute_columns()
        for number in range(1, self._questions + 1):
            yield tr("Question {n:d}", n=number), 40
            yield tr("Answer {n:d}", n=number), 32 if self._is_survey else 60
        if self._is_survey:
            yield tr("The bot's last reply"), 40
        yield tr("Ending"), 28
        yield tr("Error"), 30
        yield tr("The bot's conversation id"), 38
        yield tr("Started ({zone})", zone=datetime.now().astimezone().tzname()), 20
        for criterion in self._criteria:
            yield tr("{name} (model-judged)", name=criterion), 20
            yield tr("{name}: reason", name=criterion), 40
        if self._labels:
            yield from ((tr("Label"), 10), (tr("Note"), 40))

    def row(self, dialogue: Dialogue) -> Iterator[object]:
        yield from self._people.names(dialogue)
        yield from self._people.attributes(dialogue)
        replies = [bot for _, _, bot in dialogue.exchanges]
        messages = [user for _, user, _ in dialogue.exchanges]
        if dialogue.failure:
            messages.append(dialogue.failure.user_message)
        # In a survey, the first answer is to the greeting, and each later one to the reply before it.
        sides = ([dialogue.greeting, *replies], messages) if self._is_survey else (messages, [*replies, None])
        for place in range(self._questions):
            yield from (side[place] if place < len(messages) else None for side in sides)
        if self._is_survey:
            yield replies[-1] if replies and not dialogue.failure else None
        yield translate(ENDINGS[dialogue.termination].label)
        yield dialogue.failure and translate(dialogue.failure.detail)
        yield dialogue.remote_id
        yield local_time(dialogue.started_at)
        for criterion in self._criteria:
            passed, reason = self._judgments.get(
                (dialogue.conversation, dialogue.target, criterion), (None, None)
            )
            yield None if passed is None else tr("passed") if passed else tr("did not pass")
            yield None if passed is None else reason
        if label := self._labels.get((dialogue.conversation, dialogue.target)):
            yield {True: tr("Good"), False: tr("Bad"), None: None}[label[0]]
            yield label[1]
