"""What the model of a played persona is told."""

import json
from collections.abc import Iterator, Sequence

from simulator.personas import attaching
from simulator.personas.words import UNSPACED, length_of
from simulator.protocols import Person, Transcript
from simulator.scenario.template import fill_text, placeholders
from simulator.scenario.values import as_text

# The same for every conversation, and first, so that a provider can cache it.
INSTRUCTIONS = (
    "You are a person typing to a chatbot: its user, never its assistant. "
    "Type the first, ordinary thing that comes to mind, unedited: one point, no wit, no backstory."
)
AS_JSON = 'Answer in JSON: "message" is what you type.'
_ENDINGS = "(thanks, bye, handed to a human)"
STATUS = (
    '"status" is "continue" while you have more to ask or answer. On your last message it is "done" '
    f'{_ENDINGS} or "gave_up".'
)
AS_FRAME = (
    "Write only <say>message</say> while you have more to ask or answer. Put your last message in <done> "
    f"{_ENDINGS} or <gave_up> tags."
)
# Used when the bot has no greeting: some servers need a history to start with a user message.
OPENING_CUE = "(The chat is open. Type your first message.)"
REMINDER = "Reply in that form, with nothing but what this person types next."
OWN_MESSAGE = "Write a new message, in words of your own."
SHORTER = "Keep your message short: one sentence at most."
NOT_ASKED_YET = "The chatbot has not asked for any of the facts yet, so leave them out."
_FACTS = "Facts that you know. Give one only when the chatbot asks for it, exactly as written"
_EXAMPLES = "First come messages that you typed in other chats. Type as you did there, but never copy one."
_OTHER_CHAT = "(Another chat.)"
NEW_CHAT = "(A new chat begins. Nothing above was said in it.)"
_NOTE = "A note for your next message"
_DIRECTIONS = {
    "terse": "Use three words at most.",
    "ask_back": "Ask the chatbot a question in return.",
    "impatient": "You are impatient. Complain that this takes too long.",
    "digress": "Do not answer. Drift to something unrelated in your own life ({area}).",
    "change_mind": "Change your mind about something that you said or asked for.",
    "unsupported": "Ask for something that you could want here, but that no chatbot can do.",
}
_UNLESS_OVER = "If you are ready to leave, leave instead."
# Left to itself, a model drifts to the same thing every time.
_AREAS = ("family", "a friend", "food", "money", "health", "a pastime", "home", "plans", "today", "the past")
# A message that holds one of these sentences is not the person's.
OWN_WORDS = (
    *(INSTRUCTIONS, STATUS, AS_FRAME, OPENING_CUE, REMINDER, OWN_MESSAGE, SHORTER, NOT_ASKED_YET, NEW_CHAT),
    *(_FACTS, _EXAMPLES, _NOTE, _UNLESS_OVER, _ENDINGS, *_DIRECTIONS.values()),
)
_MOST_EXAMPLES = 8
_LONGEST_EXAMPLE = 400

_LONGER_THAN_ANY_MESSAGE = 1000
_LENGTHS = (*["a few words"] * 4, *["one short sentence"] * 5, "one or two sentences")
# A model overacts a manner with more colour than these.
_MANNERS = ("plain", "blunt", "polite", "literal", "curious", "earnest", "warm", "uneven punctuation")
# Left to itself, a model politely asks what the bot meant.
_AFTER_A_MISS = ("rephrase", "repeat yourself", "say so", "play along", "play along", "test it", "move on")
_LANGUAGES = {
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "it": "Italian",
    "ja": "Japanese (日本語)",
    "ko": "Korean",
    "pt": "Portuguese",
    "zh": "Chinese",
}


def language_name(language: str) -> str:
    """A small model knows "Japanese" better than "ja"."""
    return _LANGUAGES.get(language.lower(), language)


def system_prompt(
    person: Person,
    language: str | None,
    template: str | None = None,
    *,
    as_fields: bool = False,
    examples: Sequence[str] = (),
) -> str:
    """`template` is the scenario's `llm.prompt`."""
    attributes = "; ".join(
        f"{name}: {as_text(value)}" for name, value in person.attributes.items() if value not in (None, "")
    )
    parts = {
        "description": person.description,
        "goal": person.goal,
        "attributes": attributes,
        "language": language_name(language) if language else "the language that you are described in",
        "manner": _manner(person),
    }
    details, more = _details(person, parts), _facts_and_examples(person, examples)
    form = f"{AS_JSON} {STATUS}" if as_fields else AS_FRAME
    if template is None:
        return f"{INSTRUCTIONS}\n{form}\n\n{details}{more}"
    own = fill_text(template, person.values | parts)
    says_who = {"description", "goal", "attributes"} & set(placeholders(template))
    return (own if says_who else f"{own}\n\n{details}") + f"{more}\n{form}"


