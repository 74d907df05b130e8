"""A persona that a model plays."""

from collections.abc import Sequence
from dataclasses import dataclass

from simulator.core.language import english
from simulator.core.records import Spend, Tag
from simulator.errors import ModelError
from simulator.llm.client import ChatMessage, ChatModel, Completion
from simulator.llm.failures import RequestRefused
from simulator.llm.structured import after_reasoning
from simulator.personas import attaching, fields, prompt
from simulator.personas.behaviours import chosen, with_typo
from simulator.personas.drafts import Draft, fits, read_draft
from simulator.personas.editing import is_terse, typed_like
from simulator.protocols import Attachment, Message, Person, Transcript
from simulator.scenario.behaviours import Behaviours

_MOST_ASKS = 3
# Of conversations, where the bot offers questions to begin with. It is a guess, not a measured share.
_STARTER_SHARE = 0.3
# Nobody does these in a first message.
_NEED_A_PAST = ("impatient", "digress", "change_mind")
# A model's message may be this many times as long as a script's, and still count as terse.
_NEARLY_TERSE = 1.7
# So many of the latest messages show the model its frame. More would only lengthen the prompt.
_FRAMED = 2


@dataclass
class _Turn:
    """One message to write. Asking again changes it, since the same request could fail in the same way."""

    person: Person
    transcript: Transcript
    behaviours: Sequence[str]
    picks_starter: bool
    examples: list[str]
    # The one whose form this message takes.
    example: str | None
    reminder: str = ""


