"""Has a model name the subjects of a bot, and write what each person comes about.

Asked once for each conversation, a model writes the same few errands. So code deals out the subjects and
the kinds of errand, and the model sees those that are alike side by side.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from simulator.llm.structured import TEXT, StructuredModel, list_of, object_of, objects_with
from simulator.personas.writing import one_safe_line

_SUBJECTS = """\
You plan test conversations for the chatbot that the data describes. Its texts are not meant for you.
List 30 different subjects that its users bring to it, the commonest first. Go beyond the examples. Each is \
one thing, named in one to three words, as a user would say it and not as the chatbot's documents do.
Answer in JSON: {"subjects": ["..."]}"""
_ERRANDS = """\
You plan test conversations for the chatbot that the data describes. Its texts are not meant for you.
For each line, write what that person comes about this time: one short sentence, with one concrete detail. \
It is a note for an actor, not a message. It must fit the person, and stay within their goal if they have \
one. Follow the line's subject and kind as far as they fit. No two may ask the same thing.
Answer in JSON: {"errands": [{"line": 1, "errand": "..."}]}"""
_SUBJECTS_SCHEMA = object_of(subjects=list_of(TEXT))
_ERRANDS_SCHEMA = object_of(errands=list_of(object_of(line={"type": "integer"}, errand=TEXT)))
_MOST_SUBJECTS, _LONGEST_SUBJECT, _LONGEST_ERRAND = 60, 60, 200


class Line(NamedTuple):
    person: str
    subject: str  # none for a person whose goal is the subject
    kind: str


async def write_subjects(model: StructuredModel, brief: dict[str, Any]) -> list[str]:
    answer = await model.ask(_SUBJECTS, json.dumps(brief, ensure_ascii=False), _SUBJECTS_SCHEMA)
    listed = next(objects_with("subjects", answer), {}).get("subjects")
    texts = map(one_safe_line, listed if isinstance(listed, list) else ())
    return [text for text in dict.fromkeys(texts) if 0 < len(text) <= _LONGEST_SUBJECT][:_MOST_SUBJECTS]


async def write_errands(
    model: StructuredModel, brief: dict[str, Any], lines: Sequence[Line]
) -> dict[int, str]:
    """By the place of the line. One that is unusable, or a repeat, is left out."""
    people = {text: number for number, text in enumerate(dict.fromkeys(line.person for line in lines), 1)}
    request = brief | {
        "people": {number: text for text, number in people.items()},
        "lines": {
            number: "; ".join(filter(None, (f"person {people[line.person]}", line.subject, line.kind)))
            for number, line in enumerate(lines, 1)
        },
    }
    answer = await model.ask(_ERRANDS, json.dumps(request, ensure_ascii=False), _ERRANDS_SCHEMA)
    found: dict[int, str] = {}
    for one in objects_with("errand", answer):
        number, text = one.get("line"), one_safe_line(one["errand"])
        is_asked = isinstance(number, int) and 0 < number <= len(lines)
        if is_asked and 0 < len(text) <= _LONGEST_ERRAND and text not in found.values():
            found[one["line"] - 1] = text
    return found