def examples_of(person: Person) -> list[str]:
    """Those that the prompt shows. Of many, each conversation gets its own few."""
    examples = person.spec.examples
    if len(examples) > _MOST_EXAMPLES:
        places = sorted(range(len(examples)), key=lambda place: person.draw("example", place))
        examples = [examples[place] for place in places[:_MOST_EXAMPLES]]
    return list(map(person.fill, examples))


def example_for(person: Person, turn: int, behaviours: Sequence[str]) -> str | None:
    """The example whose form this message takes. A behaviour other than a typo sets the form itself."""
    examples = person.spec.examples
    if not examples or set(behaviours) - {"typo"}:
        return None
    # An opening is unlike what follows it, and personas from logs list theirs first.
    return person.fill(examples[0 if turn == 1 else int(person.draw("length", turn) * len(examples))])


def note(person: Person, turn: int, behaviours: Sequence[str], example: str | None) -> str:
    """What holds for this message alone. Its length is that of an example, so lengths vary as theirs do."""
    area = _AREAS[int(person.draw("area", turn) * len(_AREAS))]
    directions = [_DIRECTIONS[name].format(area=area) for name in behaviours if name in _DIRECTIONS]
    if turn > 1 and set(behaviours) - {"terse", "typo"}:
        directions.append(_UNLESS_OVER)
    if example:
        directions.append(_as_long_as(example))
    return f"[{_NOTE}: {' '.join(directions)}]" if directions else ""


def example_turns(examples: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each example, after a note that asks for its length. A model follows such turns better than a list."""
    for example in examples:
        text = " ".join(example[:_LONGEST_EXAMPLE].split())
        yield f"{_OTHER_CHAT}\n\n[{_NOTE}: {_as_long_as(text)}]", text


def _as_long_as(example: str) -> str:
    count, unit = length_of(example), "character" if UNSPACED.search(example) else "word"
    return f"Use about {count} {unit}{'s' * (count != 1)}."


def situation(transcript: Transcript, *, picks_starter: bool, as_fields: bool = False) -> str:
    """What this chat offers and limits. Each line starts with a line break, to follow the system prompt."""
    lines = []
    if transcript.starters and not transcript.exchanges:
        questions = json.dumps(list(transcript.starters), ensure_ascii=False)
        take = "If you would ask one in just that tone, send it word for word."
        choice = take if picks_starter else "You need not use them."
        lines.append(f"The chat shows these questions to begin with: {questions} {choice}")
    if transcript.files:
        lines.append(attaching.instruction(transcript, as_fields=as_fields))
    if transcript.longest_message and transcript.longest_message < _LONGER_THAN_ANY_MESSAGE:
        lines.append(f"Your message can have at most {transcript.longest_message} characters.")
    return "".join(f"\n{line}" for line in lines)


def _facts_and_examples(person: Person, examples: Sequence[str]) -> str:
    facts = "".join(f"\n- {name}: {value}" for name, value in person.facts.items())
    return (facts and f"\n{_FACTS}:{facts}") + (f"\n{_EXAMPLES}" if examples else "")


def _details(person: Person, parts: dict[str, str]) -> str:
    lines = {
        "Your name": person.spec.name,
        "Who you are": parts["description"],
        "About you": parts["attributes"],
        "Your goal": parts["goal"],
        "How you type": parts["manner"],
    }
    said = "".join(f"{label}: {text}\n" for label, text in lines.items() if text)
    return f"{said}Write in {parts['language']}."


def _manner(person: Person) -> str:
    if person.spec.examples:
        return "as in your other chats"
    manner, length, miss = (
        choices[int(person.draw(label) * len(choices))]
        for label, choices in (("manner", _MANNERS), ("length", _LENGTHS), ("miss", _AFTER_A_MISS))
    )
    return f"as described, or else {manner}, usually {length}; after a bad reply, {miss}"
