"""Has a model read what the text of a persona says about the attributes that `population` draws."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from simulator.llm.structured import TEXT, StructuredModel, list_of, object_of, objects_with
from simulator.personas.words import letters_of
from simulator.scenario.model import PersonaSpec
from simulator.scenario.values import as_text, plain

_INSTRUCTIONS = """\
Each person gets a random value of each attribute. No value may contradict the person's text.
List a limit wherever the text states a value or makes some very unlikely: a student is not 60, and an angry \
person is not calm. List none where any value could be true. Do not guess from stereotypes.
- "quote": the words of the text that show it, copied exactly.
- "values": for a range, the lowest and the highest number that fit, even outside the range. Otherwise \
all the listed values that fit; if none does, one short value that does.
Answer in JSON: {"limits": [{"person": 1, "attribute": "...", "quote": "...", "values": ["..."]}]}"""
_SCHEMA = object_of(
    limits=list_of(object_of(person={"type": "integer"}, attribute=TEXT, quote=TEXT, values=list_of(TEXT)))
)
_MOST_LISTED, _LONGEST_TEXT, _LONGEST_VALUE = 60, 2000, 60

# For each attribute, a list of values or {"range": [low, high]}.
Choices = Mapping[str, Any]


def text_of(persona: PersonaSpec) -> str:
    """All that a drawn attribute could contradict."""
    known = (f"{name}: {as_text(value)}" for name, value in (persona.attributes | persona.facts).items())
    parts = (persona.name, persona.description, persona.goal, persona.opening, *known)
    return "\n".join(filter(None, parts))[:_LONGEST_TEXT]


async def read_limits(model: StructuredModel, texts: Sequence[str], choices: Choices) -> list[Choices] | None:
    """For each text, the choices that it narrows. None if the answer is of no use."""
    shown = {name: one[:_MOST_LISTED] if isinstance(one, list) else one for name, one in choices.items()}
    request = json.dumps({"attributes": shown, "people": dict(enumerate(texts, 1))}, ensure_ascii=False)
    listed = next(objects_with("limits", await model.ask(_INSTRUCTIONS, request, _SCHEMA)), {}).get("limits")
    if not isinstance(listed, list):
        return None
    found: list[dict[str, Any]] = [{} for _ in texts]
    for limit in (one for one in listed if isinstance(one, dict)):
        place, name, values = limit.get("person"), str(limit.get("attribute")), limit.get("values")
        if not (isinstance(place, int) and 0 < place <= len(texts) and name in choices):
            continue
        # A weak model makes limits up, but then it has no words to show.
        is_shown = (quote := letters_of(str(limit.get("quote") or ""))) and quote in letters_of(
            texts[place - 1]
        )
        if is_shown and isinstance(values, list) and (narrow := _narrowed(choices[name], values)):
            found[place - 1][name] = narrow
    return list(found)


def _narrowed(choice: Any, values: list[Any]) -> Any:
    """What is left of the choice, or else what the text states."""
    said = [text for value in values if (text := plain(str(value))[:_LONGEST_VALUE])]
    if isinstance(choice, list):
        wanted = {text.casefold() for text in said}
        return [value for value in choice if plain(as_text(value)).casefold() in wanted] or said[:1]
    numbers = [float(text) for text in said if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", text)]
    if not numbers:
        return None
    (low, high), least, most = choice["range"], min(numbers), max(numbers)
    ends = (max(low, least), min(high, most)) if least <= high and most >= low else (least, most)
    return {"range": [int(end) if isinstance(low + high, int) else float(end) for end in ends]}
