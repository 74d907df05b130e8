"""The sheet with a row for each respondent, where each answer is next to the question that it answers."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
import polars as pl

from simulator.core.language import tr, translate
from simulator.core.metrics import ENDINGS
from simulator.jobs.export.layout import Layout
from simulator.store.dialogues import Dialogue
from simulator.store.schema import KEY

# A sheet has 16,384 columns.
_MOST_ATTRIBUTES, _MOST_CRITERIA, _MOST_QUESTIONS = 2_000, 1_000, 5_000
_attributes = msgspec.json.Decoder(dict[str, Any]).decode


class Respondents:
    def __init__(self, layout: Layout) -> None:
        run = layout.run
        self._several = len(run.manifest.targets) > 1
        texts = layout.chosen_rows(run.scan("conversations")).select("attributes").collect().to_series()
        names = (name for text in texts.unique(maintain_order=True) for name in _attributes(text))
        self._attributes = list(dict.fromkeys(names))[:_MOST_ATTRIBUTES]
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
        yield tr("Conversation"), 15
        if self._several:
            yield tr("Target"), 18
        yield tr("Persona"), 18
        yield from ((name, 14) for name in self._attributes)
        for number in range(1, self._questions + 1):
            yield tr("Question {n:d}", n=number), 40
            yield tr("Answer {n:d}", n=number), 32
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
        yield dialogue.conversation
        if self._several:
            yield dialogue.target
        yield dialogue.persona
        yield from map(_attributes(dialogue.attributes).get, self._attributes)
        # The first answer is to the greeting, and each later one to the reply before it.
        questions = [dialogue.greeting, *(bot for _, _, bot in dialogue.exchanges)]
        answers = [user for _, user, _ in dialogue.exchanges]
        if dialogue.failure:
            answers.append(dialogue.failure.user_message)
        for place in range(self._questions):
            yield from (questions[place], answers[place]) if place < len(answers) else (None, None)
        yield questions[-1] if dialogue.exchanges and not dialogue.failure else None
        yield translate(ENDINGS[dialogue.termination].label)
        yield dialogue.failure and translate(dialogue.failure.detail)
        yield dialogue.remote_id
        # A cell has no time zone, so it holds the reader's local time.
        yield dialogue.started_at.astimezone().replace(tzinfo=None)
        for criterion in self._criteria:
            passed, reason = self._judgments.get(
                (dialogue.conversation, dialogue.target, criterion), (None, None)
            )
            yield None if passed is None else tr("passed") if passed else tr("did not pass")
            yield None if passed is None else reason
        if label := self._labels.get((dialogue.conversation, dialogue.target)):
            yield {True: tr("Good"), False: tr("Bad"), None: None}[label[0]]
            yield label[1]
