"""A persona that a model plays."""

import re

from simulator.core.reasoning import without_reasoning
from simulator.core.records import Spend
from simulator.errors import ModelError
from simulator.llm.client import ChatMessage, ChatModel
from simulator.personas import attaching
from simulator.personas.cleaning import clean, discusses_instructions
from simulator.personas.farewells import both_said_goodbye
from simulator.personas.prompt import INSTRUCTIONS, OPENING_CUE, REMINDER, situation, system_prompt
from simulator.protocols import Message, Person, Transcript

_MOST_ASKS = 3
# Of conversations, where the bot offers questions to begin with. It is a guess, not a measured share.
_STARTER_SHARE = 0.3
# "Ken, 34, a nurse" or "田中。34歳"
_LEADING_NAME = re.compile(r"(?:You are |I am |あなたは)?([^\n,.、。:：(（]{1,20})[,.、。:：(（]")
_ECHOES = (OPENING_CUE[1:-2], REMINDER[:-1], *INSTRUCTIONS[:-1].split(". "), "Who you are:", "How you type:")


class PlayedPersona:
    """It keeps no state, so all conversations share one instance."""

    def __init__(self, model: ChatModel, language: str | None) -> None:
        self._model = model
        self._language = language

    async def speak(self, person: Person, transcript: Transcript) -> Message:
        if both_said_goodbye(transcript.exchanges):
            return Message("", "persona_done")
        picks = (
            bool(transcript.starters) and not transcript.exchanges and person.draw("starter") < _STARTER_SHARE
        )
        # Only a model can tell which question serves a goal.
        if picks and not person.goal:
            return Message(transcript.starters[int(person.draw("which starter") * len(transcript.starters))])

        def charge(spend: Spend) -> None:
            transcript.spent += spend

        prompt = system_prompt(person, self._language, self._model.settings.prompt)
        may_leave = bool(person.goal) or "[DONE]" in prompt or "[GAVE_UP]" in prompt
        prompt += situation(transcript, picks_starter=picks)
        history = _swapped(transcript)
        for ask in range(_MOST_ASKS):
            # A changed prompt, since at temperature 0 the same one would fail in the same way.
            system = {"role": "system", "content": f"{prompt}\n{REMINDER}" if ask else prompt}
            answer = await self._model.complete([system, *history], charge)
            written, files = attaching.take_marker(without_reasoning(answer.text), transcript)
            text, marked = clean(written, _names_of(person), truncated=answer.truncated)
            leaving = marked if may_leave else None
            if discusses_instructions(text) or any(echo in text for echo in _ECHOES):
                flaw = "discussed its instructions"
            elif text or leaving or files:
                # Dify takes no file without a text.
                text = text or "".join(file.name for file in files)
                return Message(text[: transcript.longest_message], leaving, files)
            elif answer.truncated:
                flaw = "reached its token limit before any message (raise it in `llm.params`)"
            else:
                flaw = "wrote no usable message"
        raise ModelError(f"Asked {_MOST_ASKS} times, the persona model {flaw}.")


def _swapped(transcript: Transcript) -> list[ChatMessage]:
    """A model writes the assistant's side, so the bot becomes its user."""
    history = [{"role": "user", "content": transcript.greeting or OPENING_CUE}]
    for place, (user, bot) in enumerate(transcript.exchanges):
        sent = map(attaching.marker_for, transcript.attached.get(place, ()))
        received = (f"(It sent you the file {name}.)" for name in transcript.received.get(place, ()))
        history += [
            {"role": "assistant", "content": " ".join([user, *sent])},
            {"role": "user", "content": "\n".join([bot, *received]).strip()},
        ]
    return history


def _names_of(person: Person) -> list[str]:
    """What the model might put before its message."""
    leading = _LEADING_NAME.match(person.description)
    names = [person.name, str(person.values["name"]), *(leading.groups() if leading else ())]
    return names + [word for name in names if name.istitle() for word in name.split()]
