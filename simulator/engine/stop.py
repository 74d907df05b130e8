"""Whether a reply is an error in words, and whether a good one ends its conversation."""

from collections.abc import Sequence

from simulator.core.text.letters import folded
from simulator.core.text.patterns import Patterns
from simulator.protocols import Exchange
from simulator.scenario.model import StopSettings

# Of one conversation. They do not count toward `max_turns`, and a flow may show its form again and again.
MOST_FORMS = 20


class StopRules:
    def __init__(
        self, settings: StopSettings, *, single_turn: bool = False, error_phrases: Sequence[str] = ()
    ) -> None:
        self._error_phrases = [folded(phrase) for phrase in error_phrases]
        self._phrases = [folded(phrase) for phrase in settings.phrases]
        self._closing_patterns = settings.patterns
        self.patterns = Patterns()
        self._repeats = settings.repeats
        self._max_turns = 1 if single_turn else settings.max_turns

    def is_error(self, reply: str) -> bool:
        if not self._error_phrases:
            return False
        text = folded(reply)
        return any(phrase in text for phrase in self._error_phrases)

    def ending(
        self, exchanges: Sequence[Exchange], leaving: str | None, *, with_file: bool = False, forms: int = 0
    ) -> str | None:
        """The first reason that applies. Only the bot's words count, since personas echo closing phrases."""
        # A bot says goodbye to someone who gives up, too.
        if leaving == "persona_gave_up":
            return leaving
        reply = exchanges[-1].bot
        if self._closes(reply):
            return "stop_phrase"
        # The same words may come with a new file each time.
        if (
            0 < self._repeats <= len(exchanges)
            and not with_file
            and all(earlier.bot.strip() == reply.strip() for earlier in exchanges[-self._repeats : -1])
        ):
            return "loop"
        return leaving or ("max_turns" if len(exchanges) - forms >= self._max_turns else None)

    def _closes(self, reply: str) -> bool:
        if self._phrases:
            text = folded(reply)
            if any(phrase in text for phrase in self._phrases):
                return True
        return any(self.patterns.found(pattern, reply) for pattern in self._closing_patterns)
