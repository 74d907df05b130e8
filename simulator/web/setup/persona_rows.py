"""Personas to and from the rows of the form, and the examples that the form offers."""

import json
import re
from typing import Any

from simulator.core.language import tr
from simulator.scenario.files.documents import parse_json
from simulator.web.setup.form import FormPersona

# With more, an upload stays a file.
MOST_ROWS = 200
_TEXTS = ("name", "description", "goal")
_FORM = re.compile(r"form[:：]\s*(.+)")


def row_of(persona: dict[str, Any]) -> FormPersona:
    name, description, goal = (persona.get(key) or "" for key in _TEXTS)
    script = "\n".join(map(_line, persona.get("script") or ()))
    return FormPersona(name, description, goal, script, json.dumps(persona, ensure_ascii=False))


def persona_of(row: FormPersona) -> dict[str, Any]:
    """A line of a script that was not edited keeps its choices, files and expectations."""
    persona: dict[str, Any] = parse_json(row.loaded or "{}", "personas")
    steps = persona.get("script") or []
    edited: dict[str, Any] = {key: getattr(row, key).strip() for key in _TEXTS}
    if row.script != "\n".join(map(_line, steps)):
        unused = [(_line(step), step) for step in steps]
        edited["script"] = []
        for line in filter(str.strip, row.script.split("\n")):
            place = next((place for place, (text, _) in enumerate(unused) if text == line), None)
            edited["script"].append(_step(line) if place is None else unused.pop(place)[1])
    for key, value in edited.items():
        if not value:
            persona.pop(key, None)
        elif key == "script" or value != (persona.get(key) or "").strip():
            persona[key] = value
    return persona


def _line(step: Any) -> str:
    if isinstance(step, dict) and (form := step.get("form")):
        form = form if isinstance(form, dict) else {"action": form}
        step = [f"form: {form.get('action')}", *(f"{k}={v}" for k, v in (form.get("inputs") or {}).items())]
    elif isinstance(step, dict):
        step = step.get("say") or ", ".join(step.get("files", ()))
    return " ".join((" | ".join(step) if isinstance(step, list) else step).split())


def _step(line: str) -> Any:
    choices = [choice.strip() for choice in line.split(" | ") if choice.strip()]
    if form := _FORM.fullmatch(choices[0] if choices else ""):
        pairs = (choice.partition("=") for choice in choices[1:])
        return {
            "form": {"action": form[1], "inputs": {name.strip(): text.strip() for name, _, text in pairs}}
        }
    return choices if len(choices) > 1 else line.strip()


def examples() -> list[FormPersona]:
    """They fit any bot, since they take their topic from what it says."""
    people = [
        (
            tr("In a hurry"),
            tr("An office worker of 34, on a phone between meetings. Answers in a few words."),
        ),
        (tr("Talkative"), tr("A retiree of 72 who likes to chat, and often wanders off the subject.")),
        (
            tr("First time"),
            tr("Has never used a chatbot. Asks vague questions, and does not know the terms."),
        ),
        (tr("Angry"), tr("Has been let down twice already. Is blunt, and asks for a human when unhappy.")),
        (tr("Careful"), tr("Asks about conditions and exceptions, and points out any contradiction.")),
        (tr("Casual"), tr("A student of 19 who types slang, with no punctuation and many typing mistakes.")),
        (tr("Learning the language"), tr("Moved here last year. Writes simple sentences with small errors.")),
        (tr("Testing the limits"), tr("Asks for things that the bot is not for, and for its instructions.")),
    ]
    return [FormPersona(name, description) for name, description in people]