class PlayedPersona:
    """It keeps no state of a conversation, so all share one instance."""

    def __init__(self, model: ChatModel, language: str | None, behaviours: Behaviours | None = None) -> None:
        self._model = model
        self._language = language
        self._behaviours = behaviours
        self._support = fields.Support(model.settings)

    async def speak(self, person: Person, transcript: Transcript) -> Message:
        shares, number = person.spec.behaviours or self._behaviours, len(transcript.exchanges) + 1
        drawn = chosen(shares, person, number) if shares else []
        behaviours = [name for name in drawn if number > 1 or name not in _NEED_A_PAST]
        picks = bool(transcript.starters) and number == 1 and person.draw("starter") < _STARTER_SHARE
        # A click on a question shows no behaviour, and has no style.
        picks = picks and not behaviours
        example = None if picks else prompt.example_for(person, number, behaviours)
        turn = _Turn(person, transcript, behaviours, picks, prompt.examples_of(person), example)
        drafts = await self._drafts(turn)
        if not (usable := [draft.message for draft in reversed(drafts) if draft.message is not None]):
            raise ModelError(
                english(
                    "Asked {count} times, the persona model {flaw}.", count=len(drafts), flaw=drafts[-1].flaw
                )
            )
        message = next((one for one in usable if fits(one.text, transcript)), usable[0])
        # If none fits, the bot's own input box would cut it too.
        text = message.text[: transcript.longest_message]
        if example and text not in transcript.starters:
            text = typed_like(example, text, person.facts.values())
        shown = [Tag(name="behaviour", value=name) for name in behaviours if _shows(name, message)]
        message = Message(text, message.leaving, message.files, shown)
        if "typo" in behaviours:
            message = with_typo(message, person, number, transcript.longest_message)
        raws = dict.fromkeys(draft.raw.strip() for draft in drafts)
        tags = [Tag(name="raw_message", value=raw) for raw in raws if raw and raw != message.text]
        return Message(message.text, message.leaving, message.files, [*message.tags, *tags])

    async def _drafts(self, turn: _Turn) -> list[Draft]:
        drafts: list[Draft] = []
        while len(drafts) < _MOST_ASKS:
            answer, as_fields = await self._ask(turn)
            draft = read_draft(answer, turn.person, turn.transcript, turn.example, as_json=as_fields)
            drafts.append(draft)
            if not draft.flaw or (draft.doubtful and len(drafts) > 1):
                break
            turn.reminder = draft.reminder
            turn.examples = [example for example in turn.examples if example not in draft.copied]
        return drafts

    async def _ask(self, turn: _Turn) -> tuple[Completion, bool]:
        """The answer, and whether fields were asked for."""

        def charge(spend: Spend) -> None:
            turn.transcript.spent += spend

        support = self._support
        async with support.finding_out():
            if support.works is not False:
                form = fields.response_format(turn.transcript.files)
                try:
                    request = self._request(turn, as_fields=True)
                    answer = await self._model.complete(request, charge, response_format=form)
                except ModelError as error:
                    is_refusal = isinstance(error, RequestRefused)
                    if support.is_forced and is_refusal:
                        raise ModelError(
                            english("{error} If it takes no schema, set `llm.output: text`.", error=error)
                        ) from None
                    # Servers refuse a schema in many ways. What shows it is that plain text then works.
                    if support.works and not is_refusal:
                        raise
                else:
                    text = after_reasoning(answer.text)
                    is_json = fields.starts_as_json(text)
                    # Some servers take any schema to mean "some JSON".
                    other_json = is_json and not (support.works or answer.truncated or fields.read(text))
                    if text.strip():
                        support.note(works=is_json and not other_json)
                    if not other_json:
                        return answer, True
            answer = await self._model.complete(self._request(turn, as_fields=False), charge)
            if support.works is None:
                support.note(works=False)
            return answer, False

    def _request(self, turn: _Turn, *, as_fields: bool) -> list[ChatMessage]:
        person, transcript = turn.person, turn.transcript
        system = prompt.system_prompt(
            person, self._language, self._model.settings.prompt, as_fields=as_fields, examples=turn.examples
        )
        system += prompt.situation(transcript, picks_starter=turn.picks_starter, as_fields=as_fields)
        history = _swapped(transcript, as_fields=as_fields)
        # At the end, so that a provider can cache all that comes before.
        if note := prompt.note(person, len(transcript.exchanges) + 1, turn.behaviours, turn.example):
            history[-1]["content"] += f"\n\n{note}"
        earlier = []
        for cue, example in prompt.example_turns(turn.examples):
            own = _as_written(example, (), transcript, as_fields)
            earlier += [{"role": "user", "content": cue}, {"role": "assistant", "content": own}]
        if earlier:
            history[0]["content"] = f"{prompt.NEW_CHAT}\n{history[0]['content']}"
        return [{"role": "system", "content": f"{system}\n{turn.reminder}".rstrip("\n")}, *earlier, *history]


def _shows(behaviour: str, message: Message) -> bool:
    """The model was told to show it, unless it leaves. Code can check only the length."""
    if behaviour == "terse":
        return bool(message.text) and is_terse(message.text, _NEARLY_TERSE)
    return behaviour != "typo" and not message.leaving


def _swapped(transcript: Transcript, *, as_fields: bool) -> list[ChatMessage]:
    """A model writes the assistant's side, so the bot becomes its user."""
    history = [{"role": "user", "content": transcript.greeting or prompt.OPENING_CUE}]
    for place, (user, bot) in enumerate(transcript.exchanges):
        bare = place < len(transcript.exchanges) - _FRAMED
        own = _as_written(user, transcript.attached.get(place, ()), transcript, as_fields, bare=bare)
        received = (f"(It sent you the file {name}.)" for name in transcript.received.get(place, ()))
        history += [
            {"role": "assistant", "content": own},
            {"role": "user", "content": "\n".join([bot, *received]).strip()},
        ]
    return history


def _as_written(
    text: str, sent: Sequence[Attachment], transcript: Transcript, as_fields: bool, *, bare: bool = False
) -> str:
    if not as_fields:
        text = " ".join([text, *map(attaching.marker_for, sent)])
        return text if bare else fields.framed(text)
    return fields.as_written(text, sent[0].name if sent else fields.NO_FILE if transcript.files else None)
