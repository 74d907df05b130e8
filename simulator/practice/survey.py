"""The survey's logic: the same messages always get the same replies, whatever the protocol or the load."""

import re
import unicodedata
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from simulator.core.text.letters import folded
from simulator.practice.settings import CLOSING_PHRASES, BotSettings
from simulator.practice.wording import WORDING

CLAUSE_END = re.compile(r"[.,!?;](?:\s|$)|[。、！？\n]")
LONGEST_NON_ANSWER = 20


class SurveyState(NamedTuple):
    """How far one conversation has got."""

    step: int = 0  # replies so far, not counting repeated questions
    asked_again: bool = False
    characters: int = 0  # of the history, for the token counts


class Survey:
    def __init__(self, settings: BotSettings) -> None:
        self.wording = WORDING[settings.lang]
        self._settings = settings

    def reply(self, state: SurveyState, message: str, nickname: str = "") -> tuple[str, SurveyState]:
        wording, step = self.wording, state.step
        ask_again = 0 < step < self._settings.turns and not state.asked_again and self._evades(message)
        if ask_again:
            sentences = [wording.ask_again, self._prompt(step - 1)]
        elif step == 0:
            welcome = wording.welcome_by_name.format(nickname=nickname) if nickname else wording.welcome
            sentences = [welcome, self._prompt(step)]
        elif step < self._settings.turns:
            sentences = [self._acknowledge(message, step), self._prompt(step)]
        else:
            sentences = [wording.after_closing[step % len(wording.after_closing)]]
        text = wording.space.join(sentences)
        characters = state.characters + len(message) + len(text)
        return text, SurveyState(step if ask_again else step + 1, ask_again, characters)

    def state_after(self, messages: Iterable[str]) -> SurveyState:
        """For the APIs where the client keeps the history: where these user messages lead."""
        state = SurveyState()
        for message in messages:
            _, state = self.reply(state, message)
        return state

    def _prompt(self, step: int) -> str:
        if step == self._settings.turns - 1:
            return self.wording.closing
        return self.wording.questions[step % len(self.wording.questions)]

    def _evades(self, message: str) -> bool:
        if len(message) > LONGEST_NON_ANSWER:
            return False
        words = "".join(char for char in message if unicodedata.category(char)[0] not in "PZC")
        return not words or words.casefold() in self.wording.non_answers

    def _acknowledge(self, message: str, step: int) -> str:
        if self._evades(message):
            return self.wording.move_on
        quote = CLAUSE_END.split(message.strip(), maxsplit=1)[0]
        choices = self.wording.acknowledgements
        if self._is_quotable(quote):
            choices += self.wording.quoting_acknowledgements
        draw = zlib.crc32(f"{self._settings.seed} {step} {message}".encode())
        return choices[draw % len(choices)].format(quote=quote)

    def _is_quotable(self, quote: str) -> bool:
        if not 0 < len(quote) <= self.wording.quote_length or self._evades(quote):
            return False
        # An echoed farewell would end the survey early, and an echoed tag could be read as reasoning.
        plain = folded(quote)
        farewell = CLOSING_PHRASES[self._settings.lang].rstrip("!！").casefold()
        return farewell not in plain and "<" not in plain
