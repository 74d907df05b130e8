"""Has a model say a question as people would: in their own words, and as a follow-up."""

import json
import re
from collections.abc import Sequence

from simulator.llm.structured import TEXT, StructuredModel, list_of, object_of, objects_with
from simulator.personas.askings import Wording
from simulator.personas.words import KANA, letters_of
from simulator.scenario.values import plain

_INSTRUCTIONS = """\
You help to test a chatbot. You get a question, and some people who might ask it.
Write in the language of the question. Never answer it, and never add a fact or a condition.
Answer with one JSON object:
- "reworded": for each person, the question as that person would type it into a chat. Use other words than \
the question does, but ask for exactly the same thing. Keep its numbers and names.
- "opening": a short first message that brings up the subject of the question, but does not ask it.
- "follow_up": the question as the next message of that chat. It leaves the subject out, as people do.
For "How many days of paid leave do I get?", the opening could be "I want to ask about paid leave." and the \
follow-up "How many days do I get?"."""
_SCHEMA = object_of(reworded=list_of(TEXT), opening=TEXT, follow_up=TEXT)
# For a scenario that describes nobody.
PEOPLE = (
    "In a hurry, on a phone. Types few words.",
    "New here, and does not know the official terms.",
    "Polite, and writes whole sentences.",
)


async def write_wording(model: StructuredModel, ask: str, people: Sequence[str]) -> Wording:
    """The model never sees the expected answer, so it cannot give it away. Unusable words are left out."""
    request = json.dumps({"question": ask, "people": people}, ensure_ascii=False)
    data = next(objects_with("reworded", await model.ask(_INSTRUCTIONS, request, _SCHEMA)), {})
    listed = data.get("reworded")
    reworded = [text.strip() for text in (listed if isinstance(listed, list) else ()) if _differs(text, ask)]
    pair = [data.get("opening"), data.get("follow_up")]
    chat = [str(text).strip() for text in pair] if all(_differs(text, ask) for text in pair) else []
    return Wording(
        [text for text in dict.fromkeys(reworded) if _numbers(text) == _numbers(ask)],
        chat if _numbers(" ".join(chat)) == _numbers(ask) else [],
    )


def _differs(text: object, ask: str) -> bool:
    """Other words, in the same language."""
    if not isinstance(text, str) or letters_of(text) in ("", letters_of(ask)):
        return False
    return not text.isascii() if KANA.search(ask) else not KANA.search(text)


def _numbers(text: str) -> set[str]:
    """With another number it is another question, and a right reply would be called wrong."""
    return set(re.findall(r"\d+", plain(text).replace(",", "")))
