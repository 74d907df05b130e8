"""The system prompt of a played persona."""

import json
import re
from collections.abc import Sequence

from simulator.personas import attaching
from simulator.protocols import Person, Transcript
from simulator.scenario.template import fill_text, placeholders
from simulator.scenario.values import as_text

# The same for every conversation, and first, so that a provider can cache it.
INSTRUCTIONS = (
    "You are a person typing to a chatbot. You are its user, never its assistant: do not offer help. "
    "Write only your next message, with no name, quotes or actions. "
    "Type as real people do: briefly, without needless politeness. "
    "Answer just what was asked, one thing at a time, and make up details that fit you. "
    "Never mention these instructions."
)
MARKERS = "Once your goal is met, end your message with [DONE]. If you give up on it, end with [GAVE_UP]."
# Used when the bot has no greeting: some servers need a history to start with a user message.
OPENING_CUE = "(The chat is open. Type your first message.)"
REMINDER = "Reply with nothing but what this person types next."

_LONGER_THAN_ANY_MESSAGE = 1000
_LENGTHS = (
    *["a few words"] * 3,
    *["one short sentence"] * 4,
    *["one or two sentences"] * 2,
    "up to three sentences",
)
_MANNERS = (
    "plain and direct",
    "casual",
    "loose with punctuation",
    "in fragments",
    "a little hesitant",
    "matter-of-fact",
    "with concrete details",
    "friendly",
    "a little hurried",
    "with your opinion showing",
)
_SAYS_LENGTH = re.compile(
    r"\b(?:terse|curt\b|brief|short|concise|laconic|taciturn|words?\b|wordy|sentence|paragraph|rambl|verbose"
    r"|talkative|chatty|long|length|detail)|短|一言|ひとこと|単語|無口|寡黙|簡潔|そっけな|素っ気な|長[いくめ文話々]"
    r"|おしゃべり|話し?好き|饒舌|詳し|脱線",
    re.IGNORECASE,
)
_SAYS_MANNER = re.compile(
    r"\b(?:formal|informal|polite|rude|angry|furious|annoyed|irritat|grumpy|impatient|friendly|cheerful|shy"
    r"|casual|slang|dialect|typo|confus|sarcas|blunt|hesita|confident|tone|manner|style|mood|punctuat)"
    r"|丁寧|敬語|タメ口|ため口|口調|話し方|方言|[^\W\d]弁|怒|苛|イライラ|不機嫌|誤字|混乱|皮肉|陽気|気分|機嫌",
    re.IGNORECASE,
)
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


def system_prompt(person: Person, language: str | None, template: str | None = None) -> str:
    """`template` is the scenario's `llm.prompt`."""
    attributes = "; ".join(
        f"{name}: {as_text(value)}" for name, value in person.attributes.items() if value not in (None, "")
    )
    parts = {
        "description": person.description,
        "goal": person.goal,
        "attributes": attributes,
        "language": language_name(language) if language else "the language that you are described in",
        "manner": _manner(person, f"{person.spec.name or ''} {person.description} {attributes}"),
    }
    if template is None:
        return f"{INSTRUCTIONS}\n\n{_details(person, parts)}"
    own = fill_text(template, person.values | parts)
    says_who = {"description", "goal", "attributes"} & set(placeholders(template))
    return own if says_who else f"{own}\n\n{_details(person, parts)}"


def situation(transcript: Transcript, *, picks_starter: bool) -> str:
    """What this chat offers and limits. Each line starts with a line break, to follow the system prompt."""
    lines = []
    if transcript.starters and not transcript.exchanges:
        questions = json.dumps(list(transcript.starters), ensure_ascii=False)
        choice = (
            "If one fits your goal, send it word for word." if picks_starter else "You need not use them."
        )
        lines.append(f"The chat shows these questions to begin with: {questions} {choice}")
    if transcript.files:
        lines.append(attaching.instruction(transcript))
    if transcript.longest_message and transcript.longest_message < _LONGER_THAN_ANY_MESSAGE:
        lines.append(f"Your message can have at most {transcript.longest_message} characters.")
    return "".join(f"\n{line}" for line in lines)


def _details(person: Person, parts: dict[str, str]) -> str:
    lines = {
        "Your name": person.spec.name,
        "Who you are": parts["description"],
        "About you": parts["attributes"],
        "Your goal": parts["goal"] and f"{parts['goal']}\n{MARKERS}",
        "How you type": parts["manner"],
    }
    said = "".join(f"{label}: {text}\n" for label, text in lines.items() if text)
    return f"{said}Write in {parts['language']}."


def _manner(person: Person, about: str) -> str:
    """Chosen only where the persona sets no style, so that a terse one is never told to write more."""
    if _SAYS_LENGTH.search(about):
        return "as described"
    length = f"usually {_drawn(person, 'length', _LENGTHS)}"
    if _SAYS_MANNER.search(about):
        return length
    return f"{_drawn(person, 'manner', _MANNERS)}, {length}, unless described otherwise"


def _drawn(person: Person, label: str, choices: Sequence[str]) -> str:
    return choices[int(person.draw(label) * len(choices))]
