"""How conversations ended, as the page's bars and lists show it. Shares are of all measured conversations."""

from collections.abc import Mapping
from typing import NamedTuple

from simulator.analysis.model import TargetFigures
from simulator.core.endings import CAUSES, FAULT_OF
from simulator.core.language import english, translate

MOST_PERSONAS = 16
_DOUBTFUL = ("loop", "max_turns", "persona_gave_up", "paused")
_EXPLANATIONS = {
    "stop_phrase": english("The bot said its closing phrase, so the conversation is complete."),
    "persona_done": english("The person had what they came for, and left."),
    "persona_gave_up": english("The person did not get what they came for, and left."),
    "script_end": english("The person had sent every message of their script."),
    "max_turns": english("The conversation was still going at the scenario's limit of turns."),
    "loop": english("The bot gave the same reply again and again."),
    "paused": english("The Dify app stopped to wait for a human's input."),
    "http_error": english("The bot's server answered with an error instead of a reply."),
    "rate_limited": english("The bot refused a message, because it had too many."),
    "bot_error": english("The bot accepted a message, and then reported an error."),
    "timeout": english("The whole reply did not arrive within the time limit."),
    "connection_error": english("The bot could not be reached, or the connection broke."),
    "invalid_response": english("The reply was broken, too large, or stopped halfway."),
    "empty_reply": english("The bot answered with no text and no file."),
    "conversation_lost": english("The bot answered as if it were another conversation."),
    "persona_error": english("The model that plays the person failed. This says nothing about the bot."),
    "dropped": english("The person arrived when the run was at its limit of conversations, and never began."),
    "cancelled": english("The run ended before the conversation did."),
    "budget": english("The budget was spent before the conversation ended."),
    "simulator_error": english("The simulator or its machine failed. This says nothing about the bot."),
}


class Share(NamedTuple):
    cause: str
    conversations: int
    share: float


def tone(cause: str) -> str:
    if FAULT_OF.get(cause) == "bot":
        return "bad"
    return "warn" if FAULT_OF.get(cause) or cause in _DOUBTFUL else "good"


def explanation(cause: str) -> str:
    return translate(_EXPLANATIONS.get(cause))


def shares(counts: Mapping[str, int]) -> list[Share]:
    """In one fixed order, so that bars can be compared."""
    total = sum(counts.values())
    return [Share(cause, counts[cause], counts[cause] / total) for cause in CAUSES if counts.get(cause)]


def causes_of(targets: Mapping[str, TargetFigures]) -> list[str]:
    return [cause for cause in CAUSES if any(target.termination_counts[cause] for target in targets.values())]


def by_persona(targets: Mapping[str, TargetFigures]) -> dict[str, list[list[Share]]]:
    """The most frequent personas, each with its shares for every target."""
    found = [
        {row.persona: row.termination_counts for row in target.by_persona} for target in targets.values()
    ]
    personas = list(dict.fromkeys(persona for counts in found for persona in counts))[:MOST_PERSONAS]
    return {persona: [shares(counts.get(persona, {})) for counts in found] for persona in personas}
